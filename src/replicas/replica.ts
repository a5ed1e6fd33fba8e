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
import { BEAT_MS, members, signIn, signOut } from "./members.ts";
import { SharedSessions } from "./sessions.ts";

const DEGRADED = [
  "tokens, logins and pins can't be changed, and OAuth tokens can't be refreshed",
  "a new legacy session is known only to the replica that made it",
  "orders, Retry-After, cancellations and history don't pass between replicas",
];
const NEVER_LOADED = "this replica has never read the store: it is unready, and knows no named token, pin or session";

/** Makes a fleet one of several that share a Redis. Make it before the fleet has servers. */
export class Replica implements Peers {
  readonly id = freshId();
  readonly sessions: SharedSessions;
  readonly historyStores: HistoryStores;
  readonly #fleet: Fleet;
  readonly #mirror: ReplicatedCache;
  readonly #claims: Claims;
  readonly #startedAt: string;
  readonly #beat: DeadlineTimer;
  #state: ReplicaStatus["state"] = "serving";

  constructor(fleet: Fleet, mirror: ReplicatedCache) {
    this.#fleet = fleet;
    this.#mirror = mirror;
    this.sessions = new SharedSessions(mirror, this.id);
    this.#claims = new Claims(mirror, this.id);
    this.#startedAt = isoTime(mirror.clock);
    this.#beat = new DeadlineTimer(mirror.clock, () => this.#report());
    new CommandSync(fleet, mirror);
    this.historyStores = sharedHistory(mirror, this.id);
    mirror.connection.changes.add(() => this.#logLink());
    this.#logLink();
  }

  /** It knows the shared tokens, pins and sessions. */
  get isReady(): boolean {
    return this.#mirror.isLoaded;
  }

  claim(server: Server, clientId: string): string | undefined {
    return this.#claims.claim(server, clientId);
  }

  /** Shows the others that it is there, from now on. */
  announce(state: "serving" | "leaving"): void {
    this.#state = state;
    this.#report();
  }

  /** Close the fleet and its history first, so that its last incidents are saved. */
  async close(): Promise<void> {
    this.#beat.clear();
    await signOut(this.#mirror, this.id);
    this.#mirror.connection.close();
  }

  /** The write is also what finds out that Redis has stopped answering. */
  #report(): void {
    void signIn(this.#mirror, this.#status);
    this.sessions.tend();
    this.#claims.tend();
    this.#beat.scheduleBy(this.#mirror.clock.now() + BEAT_MS);
  }

  get #status(): ReplicaStatus {
    const servers = this.#fleet.servers.map(({ status: { name, state, pid, restarts, inFlight } }) => ({
      name,
      state,
      pid,
      restarts,
      inFlight,
    }));
    const times = { startedAt: this.#startedAt, seenAt: isoTime(this.#mirror.clock) };
    return { id: this.id, host: hostname(), pid: process.pid, state: this.#state, ...times, servers };
  }

  get replication(): Replication {
    const { connection: link, clock, isLoaded } = this.#mirror;
    const { address, problem, isUp } = link;
    const degraded = isUp ? [] : [...(isLoaded ? [] : [NEVER_LOADED]), ...DEGRADED];
    return {
      replica: this.id,
      replicas: members(this.#mirror).map((each) => (each.id === this.id ? this.#status : each)),
      store: { address, state: isUp ? "connected" : "down", since: isoTime(clock, link.since), problem, degraded },
    };
  }

  #logLink(): void {
    const { connection: link } = this.#mirror;
    const { logger } = this.#fleet.runtime;
    const hint = "upkeep keeps trying. `upkeep status` says what is degraded meanwhile.";
    if (link.isUp) logger.info(`Sharing state through Redis at ${link.address}, as replica ${this.id}`);
    else logger.warn(link.error.message, { hint });
  }
}
