import { useLayoutEffect, useState } from "preact/hooks";
import { Listeners } from "../../src/base/listeners.ts";

/** A value with `cancel` stands for a request that is still running. */
const cancelOf = (value: unknown) => (value as { cancel?: () => void }).cancel;

const everyKept: Kept<unknown>[] = [];

/** State that outlasts the components that show it, which come and go as the user moves about or hides the tab. */
export class Kept<T> {
  readonly changes = new Listeners();
  readonly #values = new Map<string, T>();
  readonly #capacity: number;

  /** Past `capacity`, the value that was set longest ago is dropped, unless it is still running. */
  constructor(capacity: number) {
    this.#capacity = capacity;
    everyKept.push(this);
  }

  get values(): ReadonlyMap<string, T> {
    return this.#values;
  }

  set(key: string, value: T | undefined): void {
    this.#values.delete(key);
    if (value !== undefined) this.#values.set(key, value);
    for (const [oldKey, old] of this.#values)
      if (this.#values.size > this.#capacity && !cancelOf(old)) this.#values.delete(oldKey);
    this.changes.emit();
  }
}

/** Cancels what is running and forgets the rest, so that whoever signs in next finds nothing of it. */
export function forgetAllKept(): void {
  for (const kept of everyKept) {
    for (const [key, value] of kept.values) {
      cancelOf(value)?.();
      kept.set(key, undefined);
    }
  }
}

/** Renders the component again whenever a value changes. */
export function useKept<T>(kept: Kept<T>): ReadonlyMap<string, T> {
  const [, setChanges] = useState(0);
  useLayoutEffect(() => kept.changes.add(() => setChanges((changes) => changes + 1)), [kept]);
  return kept.values;
}
