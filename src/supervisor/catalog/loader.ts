import { within } from "../../base/clock.ts";
import type { Listeners } from "../../base/listeners.ts";
import { admission } from "../../lifecycle/admission.ts";
import type { Kind } from "../../protocol/listings.ts";
import { bestOf } from "../calls/dispatcher.ts";
import type { PoolContext } from "../pool/context.ts";
import type { Instance } from "../pool/instance.ts";
import { type CatalogCache, cacheFor } from "./cache.ts";
import type { Catalog } from "./catalog.ts";

export interface LoaderOwner {
  readonly instances: readonly Instance[];
  /** Of any instance's state, or of the catalog. */
  readonly changes: Listeners;
  /** Starts an instance that is wanted only for its listing. */
  startToList(): void;
}

/** Where a pool's catalog comes from: the cache first, then its instances. */
export class CatalogLoader {
  readonly #context: PoolContext;
  readonly #owner: LoaderOwner;
  #cache: CatalogCache | undefined;
  #loaded: Promise<void> = Promise.resolve();
  /** The catalog is that of an earlier launch, and so is not to be cached. */
  #outdated = false;

  constructor(context: PoolContext, owner: LoaderOwner) {
    this.#context = context;
    this.#owner = owner;
    context.catalog.changes.add(() => {
      if (bestOf(owner.instances).ready) void this.#cache?.save();
    });
  }

  /** Reads the cache. Where that has nothing, it has an instance list, unless that is not wanted yet. */
  open(listYet: boolean): void {
    const { catalog, settings } = this.#context;
    this.#cache = cacheFor(this.#context);
    if (!settings.enabled) return;
    const { identity } = catalog;
    this.#loaded = (this.#cache?.load(() => catalog.identity === identity) ?? Promise.resolve()).then(() => {
      if (listYet) this.#listIfUnlisted();
    });
  }

  /** The server is now started in another way. */
  relaunched(): void {
    if (this.#cache || !this.#context.owner()) this.#cache = cacheFor(this.#context);
    this.#outdated = true;
  }

  /** An instance has become ready, and so has listed. */
  connected(): void {
    this.#outdated = false;
    void this.#cache?.save();
  }

  async close(): Promise<void> {
    const { clock, settings } = this.#context;
    const isOwn = !this.#outdated && this.#owner.instances.some(({ state }) => state.epoch > 0);
    await within(clock, settings.closeTimeout, Promise.all([this.#loaded, isOwn && this.#cache?.save()]));
  }

  /** Waits until the catalog has something, or is plainly not about to. `firstTry`: not for a server that has failed. */
  async until(has: (catalog: Catalog) => boolean, limitMs: number, firstTry = false): Promise<void> {
    const { catalog, clock } = this.#context;
    if (has(catalog)) return;
    const { instances, changes } = this.#owner;
    const deadline = clock.now() + limitMs;
    await within(clock, limitMs, this.#loaded);
    this.#listIfUnlisted();
    if (!has(catalog) && !firstTry) bestOf(instances).handle({ type: "call-arrived" });
    const coming = () => {
      const { state, ready } = bestOf(instances);
      if (ready || state.stage.name === "idle" || (firstTry && state.failures > 0)) return false;
      return admission(state, clock.now(), 0) === "wait";
    };
    await changes.until(() => has(catalog) || !coming(), clock, deadline - clock.now());
  }

  /** Returns the listing under way, if any: see `Lister.freshen`. */
  freshen(kind: Kind, maxAgeMs: number): Promise<unknown> | undefined {
    const running = this.#owner.instances.flatMap(
      ({ ready }, index) => ready?.lister.freshen(kind, index === 0 ? maxAgeMs : Infinity) ?? [],
    );
    return running.length > 0 ? Promise.all(running) : undefined;
  }

  isBehind(kind: Kind): boolean {
    return this.#owner.instances.some(({ ready }) => ready?.lister.isBehind(kind));
  }

  #listIfUnlisted(): void {
    const { state } = bestOf(this.#owner.instances);
    if (!this.#context.catalog.listing("tools") && state.stage.name === "idle" && state.epoch === 0)
      this.#owner.startToList();
  }
}
