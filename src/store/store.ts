/**
 * A key-value store for what outlives a process. A space groups the keys of one kind of record. Any text is a valid
 * space or key. The writer of a value includes its format's version in it.
 */
export interface Store {
  get(space: string, key: string): Promise<string | undefined>;
  set(space: string, key: string, value: string): Promise<void>;
  delete(space: string, key: string): Promise<void>;
  /**
   * Runs `work` while holding this key's lock across all processes. The lock is advisory and not reentrant. A dead
   * holder's lock is free within 15 s. `signal` aborts the wait, with its reason, but not the work.
   */
  lock<T>(space: string, key: string, signal: AbortSignal, work: () => Promise<T>): Promise<T>;
  /**
   * Calls `changed` soon after any process has changed the key, and once when the watch has begun. Spurious calls are
   * possible. Returns a function that ends the watch. The watch keeps no process alive.
   */
  watch(space: string, key: string, changed: () => void): () => void;
}

/** A store on another machine can't be reached, or can't take a value. The message holds no credentials. */
export class StoreError extends Error {}
