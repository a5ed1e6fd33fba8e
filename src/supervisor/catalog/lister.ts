import { within } from "../../base/clock.ts";
import { DeadlineTimer } from "../../base/deadline-timer.ts";
import { oneLine } from "../../base/text.ts";
import { exponentialDelay } from "../../lifecycle/backoff.ts";
import { type Fault, FaultError } from "../../lifecycle/cause.ts";
import { Body } from "../../protocol/body.ts";
import type { Json } from "../../protocol/json.ts";
import { KINDS, type Kind, LISTINGS, listChangedMethod } from "../../protocol/listings.ts";
import type { RpcClient } from "../connection/rpc.ts";
import { timeoutFault } from "../pool/causes.ts";
import type { PoolContext } from "../pool/context.ts";
import { type RawListing, same } from "./catalog.ts";
import { fetchListing } from "./fetch-listing.ts";

/** However many `list_changed` notifications arrive, a kind is listed again at most this often. */
const SPACING_MS = 1_000;
/** How long a listing may keep a start, and so the calls that wait for it, from going on. */
const HOLD_CALLS_MS = 500;
/** How long a server that was started only to fill the cache is given for listings other than tools. */
const CACHE_FILL_MS = 5_000;
/** The pages that are fetched of a listing that no client has asked for. */
const PREVIEW_PAGES: Readonly<Record<Kind, number>> = { tools: 5, prompts: 1, resources: 1, templates: 1 };
/** A server that refuses to list its tools with one of these may still run them. */
const REFUSALS = [400, 403, 405, 500, 501];
/** Notifications can get lost, as when a server has no stream to send them on, so every listing expires. */
const MAX_AGE_WITH_NOTIFICATIONS_MS = 300_000;

interface ListingState {
  running?: Promise<unknown>;
  /** The kind must be listed again, even after a listing that is running now. */
  stale: boolean;
  notBefore: number;
  listedAt: number;
  failures: number;
  /** The pages that the latest listing has fetched before its last. */
  pages: number;
  isPreview: boolean;
  /** The server has sent `list_changed` since the latest listing began. */
  announced: boolean;
}

const isRefusal = (fault: Fault) =>
  fault.kind === "protocol" || fault.kind === "too-large" || (fault.kind === "http" && REFUSALS.includes(fault.status));

/** Keeps the catalog up to date over one connection. It lists tools from the start, and the rest once asked for. */
export class Lister {
  readonly #rpc: RpcClient;
  readonly #context: PoolContext;
  readonly #timer: DeadlineTimer;
  readonly #state = new Map<Kind, ListingState>();
  /** What this connection has last put into the catalog. */
  readonly #listed = new Map<Kind, readonly Json[]>();
  #offered: readonly Kind[] = [];
  /** The start waits for the tools, and reports a fault in listing them as a cause, so it is not logged here. */
  #startReports = false;
  #stopped = false;

  constructor(rpc: RpcClient, context: PoolContext) {
    this.#rpc = rpc;
    this.#context = context;
    this.#timer = new DeadlineTimer(context.clock, () => this.#runWhatIsDue());
  }

