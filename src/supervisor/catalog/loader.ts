import { within } from "../../base/clock.ts";
import { DeadlineTimer } from "../../base/deadline-timer.ts";
import type { Listeners } from "../../base/listeners.ts";
import { admission, isExplainedByCause } from "../../lifecycle/admission.ts";
import type { Kind } from "../../protocol/listings.ts";
import { bestOf } from "../calls/dispatcher.ts";
import type { PoolContext } from "../pool/context.ts";
import type { Instance } from "../pool/instance.ts";
import { type CatalogCache, cacheFor } from "./cache.ts";

export interface LoaderOwner {
  readonly instances: readonly Instance[];
  /** Emits when the catalog or the state of any instance changes. */
  readonly changes: Listeners;
  /** Starts an instance that is wanted only for its listing. */
  startToList(): void;
}

/** No one event frees a slot: it takes the end of another pool's calls, listings and subscriptions. */
const SLOT_CHECK_MS = 200;
const SLOT_WAIT_MS = 600_000;

/** Fills a pool's catalog, first from the cache and then from its instances. */
export class CatalogLoader {
  readonly #context: PoolContext;
  readonly #owner: LoaderOwner;
  readonly #startedFor = new Set<Kind>();
  /** The kinds that a client was refused because the server was down. */
  readonly #withheld = new Set<Kind>();
  /** The kinds that can't be listed while other callers have every slot, and until when each waits for one. */
  readonly #awaitingSlot = new Map<Kind, number>();
  readonly #slotTimer: DeadlineTimer;
  #cache: CatalogCache | undefined;
  #loaded: Promise<void> = Promise.resolve();
  /** Resolves once every write has ended, including those to a cache that a reload has replaced. */
  #saved: Promise<unknown> = Promise.resolve();
  /** The catalog was listed under an earlier launch config, so it must not be cached under the new one. */
  #outdated = false;

  constructor(context: PoolContext, owner: LoaderOwner) {
    this.#context = context;
    this.#owner = owner;
    this.#slotTimer = new DeadlineTimer(context.clock, () => this.#retryForSlot());
    context.catalog.changes.add(() => {
      if (bestOf(owner.instances).ready && !this.#outdated) this.#save();
    });
    if (context.remembersFailures) owner.changes.add(() => this.#recordFailing());
  }

  /** Reads the cache. If that has nothing and `mayStart` is set, an instance is started to list the catalog. */
  open(mayStart: boolean): void {
    const { catalog, settings } = this.#context;
    this.#cache = cacheFor(this.#context);
    if (!settings.enabled) return;
    const { identity } = catalog;
    this.#loaded = (this.#cache?.load(() => catalog.identity === identity) ?? Promise.resolve()).then(() => {
      if (mayStart) this.#listIfUnlisted("tools");
    });
  }

