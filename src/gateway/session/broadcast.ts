import { DeadlineTimer } from "../../base/deadline-timer.ts";
import { KINDS, type Kind, listChangedMethod } from "../../protocol/listings.ts";
import type { ServerNotification } from "../../supervisor/client.ts";
import type { Fleet } from "../../supervisor/fleet.ts";
import type { Pool } from "../../supervisor/pool/pool.ts";
import type { ClientRef, View } from "../views/view.ts";

/** A legacy session, or a modern listen stream. */
export interface Listener {
  readonly view: View;
  readonly client: ClientRef;
  /** Whether the client wants this `list_changed` notification. */
  wants(method: string): boolean;
  changed(method: string): void;
  /** Delivers a notification that belongs to no call. `shared` says that other clients get it too. */
  announced(notification: ServerNotification, shared: boolean): void;
  /** The gateway is closing. */
  gatewayClosing(): void;
}

/** Changes within this time, as when a fleet starts, are sent as one notification. */
const COALESCE_MS = 20;

/** Delivers the notifications that belong to no call to the clients that they concern. */
export class Broadcaster {
  readonly listeners = new Set<Listener>();
  readonly #fleet: Fleet;
  readonly #timer: DeadlineTimer;
  readonly #due = new Map<string, Set<Listener>>();

  constructor(fleet: Fleet) {
    this.#fleet = fleet;
    this.#timer = new DeadlineTimer(fleet.runtime.clock, () => this.#flush());
  }

  relisted(pool: Pool, kind: Kind, clientId?: string): void {
    this.#queueChange(pool, listChangedMethod(kind), ({ client }) => (clientId ?? client.id) === client.id);
  }

  broadcast(pool: Pool, notification: ServerNotification): void {
    if (KINDS.some((kind) => listChangedMethod(kind) === notification.method)) {
      this.#queueChange(pool, notification.method, ({ view }) => view.direct);
      return;
    }
    for (const listener of this.listeners)
      if (this.#isRecipient(listener, pool, notification.method)) listener.announced(notification, !pool.owner);
  }

  close(): void {
    this.#timer.clear();
    for (const listener of [...this.listeners]) listener.gatewayClosing();
  }

  #queueChange(pool: Pool, method: string, concerns: (listener: Listener) => boolean): void {
    for (const listener of this.listeners) {
      if (!concerns(listener) || !listener.wants(method) || !this.#isRecipient(listener, pool, method)) continue;
      this.#due.set(method, (this.#due.get(method) ?? new Set()).add(listener));
      this.#timer.scheduleBy(this.#fleet.runtime.clock.now() + COALESCE_MS);
    }
  }

  #flush(): void {
    for (const [method, listeners] of this.#due) {
      for (const listener of listeners) if (this.listeners.has(listener)) listener.changed(method);
    }
    this.#due.clear();
  }

  #isRecipient({ view, client }: Listener, pool: Pool, method: string): boolean {
    if ((view.name ?? pool.name) !== pool.name || view.carries?.(pool.name, method) === false) return false;
    if (pool.owner) return pool.owner.id === client.id;
    const server = this.#fleet.get(pool.name);
    // The pool of a server that has been removed may have been another caller's.
    if (!server) return !pool.context.refuseStart || method.endsWith("/list_changed");
    // Such a server's default pool never runs, and changes only when all callers get other pools.
    return (server.isPerCaller && pool === server.defaultPool) || server.poolSeenBy(client) === pool;
  }
}
