import { hostname } from "node:os";
import type { ReplicaStatus, Replication } from "../admin/replicas.ts";
import { isoTime } from "../base/clock.ts";
import { DeadlineTimer } from "../base/deadline-timer.ts";
import type { Peers } from "../gateway/peers.ts";
import type { HistoryStores } from "../history/stores.ts";
import { freshId } from "../host/control/records.ts";
import type { ReplicatedCache } from "../store/redis/replicated-cache.ts";
import type { Fleet } from "../supervisor/fleet.ts";
import type { Server } from "../supervisor/server/server.ts";
import { Claims } from "./claims.ts";
import { CommandSync } from "./command-sync.ts";
import { sharedHistory } from "./history.ts";
import { deregister, HEARTBEAT_MS, members, register } from "./members.ts";
import { SharedSessions } from "./sessions.ts";
import { Turns } from "./turns.ts";

const DEGRADED = [
  "tokens, logins and pins can't be changed, and OAuth tokens can't be refreshed",
  "a new legacy session is known only to the replica that made it",
  "start and stop commands, Retry-After, cancellations and history don't pass between replicas",
  "replicas don't take turns to restart a server",
];
const NEVER_LOADED = "this replica has never read the store: it is unready, and knows no named token, pin or session";

/** Makes a fleet one of several that share a Redis. Make it before the fleet has servers. */
export class Replica implements Peers {
  readonly id = freshId();
  readonly sessions: SharedSessions;
  readonly historyStores: HistoryStores;
  readonly turns: Turns;
  readonly #fleet: Fleet;
  readonly #cache: ReplicatedCache;
  readonly #claims: Claims;
  readonly #startedAt: string;
  readonly #heartbeat: DeadlineTimer;
  #state: ReplicaStatus["state"] = "serving";

  constructor(fleet: Fleet, cache: ReplicatedCache) {
    this.#fleet = fleet;
    this.#cache = cache;
    this.sessions = new SharedSessions(cache, this.id);
    this.#claims = new Claims(cache, this.id);
    this.#startedAt = isoTime(cache.clock);
    this.#heartbeat = new DeadlineTimer(cache.clock, () => this.#report());
    this.turns = new Turns(fleet, cache, this.id, () => register(cache, this.#status));
    fleet.runtime.restartTurns = this.turns;
    new CommandSync(fleet, cache);
    this.historyStores = sharedHistory(cache, this.id);
    cache.connection.changes.add(() => this.#logConnection());
    this.#logConnection();
  }

  /** Whether the shared tokens, pins and sessions have been loaded. */
  get isReady(): boolean {
    return this.#cache.isLoaded;
  }

  claim(server: Server, clientId: string): string | undefined {
    return this.#claims.claim(server, clientId);
  }

  /** Publishes this replica's state, and keeps sending heartbeats from now on. */
  announce(state: "serving" | "leaving"): void {
    this.#state = state;
    this.#report();
  }

  /** Close the fleet and its history first, so that its last incidents are saved. */
  async close(): Promise<void> {
    this.#heartbeat.clear();
    await this.turns.close();
    await deregister(this.#cache, this.id);
    this.#cache.connection.close();
  }

  /** Sends a heartbeat. This write also detects that Redis has stopped answering. */
  #report(): void {
    void register(this.#cache, this.#status);
    this.sessions.maintain();
    this.#claims.maintain();
    this.#heartbeat.scheduleBy(this.#cache.clock.now() + HEARTBEAT_MS);
  }

  get #status(): ReplicaStatus {
    const servers = this.#fleet.servers.map((server) => {
      const { name, state, pid, restarts, inFlight, perCaller } = server.status;
      return {
        name,
        state,
        pid,
        restarts,
        inFlight,
        turn: this.turns.stateOf(server),
        entryDigest: this.turns.digestOf(server),
        downFor: perCaller?.downFor,
      };
    });
    const times = { startedAt: this.#startedAt, seenAt: isoTime(this.#cache.clock) };
    return { id: this.id, host: hostname(), pid: process.pid, state: this.#state, ...times, takesTurns: true, servers };
  }

  get replication(): Replication {
    const { connection, clock, isLoaded } = this.#cache;
    const { address, problem, isUp } = connection;
    const degraded = isUp ? this.#evictionRisk : [...(isLoaded ? [] : [NEVER_LOADED]), ...DEGRADED];
    return {
      replica: this.id,
      replicas: members(this.#cache).map((each) => (each.id === this.id ? this.#status : each)),
      store: {
        address,
        state: isUp ? "connected" : "down",
        since: isoTime(clock, connection.since),
        problem,
        degraded,
      },
    };
  }

  #logConnection(): void {
    const { connection } = this.#cache;
    const { logger } = this.#fleet.runtime;
    const hint = "upkeep keeps trying. `upkeep status` says what is degraded meanwhile.";
    if (connection.isUp) logger.info(`Sharing state through Redis at ${connection.address}, as replica ${this.id}`);
    else logger.warn(connection.error.message, { hint });
    for (const risk of this.#evictionRisk) logger.warn(risk, { hint: "Set maxmemory-policy to noeviction." });
  }

  get #evictionRisk(): string[] {
    const { isUp, evictionPolicy } = this.#cache.connection;
    return isUp && evictionPolicy
      ? [`Redis may evict tokens, pins and sessions (maxmemory-policy is ${evictionPolicy})`]
      : [];
  }
}
