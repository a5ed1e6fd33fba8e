/**
 * What outlives a process. A space groups the keys of one kind of record. Any text is a valid space or key, and
 * whoever writes a value puts its format's version in it.
 */
export interface Store {
  get(space: string, key: string): Promise<string | undefined>;
  set(space: string, key: string, value: string): Promise<void>;
  delete(space: string, key: string): Promise<void>;
  /**
   * Runs `work` while nobody else, in any process, holds this key's lock. It binds only those who ask for it, and is
   * not reentrant. A dead holder's lock is free within 15 s. `giveUp` ends the wait, with its reason, but not the work.
   */
  lock<T>(space: string, key: string, giveUp: AbortSignal, work: () => Promise<T>): Promise<T>;
  /**
   * Calls `changed` soon after any process has changed the key, and once when the watch has begun. It may call it for
   * nothing. Returns the function that ends the watch, which keeps no process alive.
   */
  watch(space: string, key: string, changed: () => void): () => void;
}

/** A store on another machine can't be reached, or can't take a value. The message holds no credentials. */
export class StoreError extends Error {}