  /** Called when a reload has changed how the server is launched. */
  relaunched(): void {
    if (this.#cache || !this.#context.owner()) this.#cache = cacheFor(this.#context);
    this.#outdated = true;
  }

  /** Called when an instance has become ready. */
  connected(): void {
    // A client may have asked for a kind since the start began to list.
    for (const kind of this.#context.catalog.wanted) this.want(kind);
    this.#outdated = false;
    this.#save();
    // The catalog may be the same as before, but a client that was refused it has to ask again.
    for (const kind of this.#withheld) this.#context.catalog.changes.emit(kind);
    this.#withheld.clear();
  }

  async close(): Promise<void> {
    const { clock, settings } = this.#context;
    this.#slotTimer.clear();
    const listedHere = !this.#outdated && this.#owner.instances.some(({ state }) => state.epoch > 0);
    if (listedHere) this.#save();
    await within(clock, settings.closeTimeout, Promise.all([this.#loaded, this.#saved]));
  }

  /** Notes that a client has asked for a kind, and has the running instances list it. */
  want(kind: Kind): void {
    this.#context.catalog.wanted.add(kind);
    for (const { ready } of this.#owner.instances) ready?.lister.want(kind);
  }

  /**
   * Waits until the server's identity is known, or no start is under way. With `firstTry`, a server that has already
   * failed is not waited for.
   */
  identified(limitMs: number, firstTry = false): Promise<void> {
    return this.#until(() => this.#context.catalog.identity !== undefined, "tools", limitMs, firstTry);
  }

  /** Asks for a kind, and waits for it in the same way. */
  listed(kind: Kind, limitMs: number, firstTry = false): Promise<void> {
    this.want(kind);
    return this.#until(() => this.#context.catalog.isListedWhole(kind), kind, limitMs, firstTry);
  }

  /** Whether the server is down after a failure, or is starting again after one. */
  get isFailing(): boolean {
    const { state, ready } = bestOf(this.#owner.instances);
    return !ready && isExplainedByCause(state, this.#context.clock.now());
  }

  /** Starts the server, waits as a call would, and returns whether it is failing. If so, its recovery is announced. */
  async failsToStart(kind: Kind, limitMs: number): Promise<boolean> {
    const { clock } = this.#context;
    const { instances, changes } = this.#owner;
    bestOf(instances).handle({ type: "call-arrived" });
    await changes.until(() => admission(bestOf(instances).state, clock.now(), 0) !== "wait", clock, limitMs);
    if (this.isFailing) this.#withheld.add(kind);
    return this.isFailing;
  }

  /** Offers the cached catalog to clients of any capabilities. A store that can't be written only costs them a start. */
  async shareCache(): Promise<void> {
    await this.#cache?.shareWithAllClients().catch(() => {});
  }

  isPaging(kind: Kind): boolean {
    return this.#owner.instances.some(({ ready }) => ready?.lister.isPaging(kind));
  }

  /** Lists a kind again if its listing has expired. Returns the listing in progress, if any. */
  freshen(kind: Kind, maxAgeMs: number): Promise<unknown> | undefined {
    const running = this.#owner.instances.flatMap(
      ({ ready }, index) => ready?.lister.freshen(kind, index === 0 ? maxAgeMs : Infinity) ?? [],
    );
    return running.length > 0 ? Promise.all(running) : undefined;
  }

  /** Whether a kind is not yet known, but will be once a first try at starting and listing has ended. */
  isExpected(kind: Kind): boolean {
    return !this.#context.catalog.isListedWhole(kind) && this.#isComing(kind, true);
  }

  isBehind(kind: Kind): boolean {
    return this.#owner.instances.some(({ ready }) => ready?.lister.isBehind(kind));
  }

  /** Only a start that succeeds clears the record, so it outlasts a stop. */
  #recordFailing(): void {
    const { isFailing } = this;
    if (isFailing || bestOf(this.#owner.instances).ready) this.#awaitOnClose(this.#cache?.setFailing(isFailing));
  }

  #save(): void {
    this.#awaitOnClose(this.#cache?.save());
  }

  #awaitOnClose(saving: Promise<void> | undefined): void {
    if (saving) this.#saved = this.#saved.then(() => saving);
  }

  async #until(isDone: () => boolean, kind: Kind, limitMs: number, firstTry: boolean): Promise<void> {
    if (isDone()) return;
    const { clock } = this.#context;
    const { instances, changes } = this.#owner;
    const deadline = clock.now() + limitMs;
    await within(clock, limitMs, this.#loaded);
    if (isDone()) return;
    this.#listIfUnlisted(kind);
    if (!firstTry) bestOf(instances).handle({ type: "call-arrived" });
    await changes.until(() => isDone() || !this.#isComing(kind, firstTry), clock, deadline - clock.now());
  }

  #isComing(kind: Kind, firstTry: boolean): boolean {
    const { state, ready } = bestOf(this.#owner.instances);
    if (ready) return ready.lister.isLoading(kind);
    // A listing of one server can say that it is overloaded, but a merged one would just lack it.
    if (state.stage.name === "idle") return firstTry && this.#awaitingSlot.has(kind);
    if (firstTry && state.failures > 0) return false;
    return admission(state, this.#context.clock.now(), 0) === "wait";
  }

  /** An idle server is started for a kind only once, so that one which won't list it is left in peace. */
  #listIfUnlisted(kind: Kind): void {
    const { stage } = bestOf(this.#owner.instances).state;
    const isIdle = stage.name === "idle" || (stage.name === "stopping" && stage.next === "idle");
    if (!isIdle || this.#context.catalog.isListedWhole(kind) || this.#startedFor.has(kind)) return;
    const refusal = this.#context.refuseStart?.();
    if (refusal?.kind === "overloaded") this.#awaitSlot(kind, refusal.message);
    if (refusal) return;
    this.#startedFor.add(kind);
    this.#owner.startToList();
  }

  /** A client that has been answered in the meantime is told of the listing as of any change. */
  #awaitSlot(kind: Kind, why: string): void {
    const { clock, log } = this.#context;
    if (this.#awaitingSlot.size === 0) log.warn(`A listing has to wait: ${why}`, { hint: "Raise maxClients." });
    if (!this.#awaitingSlot.has(kind)) this.#awaitingSlot.set(kind, clock.now() + SLOT_WAIT_MS);
    this.#slotTimer.scheduleBy(clock.now() + SLOT_CHECK_MS);
  }

  #retryForSlot(): void {
    const now = this.#context.clock.now();
    for (const [kind, until] of this.#awaitingSlot) {
      const isWanted = now < until && !this.#context.catalog.isListedWhole(kind);
      if (isWanted && this.#context.refuseStart?.()) {
        this.#slotTimer.scheduleBy(now + SLOT_CHECK_MS);
        continue;
      }
      this.#awaitingSlot.delete(kind);
      if (isWanted) this.#listIfUnlisted(kind);
    }
  }
}
