import { within } from "../../base/clock.ts";
import { DeadlineTimer } from "../../base/deadline-timer.ts";
import { oneLine } from "../../base/text.ts";
import { exponentialDelay } from "../../lifecycle/backoff.ts";
import { type Fault, FaultError } from "../../lifecycle/cause.ts";
import { KINDS, type Kind, LISTINGS } from "../../protocol/listings.ts";
import type { RpcClient } from "../connection/rpc.ts";
import { timeoutFault } from "../pool/causes.ts";
import type { PoolContext } from "../pool/context.ts";
import { fetchListing } from "./fetch-listing.ts";

/** However many `list_changed` notifications arrive, a kind is listed again at most this often. */
const SPACING_MS = 1_000;
/** How long a start waits for listings other than tools. They go on in the background. */
const OTHER_LISTINGS_WAIT_MS = 5_000;
/** Notifications can get lost, as when a server has no stream to send them on, so every listing expires. */
const MAX_AGE_WITH_NOTIFICATIONS_MS = 300_000;

interface ListingState {
  running?: Promise<unknown>;
  /** The kind must be listed again, even after a listing that is running now. */
  stale: boolean;
  notBefore: number;
  listedAt: number;
  failures: number;
}

/** Keeps the catalog up to date over one connection. */
export class Lister {
  readonly #rpc: RpcClient;
  readonly #context: PoolContext;
  readonly #timer: DeadlineTimer;
  readonly #state = new Map<Kind, ListingState>();
  #stopped = false;

  constructor(rpc: RpcClient, context: PoolContext) {
    this.#rpc = rpc;
    this.#context = context;
    this.#timer = new DeadlineTimer(context.clock, () => this.#runWhatIsDue());
  }

  /**
   * Makes the first listing, and throws if the connection fails while tools are listed. If the server is up but will not
   * list its tools, the start still succeeds, and this resolves to the fault.
   */
  async start(): Promise<Fault | undefined> {
    const { catalog, clock } = this.#context;
    const declared = KINDS.filter((kind) => catalog.declares(LISTINGS[kind].capability));
    // Some servers have tools, and forget to declare anything.
    const kinds: readonly Kind[] = declared.length > 0 ? declared : ["tools"];
    for (const kind of KINDS) if (!kinds.includes(kind)) catalog.update(kind, { items: [] });
    const awaited = declared.find((kind) => kind === "tools");
    const runs = new Map(kinds.map((kind) => [kind, this.#run(kind, kind === awaited)]));
    const fault = awaited && (await runs.get(awaited));
    if (fault && fault.kind !== "protocol" && fault.kind !== "too-large") throw new FaultError(fault);
    await within(clock, OTHER_LISTINGS_WAIT_MS, Promise.all(runs.values()));
    return fault;
  }

  stop(): void {
    this.#stopped = true;
    this.#timer.clear();
  }

  /** The server has said, or shown, that a kind has changed. */
  markStale(kind: Kind): void {
    const state = this.#state.get(kind);
    if (!state) return;
    state.stale = true;
    this.#runWhatIsDue();
  }

  /** Lists a kind again if its listing has expired. Returns the listing in progress, if any. */
  freshen(kind: Kind, maxAgeMs: number): Promise<unknown> | undefined {
    const state = this.#state.get(kind);
    if (!state) return undefined;
    const { catalog, clock } = this.#context;
    const announced = catalog.declares(LISTINGS[kind].capability, "listChanged");
    const lifetime = announced
      ? MAX_AGE_WITH_NOTIFICATIONS_MS
      : Math.max(maxAgeMs, catalog.listing(kind)?.raw.ttlMs ?? 0);
    if (!state.running && clock.now() - state.listedAt >= lifetime) this.markStale(kind);
    return state.running;
  }

  /** Whether a change that the server has announced is not in the catalog yet. */
  isBehind(kind: Kind): boolean {
    const state = this.#state.get(kind);
    return state !== undefined && (state.stale || state.running !== undefined);
  }

  #runWhatIsDue(): void {
    const now = this.#context.clock.now();
    for (const [kind, state] of this.#state) {
      if (this.#stopped || !state.stale || state.running) continue;
      if (now < state.notBefore) {
        this.#timer.scheduleBy(state.notBefore);
      } else {
        state.notBefore = now + SPACING_MS;
        void this.#run(kind);
      }
    }
  }

  /** With `awaited`, the caller reports any fault as a cause, so the fault is not logged here. */
  #run(kind: Kind, awaited = false): Promise<Fault | undefined> {
    const state = this.#state.get(kind) ?? {
      stale: false,
      notBefore: -Infinity,
      listedAt: -Infinity,
      failures: 0,
    };
    this.#state.set(kind, state);
    state.stale = false;
    const running = this.#list(kind, state, awaited);
    state.running = running;
    return running;
  }

  async #list(kind: Kind, state: ListingState, awaited: boolean): Promise<Fault | undefined> {
    const { catalog, clock, settings, log, redact } = this.#context;
    if (catalog.pins) await catalog.pins.loaded;
    const limit = timeoutFault(`No answer to ${LISTINGS[kind].method}`, "startTimeout", settings.startTimeout);
    const { listing, fault } = await fetchListing(this.#rpc, kind, settings.maxMessageSize, limit);
    state.running = undefined;
    if (this.#stopped) return fault;
    const known = catalog.problems;
    // A partial listing is used only when there is no earlier listing to keep.
    if (listing && !(fault && catalog.listing(kind))) catalog.update(kind, listing);
    else if (fault) catalog.fail(kind, `${kind}: ${fault.message}`);
    const newProblems = fault && awaited ? [] : catalog.problems.filter((problem) => !known.includes(problem));
    for (const problem of newProblems) log.warn(oneLine(redact(problem)));
    state.listedAt = clock.now();
    state.failures = fault ? state.failures + 1 : 0;
    if (fault) {
      const delay = exponentialDelay(SPACING_MS, state.failures - 1, settings.parkedInterval);
      state.notBefore = clock.now() + Math.max(delay, (fault.kind === "http" && fault.retryAfterMs) || SPACING_MS);
      state.stale = true;
    }
    this.#runWhatIsDue();
    return fault;
  }
}
