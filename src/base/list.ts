/** An item's place in a `List`. */
export interface Entry<T> {
  readonly item: T;
  previous: Entry<T> | undefined;
  next: Entry<T> | undefined;
}

/** A linked list, for objects that come and go with every call. A Set would hash each, and keep rebuilding its table. */
export class List<T> {
  #first: Entry<T> | undefined;
  #last: Entry<T> | undefined;
  #size = 0;

  get size(): number {
    return this.#size;
  }

  add(item: T): Entry<T> {
    const entry: Entry<T> = { item, previous: this.#last, next: undefined };
    if (this.#last) this.#last.next = entry;
    else this.#first = entry;
    this.#last = entry;
    this.#size++;
    return entry;
  }

  /** Returns false if the entry has been removed already. */
  remove(entry: Entry<T>): boolean {
    const { previous, next } = entry;
    if (!previous && entry !== this.#first) return false;
    if (previous) previous.next = next;
    else this.#first = next;
    if (next) next.previous = previous;
    else this.#last = previous;
    entry.previous = entry.next = undefined;
    this.#size--;
    return true;
  }

  /** Iterates over a snapshot, oldest item first. */
  [Symbol.iterator](): Iterator<T> {
    const items: T[] = [];
    for (let entry = this.#first; entry; entry = entry.next) items.push(entry.item);
    return items.values();
  }
}
