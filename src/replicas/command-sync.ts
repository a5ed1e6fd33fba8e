import { isCause } from "../host/history/files.ts";
import type { Throttle } from "../lifecycle/state.ts";
import { asObject } from "../protocol/json.ts";
import { parseOrNothing } from "../store/redis/record.ts";
import type { ReplicatedCache } from "../store/redis/replicated-cache.ts";
import type { Fleet } from "../supervisor/fleet.ts";
import type { Server, ServerCommand } from "../supervisor/server/server.ts";

const [ORDERS, HOLDS] = ["orders", "holds"];

/** Shares each server's last start, stop or restart command, and its Retry-After, with the other replicas. */
export class CommandSync {
  readonly #fleet: Fleet;
  readonly #cache: ReplicatedCache;
  /** Set while a record is being published or applied, so that neither causes the other. */
  #isBusy = false;

  /** The fleet must have no servers yet, since only those that are added later are followed. */
  constructor(fleet: Fleet, cache: ReplicatedCache) {
    this.#fleet = fleet;
    this.#cache = cache;
    fleet.serverAdded.add((server) => {
      server.commands.add((order) => this.#withoutEcho(() => this.#publishCommand(server, order)));
      server.throttles.add((throttle) => this.#withoutEcho(() => this.#publishThrottle(server, throttle)));
      this.#withoutEcho(() => this.#applyCommand(server, false));
      this.#withoutEcho(() => this.#applyThrottle(server));
    });
    cache.changes.add((space, name) => {
      const server = fleet.get(name);
      // A command that a replica finds when it first reaches Redis is an old one.
      if (server && space === ORDERS) this.#withoutEcho(() => this.#applyCommand(server, cache.isLoaded));
      if (server && space === HOLDS) this.#withoutEcho(() => this.#applyThrottle(server));
    });
  }

  #withoutEcho(work: () => void): void {
    if (this.#isBusy || this.#fleet.isClosed) return;
    this.#isBusy = true;
    try {
      work();
    } finally {
      this.#isBusy = false;
    }
  }

  #publishCommand({ name, settings: { enabled } }: Server, order: ServerCommand): void {
    if (order !== "stop" && this.#cache.get(HOLDS, name)) void this.#cache.remove(HOLDS, name);
    void this.#cache.put(ORDERS, name, JSON.stringify({ order, enabled }));
  }

  /** An old command says only whether the server should run, and yields to a later change of `enabled` in the config. */
  #applyCommand(server: Server, isNew: boolean): void {
    const { order, enabled } = asObject(parseOrNothing(this.#cache.get(ORDERS, server.name)));
    if (order !== "start" && order !== "stop" && order !== "restart") return;
    const changesAnything = (order === "stop") !== server.isStopped;
    if (isNew || (changesAnything && enabled === server.settings.enabled)) void server[order]();
  }

  #publishThrottle({ name }: Server, { until, cause }: Throttle): void {
    const { clock } = this.#cache;
    const leftMs = until - clock.now();
    void this.#cache.put(HOLDS, name, JSON.stringify({ endsAt: clock.date() + leftMs, cause }), leftMs);
  }

  #applyThrottle(server: Server): void {
    const { clock } = this.#cache;
    const { endsAt, cause } = asObject(parseOrNothing(this.#cache.get(HOLDS, server.name)));
    if (typeof endsAt === "number" && isCause(cause))
      server.throttle({ type: "throttle", until: clock.now() + endsAt - clock.date(), cause });
  }
}
