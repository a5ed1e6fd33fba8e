import { DeadlineTimer } from "../../base/deadline-timer.ts";
import { type Kind, listChangedMethod } from "../../protocol/listings.ts";
import type { ServerNotification } from "../../supervisor/client.ts";
import type { Fleet } from "../../supervisor/fleet.ts";
import type { Pool } from "../../supervisor/pool/pool.ts";
import type { ClientRef, View } from "../views/view.ts";

/** A legacy session, or a modern listen stream. */
export interface Listener {
  readonly view: View;
  readonly viewer: ClientRef;
  /** Whether it wants this change notice. */
  wants(notice: string): boolean;
  changed(notice: string): void;
  /** A notification that belongs to no call. `shared`: other clients get it too. */
  announced(notice: ServerNotification, shared: boolean): void;
  /** The gateway is closing. */
  dismiss(): void;
}

/** Changes that come together, as when a fleet starts, make one notice. */
const GATHER_MS = 20;

/** The clients that hear what servers say unasked. */
export class Broadcaster {
  readonly listeners = new Set<Listener>();
  readonly #fleet: Fleet;
  readonly #alarm: DeadlineTimer;
  readonly #due = new Map<string, Set<Listener>>();

  constructor(fleet: Fleet) {
    this.#fleet = fleet;
    this.#alarm = new DeadlineTimer(fleet.runtime.clock, () => this.#flush());
  }

  relisted(pool: Pool, kind: Kind, clientId?: string): void {
    const notice = listChangedMethod(kind);
    for (const listener of this.listeners) {
      if ((clientId ?? listener.viewer.id) !== listener.viewer.id) continue;
      if (!listener.wants(notice) || !this.#hears(listener, pool, notice)) continue;
      this.#due.set(notice, (this.#due.get(notice) ?? new Set()).add(listener));
      this.#alarm.scheduleBy(this.#fleet.runtime.clock.now() + GATHER_MS);
    }
  }

  announce(pool: Pool, notice: ServerNotification): void {
    for (const listener of this.listeners)
      if (this.#hears(listener, pool, notice.method)) listener.announced(notice, !pool.owner);
  }

  close(): void {
    this.#alarm.clear();
    for (const listener of [...this.listeners]) listener.dismiss();
  }

  #flush(): void {
    for (const [notice, listeners] of this.#due) {
      for (const listener of listeners) if (this.listeners.has(listener)) listener.changed(notice);
    }
    this.#due.clear();
  }

  #hears({ view, viewer }: Listener, pool: Pool, method: string): boolean {
    if ((view.name ?? pool.name) !== pool.name || view.carries?.(pool.name, method) === false) return false;
    if (pool.owner) return pool.owner.id === viewer.id;
    return (this.#fleet.get(pool.name)?.seenBy(viewer) ?? pool) === pool;
  }
}
