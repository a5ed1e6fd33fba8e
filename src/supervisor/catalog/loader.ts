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
  /** Emits when the catalog or the state of any instance changes. */
  readonly changes: Listeners;
  /** Starts an instance that is wanted only for its listing. */
  startToList(): void;
}

/** Fills a pool's catalog, first from the cache and then from its instances. */
export class CatalogLoader {
  readonly #context: PoolContext;
  readonly #owner: LoaderOwner;
  #cache: CatalogCache | undefined;
  #loaded: Promise<void> = Promise.resolve();
  /** Resolves once every write has ended, including those to a cache that a reload has replaced. */
  #saved: Promise<unknown> = Promise.resolve();
  /** The catalog was listed under an earlier launch config, so it must not be cached under the new one. */
  #outdated = false;

  constructor(context: PoolContext, owner: LoaderOwner) {
    this.#context = context;
    this.#owner = owner;
    context.catalog.changes.add(() => {
      if (bestOf(owner.instances).ready) this.#save();
    });
  }

  /** Reads the cache. If that has nothing and `mayStart` is set, an instance is started to list the catalog. */
  open(mayStart: boolean): void {
    const { catalog, settings } = this.#context;
    this.#cache = cacheFor(this.#context);
    if (!settings.enabled) return;
    const { identity } = catalog;
    this.#loaded = (this.#cache?.load(() => catalog.identity === identity) ?? Promise.resolve()).then(() => {
      if (mayStart) this.#listIfUnlisted();
    });
  }

  /** Called when a reload has changed how the server is launched. */
  relaunched(): void {
    if (this.#cache || !this.#context.owner()) this.#cache = cacheFor(this.#context);
    this.#outdated = true;
  }

  /** Called when an instance has become ready, which means that it has listed the catalog. */
  connected(): void {
    this.#outdated = false;
    this.#save();
  }

  async close(): Promise<void> {
    const { clock, settings } = this.#context;
    const listedHere = !this.#outdated && this.#owner.instances.some(({ state }) => state.epoch > 0);
    if (listedHere) this.#save();
    await within(clock, settings.closeTimeout, Promise.all([this.#loaded, this.#saved]));
  }

  /**
   * Waits until `has` is true, or no listing is on its way. With `firstTry`, a server that has already failed is not
   * waited for.
   */
  async until(has: (catalog: Catalog) => boolean, limitMs: number, firstTry = false): Promise<void> {
    const { catalog, clock } = this.#context;
    if (has(catalog)) return;
    const { instances, changes } = this.#owner;
    const deadline = clock.now() + limitMs;
    await within(clock, limitMs, this.#loaded);
    this.#listIfUnlisted();
    if (!has(catalog) && !firstTry) bestOf(instances).handle({ type: "call-arrived" });
    const isComing = () => {
      const { state, ready } = bestOf(instances);
      if (ready || state.stage.name === "idle" || (firstTry && state.failures > 0)) return false;
      return admission(state, clock.now(), 0) === "wait";
    };
    await changes.until(() => has(catalog) || !isComing(), clock, deadline - clock.now());
  }

  /** Lists a kind again if its listing has expired. Returns the listing in progress, if any. */
  freshen(kind: Kind, maxAgeMs: number): Promise<unknown> | undefined {
    const running = this.#owner.instances.flatMap(
      ({ ready }, index) => ready?.lister.freshen(kind, index === 0 ? maxAgeMs : Infinity) ?? [],
    );
    return running.length > 0 ? Promise.all(running) : undefined;
  }

  isBehind(kind: Kind): boolean {
    return this.#owner.instances.some(({ ready }) => ready?.lister.isBehind(kind));
  }

  #save(): void {
    const saving = this.#cache?.save();
    if (saving) this.#saved = this.#saved.then(() => saving);
  }

  #listIfUnlisted(): void {
    const { state } = bestOf(this.#owner.instances);
    if (!this.#context.catalog.listing("tools") && state.stage.name === "idle" && state.epoch === 0)
      this.#owner.startToList();
  }
}
