import { errorCode } from "./home.ts";
import type { Store } from "./store.ts";

interface Unsaved {
  readonly space: string;
  readonly key: string;
  readonly value: string;
  /** What the store held when the write failed. Any other value there is newer, and wins. */
  readonly replaces: string | undefined;
}

const UNWRITABLE = ["ENOSPC", "EDQUOT", "EROFS", "EACCES", "EPERM"];
/** Everyone in this process who uses a store sees the same values, so that nobody acts on one that has been replaced. */
const UNSAVED = new WeakMap<Store, Map<string, Unsaved>>();

const idOf = (space: string, key: string) => JSON.stringify([space, key]);

/** Keeps in memory the values that a store fails to take, as on a full disk. Read a key before writing it. */
export class KeepingStore implements Store {
  readonly #store: Store;
  readonly #unsaved: Map<string, Unsaved>;
  readonly #onUnsaved: (error: unknown) => void;
  readonly #lastRead = new Map<string, string | undefined>();

  /** Instances with the same `base` share what they keep. `onUnsaved` is called when a key first fails to be written. */
  constructor(store: Store, base: Store, onUnsaved: (error: unknown) => void) {
    this.#store = store;
    this.#onUnsaved = onUnsaved;
    this.#unsaved = UNSAVED.get(base) ?? new Map();
    UNSAVED.set(base, this.#unsaved);
  }

  get hasUnsaved(): boolean {
    return this.#unsaved.size > 0;
  }

  async get(space: string, key: string): Promise<string | undefined> {
    const id = idOf(space, key);
    const unsaved = this.#unsaved.get(id);
    const stored = await this.#store.get(space, key);
    this.#lastRead.set(id, stored);
    if (unsaved && unsaved.replaces !== stored && this.#unsaved.get(id) === unsaved) this.#unsaved.delete(id);
    return this.#unsaved.get(id)?.value ?? stored;
  }

  async set(space: string, key: string, value: string): Promise<void> {
    const id = idOf(space, key);
    try {
      await this.#store.set(space, key, value);
      this.#unsaved.delete(id);
    } catch (error) {
      if (!this.#unsaved.has(id)) this.#onUnsaved(error);
      this.#unsaved.set(id, { space, key, value, replaces: this.#lastRead.get(id) });
    }
  }

  async delete(space: string, key: string): Promise<void> {
    await this.#store.delete(space, key);
    this.#unsaved.delete(idOf(space, key));
  }

  /** A disk that can't take the lock can't take another process's write either, so the work is done without it. */
  async lock<T>(space: string, key: string, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    let hasBegun = false;
    try {
      return await this.#store.lock(space, key, signal, () => {
        hasBegun = true;
        return work();
      });
    } catch (error) {
      if (hasBegun || !UNWRITABLE.includes(errorCode(error) ?? "")) throw error;
      return work();
    }
  }

  watch(space: string, key: string, changed: () => void): () => void {
    return this.#store.watch(space, key, changed);
  }

  /** Never rejects. What still can't be written stays in memory. */
  async saveUnsaved(signal: AbortSignal): Promise<void> {
    for (const [id, { space, key }] of [...this.#unsaved]) {
      const save = async () => {
        const value = await this.get(space, key);
        if (value !== undefined && this.#unsaved.has(id)) await this.set(space, key, value);
      };
      await this.#store.lock(space, key, signal, save).catch(() => {});
    }
  }
}
