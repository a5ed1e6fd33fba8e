import { isCause } from "../host/history/files.ts";
import type { Throttle } from "../lifecycle/state.ts";
import { asObject } from "../protocol/json.ts";
import { parseOrNothing } from "../store/redis/record.ts";
import type { ReplicatedCache } from "../store/redis/replicated-cache.ts";
import type { Fleet } from "../supervisor/fleet.ts";
import type { Server, ServerCommand } from "../supervisor/server/server.ts";

const [ORDERS, HOLDS] = ["orders", "holds"];

/** Passes each server's last order, and its Retry-After, between this replica and the others. */
export class CommandSync {
  readonly #fleet: Fleet;
  readonly #mirror: ReplicatedCache;
  /** Set while a record is being written or obeyed, so that neither causes the other. */
  #isBusy = false;

  /** The fleet has no servers yet. */
  constructor(fleet: Fleet, mirror: ReplicatedCache) {
    this.#fleet = fleet;
    this.#mirror = mirror;
    fleet.serverAdded.add((server) => {
      server.commands.add((order) => this.#alone(() => this.#passOn(server, order)));
      server.throttles.add((hold) => this.#alone(() => this.#passOnHold(server, hold)));
      this.#alone(() => this.#obey(server, false));
      this.#alone(() => this.#obeyHold(server));
    });
    mirror.changes.add((space, name) => {
      const server = fleet.get(name);
      // What a replica finds when it first reaches Redis is from before its time.
      if (server && space === ORDERS) this.#alone(() => this.#obey(server, mirror.isLoaded));
      if (server && space === HOLDS) this.#alone(() => this.#obeyHold(server));
    });
  }

  #alone(work: () => void): void {
    if (this.#isBusy || this.#fleet.isClosed) return;
    this.#isBusy = true;
    try {
      work();
    } finally {
      this.#isBusy = false;
    }
  }

  #passOn({ name, settings: { enabled } }: Server, order: ServerCommand): void {
    if (order !== "stop" && this.#mirror.get(HOLDS, name)) void this.#mirror.remove(HOLDS, name);
    void this.#mirror.put(ORDERS, name, JSON.stringify({ order, enabled }));
  }

  /** An old order says only whether the server should run, and yields to a later change of `enabled` in the config. */
  #obey(server: Server, isNew: boolean): void {
    const { order, enabled } = asObject(parseOrNothing(this.#mirror.get(ORDERS, server.name)));
    if (order !== "start" && order !== "stop" && order !== "restart") return;
    const changesAnything = (order === "stop") !== server.defaultPool.isStopped;
    if (isNew || (changesAnything && enabled === server.settings.enabled)) void server[order]();
  }

  #passOnHold({ name }: Server, { until, cause }: Throttle): void {
    const { clock } = this.#mirror;
    const leftMs = until - clock.now();
    void this.#mirror.put(HOLDS, name, JSON.stringify({ endsAt: clock.date() + leftMs, cause }), leftMs);
  }

  #obeyHold(server: Server): void {
    const { clock } = this.#mirror;
    const { endsAt, cause } = asObject(parseOrNothing(this.#mirror.get(HOLDS, server.name)));
    if (typeof endsAt === "number" && isCause(cause))
      server.throttle({ type: "throttle", until: clock.now() + endsAt - clock.date(), cause });
  }
}
