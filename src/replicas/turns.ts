// Replicas restart a server one at a time. The turn is a lock in Redis, whose lease ends with a holder that dies or hangs.

import { createHmac } from "node:crypto";
import type { ReplicaStatus, TurnState } from "../admin/replicas.ts";
import { coalesced } from "../base/coalesce.ts";
import { Listeners } from "../base/listeners.ts";
import { oneLine } from "../base/text.ts";
import {
  blockingReplica,
  hasComeBack,
  hasFailedTurn,
  hasRecovered,
  type ReplicaReport,
  replicaWithFix,
  settleTimeout,
} from "../lifecycle/pool.ts";
import { isDownState, type StateName } from "../lifecycle/state.ts";
import { withRedisLock } from "../store/redis/lock.ts";
import type { ReplicatedCache } from "../store/redis/replicated-cache.ts";
import type { Fleet } from "../supervisor/fleet.ts";
import type { RestartTurns } from "../supervisor/runtime.ts";
import type { Server } from "../supervisor/server/server.ts";
import { HEARTBEAT_MS, livePeers } from "./members.ts";

/** By then every replica has reported what an order or a change has done to it. */
const REPORTED_MS = HEARTBEAT_MS + 1_000;
const FORCE_HINT =
  "It goes on once that is ready, and this replica has any fix to its entry. To restart everywhere at once, use `upkeep stop`, then `start`.";

type Report = ReplicaReport & Pick<ReplicaStatus, "id" | "host">;

/** All the pools of a server that are to restart share one turn. */
interface Turn {
  readonly server: Server;
  askedAt: number;
  /** Aborted when no pool needs the turn any more. */
  readonly over: AbortController;
  pools: number;
  isGranted: boolean;
  /** Why it is not granted, once that is because the server has failed on another replica. */
  heldBecause?: string;
  /** The digest of the entry that this restart would run, and the replicas where that has been seen to fail. */
  entry: { readonly digest: string; readonly failedOn: Set<string> };
}

export class Turns implements RestartTurns {
  readonly #fleet: Fleet;
  readonly #cache: ReplicatedCache;
  readonly #id: string;
  readonly #report: () => Promise<void>;
  readonly #changes = new Listeners();
  readonly #turns = new Map<string, Turn>();
  readonly #running = new Set<Promise<void>>();
  /** The servers that have not been ready since their turn here, each with the digest of the entry that failed. */
  readonly #failed = new WeakMap<Server, string>();

