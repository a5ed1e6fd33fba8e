import { Listeners } from "../base/listeners.ts";
import type { Logger } from "../base/logger.ts";
import type { Server } from "../supervisor/server/server.ts";
import type { ServerStatus } from "../supervisor/status.ts";
import { guard } from "./guarded.ts";
import type { Events } from "./types.ts";

/** The host's listeners on one server, or on a fleet, which also gets every event of its servers. */
export class Emitter {
  readonly #logger: Logger;
  readonly #parent: Emitter | undefined;
  readonly #listeners: { [Event in keyof Events]: Listeners<[Events[Event]]> } = {
    status: new Listeners(),
    notification: new Listeners(),
  };

  constructor(logger: Logger, parent?: Emitter) {
    this.#logger = logger;
    this.#parent = parent;
  }

  on<Event extends keyof Events>(event: Event, listener: (value: Events[Event]) => unknown): () => void {
    if (!Object.hasOwn(this.#listeners, event))
      throw new TypeError(`There is no "${event}" event. Use "status" or "notification".`);
    return this.#listeners[event].add(guard(listener, this.#logger));
  }

  /**
   * Listeners run a microtask later. So none re-enters the supervisor in the middle of a step, and one that is added
   * right after `supervise` misses nothing.
   */
  emit<Event extends keyof Events>(event: Event, copy: () => Events[Event]): void {
    const listeners = this.#listeners[event];
    queueMicrotask(() => listeners.size > 0 && listeners.emit(copy()));
    this.#parent?.emit(event, copy);
  }
}

/** Emits each status from now on, except for steps of the state machine that change nothing visible. */
export function emitStatuses(server: Server, events: Emitter): void {
  const summary = ({ instances, failing }: ServerStatus) =>
    [failing?.since, ...instances.map(({ state, epoch, silentSince }) => `${state} ${epoch} ${silentSince}`)].join();
  let last: ServerStatus | undefined;
  const emit = (status: ServerStatus) => {
    if (last && status.cause === last.cause && summary(status) === summary(last)) return;
    last = status;
    events.emit("status", () => structuredClone(status));
  };
  server.onStatus(emit);
  // A server that is not lazy may have begun to start already.
  if (server.status.state !== "idle") emit(server.status);
}