  /**
   * Begins the first listings, and waits for the tools, whose hints decide what is safe to replay. It throws if the
   * connection fails meanwhile. If the server is up but will not list its tools, it resolves to that fault.
   */
  async start(): Promise<Fault | undefined> {
    const { catalog, traits } = this.#context;
    const declared = KINDS.filter((kind) => catalog.declares(LISTINGS[kind].capability));
    // Some servers have tools, and forget to declare anything.
    this.#offered = declared.length > 0 ? declared : ["tools"];
    for (const kind of KINDS) if (!this.#offered.includes(kind)) this.#show(kind, { items: [] });
    const onlyToList = this.#context.isOnlyToList();
    // A lazy server's other kinds are cached ahead of any client, but never at the risk of a second failed start.
    const fillsCache = onlyToList && !this.#context.profile && !traits.hasFilledCache;
    traits.hasFilledCache ||= fillsCache;
    this.#startReports = declared.includes("tools");
    const kinds = this.#offered.filter((kind) => kind === "tools" || fillsCache || catalog.wanted.has(kind));
    const runs = new Map(kinds.map((kind) => [kind, this.#run(kind)]));
    const tools = runs.get("tools");
    // Pins must judge this process's tools before it gets any call.
    const limitMs = this.#startReports ? Infinity : CACHE_FILL_MS;
    const fault = tools && (await (catalog.pins && this.#startReports ? tools : this.#unlessCallsWait(tools, limitMs)));
    const reported = this.#startReports ? fault : undefined;
    this.#startReports = false;
    if (reported && !isRefusal(reported)) throw new FaultError(reported);
    if (onlyToList) await this.#unlessCallsWait(Promise.all(runs.values()), CACHE_FILL_MS);
    return reported;
  }

  /** Lists a kind that a client has just asked for, unless this connection has listed it whole or is about to. */
  want(kind: Kind): void {
    const state = this.#state.get(kind);
    if (this.#stopped || state?.running || !this.#offered.includes(kind)) return;
    if (!state || state.isPreview) void this.#run(kind);
  }

  /** Whether this connection has yet to finish its first whole listing of a kind, and is working on it. */
  isLoading(kind: Kind): boolean {
    const state = this.#state.get(kind);
    return state?.running !== undefined && (state.listedAt === -Infinity || state.isPreview);
  }

  /** Whether a listing is under way that has needed more than one page. */
  isPaging(kind: Kind): boolean {
    const state = this.#state.get(kind);
    return state?.running !== undefined && state.pages > 0;
  }

  stop(): void {
    this.#stopped = true;
    this.#timer.clear();
  }

  /** The server has shown that a kind has changed, or has `announced` it. */
  markStale(kind: Kind, announced = false): void {
    const state = this.#state.get(kind);
    if (state && (kind === "tools" || this.#context.catalog.wanted.has(kind))) {
      state.stale = true;
      state.announced ||= announced;
      this.#runWhatIsDue();
    } else if (this.#offered.includes(kind)) {
      // Nobody has asked for this listing, so it is fetched only if the notification makes a client ask.
      this.#state.delete(kind);
      this.#context.catalog.changes.emit(kind);
    }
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

  hasListed(kind: Kind): boolean {
    return this.#listed.has(kind);
  }

  /** False if another connection has replaced this one's listing in the catalog with a different one. */
  isShown(kind: Kind): boolean {
    const own = this.#listed.get(kind);
    return !own || same(own, this.#context.catalog.listing(kind)?.raw.items ?? []);
  }

  /** Takes the catalog back from a connection that has listed other things, and has failed since. */
  listWhatIsNotShown(): void {
    for (const kind of KINDS) {
      if (this.#stopped || this.isShown(kind) || this.isBehind(kind)) continue;
      if (!this.#offered.includes(kind)) this.#show(kind, { items: [] });
      else if (kind === "tools" || this.#context.catalog.wanted.has(kind)) this.markStale(kind);
    }
  }

  #show(kind: Kind, listing: RawListing): void {
    const { catalog } = this.#context;
    this.#listed.set(kind, listing.items);
    catalog.update(kind, listing);
    // The catalog keeps its earlier copy of an equal listing, and one copy is enough.
    if (this.isShown(kind)) this.#listed.set(kind, catalog.listing(kind)?.raw.items ?? []);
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

  /** Waits for `work`, but gives up soon once a call is waiting for the start. */
  async #unlessCallsWait<T>(work: Promise<T>, limitMs: number): Promise<T | undefined> {
    const { clock } = this.#context;
    const deadline = clock.now() + limitMs;
    const settled = work.then((value) => ({ value }));
    for (let callsWaited = this.#context.hasWaitingCalls(); ; callsWaited = this.#context.hasWaitingCalls()) {
      const done = await within(clock, HOLD_CALLS_MS, settled);
      if (done || callsWaited || this.#stopped || clock.now() >= deadline) return done?.value;
    }
  }

  #run(kind: Kind): Promise<Fault | undefined> {
    const state = this.#state.get(kind) ?? {
      stale: false,
      notBefore: -Infinity,
      listedAt: -Infinity,
      failures: 0,
      pages: 0,
      isPreview: false,
      announced: false,
    };
    this.#state.set(kind, state);
    state.stale = false;
    const running = this.#list(kind, state);
    state.running = running;
    return running;
  }

  async #list(kind: Kind, state: ListingState): Promise<Fault | undefined> {
    const { catalog, clock, settings, log, redact } = this.#context;
    if (catalog.pins) await catalog.pins.loaded;
    const limit = timeoutFault(`No answer to ${LISTINGS[kind].method}`, "startTimeout", settings.startTimeout);
    const goesOn = (pages: number) => {
      state.pages = pages;
      return (
        pages < PREVIEW_PAGES[kind] || catalog.wanted.has(kind) || (kind === "tools" && catalog.pins !== undefined)
      );
    };
    const { announced } = state;
    state.announced = false;
    state.pages = 0;
    const { listing, fault } = await fetchListing(this.#rpc, kind, { maxSize: settings.maxMessageSize, limit, goesOn });
    if (listing && !this.#stopped) await catalog.prepare(kind, listing.items);
    state.running = undefined;
    state.isPreview = listing?.isPreview ?? false;
    if (this.#stopped) return fault;
    const known = catalog.problems;
    const shown = catalog.listing(kind)?.entries;
    // A listing that ended early is used only when there is no earlier one to keep.
    if (listing && !(fault && catalog.listing(kind))) this.#show(kind, listing);
    else if (fault) catalog.fail(kind, `${kind}: ${fault.message}`);
    const newProblems =
      fault && kind === "tools" && this.#startReports
        ? []
        : catalog.problems.filter((problem) => !known.includes(problem));
    for (const problem of newProblems) log.warn(oneLine(redact(problem)));
    // A real change notifies every client. One that shows no difference is still news to a client of this server alone.
    if (announced && catalog.listing(kind)?.entries === shown)
      this.#context.broadcast({ server: this.#context.name, method: listChangedMethod(kind), params: Body.EMPTY });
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
