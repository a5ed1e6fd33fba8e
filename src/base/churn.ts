const RENEW_AFTER = 256;

/**
 * A map for entries that come and go with every call.
 *
 * In V8, a Map's outgrown table keeps its entries and points to its successor. Once one table has reached the old
 * generation, so do all later ones, and with them every call that ever passed through. A fresh copy cuts that chain.
 */
export class ChurnMap<K, V> {
  #map = new Map<K, V>();
  #deletions = 0;

  get size(): number {
    return this.#map.size;
  }

  get(key: K): V | undefined {
    return this.#map.get(key);
  }

  set(key: K, value: V): void {
    this.#map.set(key, value);
  }

  delete(key: K): boolean {
    const deleted = this.#map.delete(key);
    if (deleted && ++this.#deletions >= RENEW_AFTER + this.#map.size) {
      this.#map = new Map(this.#map);
      this.#deletions = 0;
    }
    return deleted;
  }

  clear(): void {
    this.#map = new Map();
  }

  /** `keys`, `values` and `entries` return snapshots, oldest entry first. */
  keys(): K[] {
    return [...this.#map.keys()];
  }

  values(): V[] {
    return [...this.#map.values()];
  }

  entries(): [K, V][] {
    return [...this.#map];
  }
}
