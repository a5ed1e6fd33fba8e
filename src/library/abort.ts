import { Listeners } from "../base/listeners.ts";

/** Many calls often share one signal, and Node 20 prints a warning at its eleventh listener. So they share one. */
export class AbortListeners {
  readonly #bySignal = new Map<AbortSignal, { readonly actions: Listeners; readonly fire: () => void }>();

  /** Returns the function that removes the action. The signal keeps no listener once its last action has gone. */
  add(signal: AbortSignal, action: () => void): () => void {
    const shared = this.#bySignal.get(signal) ?? this.#listenTo(signal);
    const remove = shared.actions.add(action);
    return () => {
      remove();
      if (shared.actions.size > 0 || this.#bySignal.get(signal) !== shared) return;
      this.#bySignal.delete(signal);
      signal.removeEventListener("abort", shared.fire);
    };
  }

  /** Settles as `work` does, unless the signal is aborted first. The work itself goes on to its own deadline. */
  race<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
    if (!signal) return work;
    return new Promise((resolve, reject) => {
      work.finally(this.add(signal, () => reject(signal.reason))).then(resolve, reject);
    });
  }

  #listenTo(signal: AbortSignal) {
    const actions = new Listeners();
    const fire = () => {
      this.#bySignal.delete(signal);
      actions.emit();
    };
    const shared = { actions, fire };
    this.#bySignal.set(signal, shared);
    signal.addEventListener("abort", fire, { once: true });
    return shared;
  }
}
