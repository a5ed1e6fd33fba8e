import { useLayoutEffect, useState } from "preact/hooks";
import { Listeners } from "../../src/base/listeners.ts";

/** State that outlasts the components that show it, which come and go as the user moves about or hides the tab. */
export class Kept<T> {
  readonly changes = new Listeners();
  readonly #values = new Map<string, T>();
  readonly #capacity: number;
  readonly #isInUse: (value: T) => boolean;

  /** Past `capacity`, the value that was set longest ago is dropped, unless it is in use. */
  constructor(capacity: number, isInUse: (value: T) => boolean = () => false) {
    this.#capacity = capacity;
    this.#isInUse = isInUse;
  }

  get values(): ReadonlyMap<string, T> {
    return this.#values;
  }

  set(key: string, value: T | undefined): void {
    this.#values.delete(key);
    if (value !== undefined) this.#values.set(key, value);
    for (const [oldKey, old] of this.#values)
      if (this.#values.size > this.#capacity && !this.#isInUse(old)) this.#values.delete(oldKey);
    this.changes.emit();
  }
}

/** Renders the component again whenever a value changes. */
export function useKept<T>(kept: Kept<T>): ReadonlyMap<string, T> {
  const [, setChanges] = useState(0);
  useLayoutEffect(() => kept.changes.add(() => setChanges((changes) => changes + 1)), [kept]);
  return kept.values;
}
