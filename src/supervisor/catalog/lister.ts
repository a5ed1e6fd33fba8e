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

/** However many change notices come, a kind is listed again at most this often. */
const SPACING_MS = 1_000;
/** How long a start waits for listings other than tools. They go on in the background. */
const SIDE_LISTING_MS = 5_000;
/** Change notices get lost, as when a server has no stream to send them on. */
const TRUST_NOTICES_MS = 300_000;

interface Progress {
  running?: Promise<unknown>;
  /** It must be listed again, whatever a running listing brings. */
  stale: boolean;
  notBefore: number;
  listedAt: number;
  failures: number;
}

/** Keeps the catalog up to date over one connection. */
export class Lister {
  readonly #rpc: RpcClient;
  readonly #context: PoolContext;
  readonly #alarm: DeadlineTimer;
  readonly #progress = new Map<Kind, Progress>();
  #stopped = false;

  constructor(rpc: RpcClient, context: PoolContext) {
    this.#rpc = rpc;
    this.#context = context;
    this.#alarm = new DeadlineTimer(context.clock, () => this.#runWhatIsDue());
  }

  /**
   * The first listing. It throws if the connection fails while tools are listed. If the server is there but will not
   * list them, which does not count against it, it resolves to that fault.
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
    await within(clock, SIDE_LISTING_MS, Promise.all(runs.values()));
    return fault;
  }

  stop(): void {
    this.#stopped = true;
    this.#alarm.clear();
  }

  /** The server has said, or shown, that a kind has changed. */
  markStale(kind: Kind): void {
    const progress = this.#progress.get(kind);
    if (!progress) return;
    progress.stale = true;
    this.#runWhatIsDue();
  }

  /** Lists a kind again if the server would not say that it has changed. Returns the listing under way, if any. */
  freshen(kind: Kind, maxAgeMs: number): Promise<unknown> | undefined {
    const progress = this.#progress.get(kind);
    if (!progress) return undefined;
    const { catalog, clock } = this.#context;
    const announced = catalog.declares(LISTINGS[kind].capability, "listChanged");
    const lifetime = announced ? TRUST_NOTICES_MS : Math.max(maxAgeMs, catalog.listing(kind)?.raw.ttlMs ?? 0);
    if (!progress.running && clock.now() - progress.listedAt >= lifetime) this.markStale(kind);
    return progress.running;
  }

  /** Whether a change that the server has announced is not in the catalog yet. */
  isBehind(kind: Kind): boolean {
    const progress = this.#progress.get(kind);
    return progress !== undefined && (progress.stale || progress.running !== undefined);
  }

  #runWhatIsDue(): void {
    const now = this.#context.clock.now();
    for (const [kind, progress] of this.#progress) {
      if (this.#stopped || !progress.stale || progress.running) continue;
      if (now < progress.notBefore) {
        this.#alarm.scheduleBy(progress.notBefore);
      } else {
        progress.notBefore = now + SPACING_MS;
        void this.#run(kind);
      }
    }
  }

  /** `awaited`: the caller makes a cause of the fault, which is logged as that. */
  #run(kind: Kind, awaited = false): Promise<Fault | undefined> {
    const progress = this.#progress.get(kind) ?? {
      stale: false,
      notBefore: -Infinity,
      listedAt: -Infinity,
      failures: 0,
    };
    this.#progress.set(kind, progress);
    progress.stale = false;
    const running = this.#list(kind, progress, awaited);
    progress.running = running;
    return running;
  }

  async #list(kind: Kind, progress: Progress, awaited: boolean): Promise<Fault | undefined> {
    const { catalog, clock, settings, log, redact } = this.#context;
    if (catalog.pins) await catalog.pins.loaded;
    const limit = timeoutFault(`No answer to ${LISTINGS[kind].method}`, "startTimeout", settings.startTimeout);
    const { listing, fault } = await fetchListing(this.#rpc, kind, settings.maxMessageSize, limit);
    progress.running = undefined;
    if (this.#stopped) return fault;
    const known = catalog.problems;
    // Part of a listing is better than none, but not better than the whole of the last one.
    if (listing && !(fault && catalog.listing(kind))) catalog.update(kind, listing);
    else if (fault) catalog.fail(kind, `${kind}: ${fault.message}`);
    const news = fault && awaited ? [] : catalog.problems.filter((problem) => !known.includes(problem));
    for (const problem of news) log.trouble(oneLine(redact(problem)));
    progress.listedAt = clock.now();
    progress.failures = fault ? progress.failures + 1 : 0;
    if (fault) {
      const delay = exponentialDelay(SPACING_MS, progress.failures - 1, settings.parkedInterval);
      progress.notBefore = clock.now() + Math.max(delay, (fault.kind === "http" && fault.retryAfterMs) || SPACING_MS);
      progress.stale = true;
    }
    this.#runWhatIsDue();
    return fault;
  }
}
