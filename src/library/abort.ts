import { Listeners } from "../base/listeners.ts";

const waiting = new WeakMap<AbortSignal, Listeners>();

/** Many calls often share one signal, and Node prints a warning at its eleventh listener. So each signal gets one. */
export function onAbort(signal: AbortSignal, action: () => void): () => void {
  let listeners = waiting.get(signal);
  if (!listeners) {
    const created = new Listeners();
    signal.addEventListener("abort", () => created.emit(), { once: true });
    waiting.set(signal, created);
    listeners = created;
  }
  return listeners.add(action);
}

/** `work`, unless the signal is aborted meanwhile. The work itself goes on to its own deadline. */
export function abortable<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    work.finally(onAbort(signal, () => reject(signal.reason))).then(resolve, reject);
  });
}