  /** `report` publishes this replica's status. */
  constructor(fleet: Fleet, cache: ReplicatedCache, id: string, report: () => Promise<void>) {
    this.#fleet = fleet;
    this.#cache = cache;
    this.#id = id;
    this.#report = coalesced(report);
    fleet.serverAdded.add((server) =>
      server.onStatus(({ state }) => this.#forgetFailure(server, state) && void this.#report()),
    );
    cache.changes.add(() => this.#changes.emit());
  }

  stateOf(server: Server): TurnState | undefined {
    // A reload of an idle server changes no status.
    if (this.#failed.has(server) && !this.#forgetFailure(server, server.status.state)) return "failed";
    const turn = this.#turns.get(server.name);
    return turn && (turn.isGranted ? "restarting" : "waiting");
  }

  /** An entry may hold a password, so the digest is keyed with the secrets that the replicas share. */
  digestOf({ spec: { definition = "" } }: Server): string {
    const key = String(this.#fleet.runtime.secrets);
    return createHmac("sha256", key).update(definition).digest("base64url").slice(0, 16);
  }

  async run(name: string, signal: AbortSignal, restart: () => Promise<void>): Promise<void> {
    const server = this.#fleet.get(name);
    if (!server || (!this.#turns.has(name) && this.#peers.length === 0)) return restart();
    const turn = this.#turns.get(name) ?? this.#ask(server);
    turn.pools++;
    // A newer order or change may be the fix for what held up the earlier one.
    turn.askedAt = this.#cache.clock.now();
    turn.heldBecause = undefined;
    const digest = this.digestOf(server);
    if (digest !== turn.entry.digest) turn.entry = { digest, failedOn: new Set() };
    await this.#until(() => turn.isGranted, signal);
    try {
      if (!signal.aborted) await restart();
    } finally {
      if (--turn.pools === 0) {
        this.#turns.delete(name);
        turn.over.abort();
      }
    }
  }

  /** Waits for a restart, unless another replica holds it up. It then resolves to the reason, and the restart waits on. */
  async unlessHeld<T>(name: string, restart: Promise<T>): Promise<T | string> {
    const ended = new AbortController();
    const heldBecause = () => this.#turns.get(name)?.heldBecause;
    const held = this.#until(() => heldBecause() !== undefined, ended.signal);
    const reason = held.then(() => `${heldBecause()}. ${FORCE_HINT}`);
    return Promise.race([restart, reason]).finally(() => ended.abort());
  }

  /** Close the fleet first, which ends its restarts. It resolves once their locks are released. */
  async close(): Promise<void> {
    await Promise.all(this.#running);
  }

  get #peers(): ReplicaStatus[] {
    return livePeers(this.#cache, this.#id);
  }

  /** Returns whether the server has just recovered from a failed turn. */
  #forgetFailure(server: Server, state: StateName): boolean {
    const digest = this.#failed.get(server);
    if (digest === undefined || !hasRecovered(state, digest !== this.digestOf(server))) return false;
    return this.#failed.delete(server);
  }

  #ask(server: Server): Turn {
    const turn = {
      server,
      askedAt: this.#cache.clock.now(),
      over: new AbortController(),
      pools: 0,
      isGranted: false,
      entry: { digest: this.digestOf(server), failedOn: new Set<string>() },
    };
    this.#turns.set(server.name, turn);
    const running: Promise<void> = this.#take(turn).then(() => void this.#running.delete(running));
    this.#running.add(running);
    void this.#report();
    return turn;
  }

  async #take(turn: Turn): Promise<void> {
    const { over } = turn;
    while (!over.signal.aborted) {
      const unreportedMs = turn.askedAt + REPORTED_MS - this.#cache.clock.now();
      // While Redis is down, the others' reports are old. They go on holding a restart, but hold up no new one.
      const blocker = this.#cache.connection.isUp || turn.heldBecause ? this.#blockerOf(turn) : undefined;
      // An earlier release takes no turns and restarts at once, which only its next heartbeat shows.
      if (unreportedMs > 0 && this.#peers.some(({ takesTurns }) => !takesTurns))
        await this.#until(() => false, over.signal, unreportedMs);
      else if (blocker) await this.#waitFor(blocker, turn);
      else await this.#lockAndHold(turn);
    }
  }

  #blockerOf({ server, entry: { failedOn } }: Turn): Report | undefined {
    const { name } = server;
    const reports = this.#peers.flatMap(({ id, host, servers }) =>
      servers.flatMap((each) => (each.name === name ? { ...each, id, host, hasFailed: each.turn === "failed" } : [])),
    );
    const own = this.digestOf(server);
    for (const { id, hasFailed, entryDigest } of reports) if (hasFailed && entryDigest === own) failedOn.add(id);
    const failed = reports.filter(({ id }) => failedOn.has(id));
    return blockingReplica(reports, server.servedCallers) ?? replicaWithFix(failed, own);
  }

  async #waitFor(blocker: Report, turn: Turn): Promise<void> {
    const { server, askedAt, over } = turn;
    const awaitsCall = blocker.hasFailed && blocker.state === "idle";
    const isDown = isDownState(blocker.state) || awaitsCall;
    const isHeld = isDown || (hasComeBack(blocker.state) && turn.entry.failedOn.has(blocker.id));
    if (!turn.heldBecause && isHeld && this.#cache.clock.now() - askedAt >= REPORTED_MS) {
      const failure = awaitsCall ? "the server has had no working call since it failed" : "the server is down";
      const what = isDown ? failure : "its entry has had to be fixed";
      turn.heldBecause = oneLine(`The restart waits, since ${what} on replica ${blocker.id} on ${blocker.host}`);
      this.#fleet.runtime.logger.warn(turn.heldBecause, { server: server.name, hint: FORCE_HINT });
      this.#changes.emit();
    }
    // A replica that dies changes no record, so the wait ends in time to notice its silence.
    await this.#until(() => this.#blockerOf(turn)?.state !== blocker.state, over.signal, HEARTBEAT_MS);
  }

  async #lockAndHold(turn: Turn): Promise<void> {
    const { server, over } = turn;
    const { settings, name } = server;
    const giveUp = new AbortController();
    const limitMs = settleTimeout(settings) * settings.instances * (this.#peers.length + 1);
    const timer = this.#cache.clock.after(limitMs, () => giveUp.abort(new Error("Its turn has not come")));
    turn.heldBecause = undefined;
    try {
      // The last holder reported before it let go, so its outcome is known here.
      const holdIfSafe = async () => (this.#blockerOf(turn) ? undefined : this.#hold(turn));
      await withRedisLock(this.#cache, `restart:${name}`, AbortSignal.any([over.signal, giveUp.signal]), holdIfSafe);
    } catch (error) {
      if (over.signal.aborted) return;
      const why = error instanceof Error ? error.message : String(error);
      this.#fleet.runtime.logger.warn(`Restarting without waiting for the other replicas: ${why}`, { server: name });
      await this.#hold(turn);
    } finally {
      timer.cancel();
    }
  }

  async #hold(turn: Turn): Promise<void> {
    const { server, over } = turn;
    const { status: before, servedCallers } = server;
    turn.isGranted = true;
    void this.#report();
    this.#changes.emit();
    await this.#until(() => false, over.signal);
    if (hasFailedTurn(before, server.status, servedCallers)) this.#failed.set(server, this.digestOf(server));
    await this.#report();
  }

  /** Resolves once the condition holds, the signal is aborted, or the limit is reached. */
  async #until(condition: () => boolean, signal: AbortSignal, limitMs = Infinity): Promise<void> {
    const wake = () => this.#changes.emit();
    signal.addEventListener("abort", wake);
    await this.#changes.until(() => signal.aborted || condition(), this.#cache.clock, limitMs);
    signal.removeEventListener("abort", wake);
  }
}
