// GET /api/events. See `Events` for what it sends.
import type { ServerResponse } from "node:http";
import { isDeepStrictEqual } from "node:util";
import type { Clock } from "../base/clock.ts";
import { DeadlineTimer } from "../base/deadline-timer.ts";
import type { Listeners } from "../base/listeners.ts";
import type { History } from "../history/history.ts";
import { overviewOfRemoved } from "../history/removed-servers.ts";
import type { Events, Incident, ServerActivity, ServerStatus, Totals } from "../history/shapes.ts";
import type { Details, DetailsReader } from "./details.ts";
import { LogTail } from "./log-tail.ts";
import { HEARTBEAT_MS, snapshotOf } from "./snapshot.ts";

const ACTIVITY_MS = 1_000;
/** Events that can come once per call or per log line are batched for this long. */
const BATCH_MS = 100;
/** How many bytes a reader may leave unread, in addition to the snapshot. */
const MAX_UNREAD = 4 * 2 ** 20;

export type StreamEvents = Events & { details: Details };

export interface StreamOptions {
  /** The server whose log lines the stream also carries. */
  readonly logs: string | undefined;
  readonly details: DetailsReader | undefined;
  readonly shutdown: Listeners;
}

/** One reader's stream. It lives until either side ends it, and then leaves no timer or listener. */
export class EventStream {
  readonly #history: History;
  readonly #clock: Clock;
  readonly #response: ServerResponse;
  readonly #tail: LogTail | undefined;
  readonly #details: DetailsReader | undefined;
  readonly #timers: Record<"batch" | "activity" | "heartbeat", DeadlineTimer>;
  readonly #unfollow: (() => void)[];
  /** What the reader was last sent for each server. */
  readonly #states = new Map<string, ServerStatus["state"]>();
  readonly #loads = new Map<string, string>();
  #totals: Totals | undefined;
  /** What waits for the next batch. */
  readonly #statuses = new Map<string, ServerStatus>();
  readonly #incidents = new Map<string, Incident>();
  #maxUnread = Infinity;
  #stopped = false;

  constructor(history: History, response: ServerResponse, { logs, details, shutdown }: StreamOptions) {
    const { clock } = history.fleet.runtime;
    this.#history = history;
    this.#clock = clock;
    this.#response = response;
    this.#tail = logs === undefined ? undefined : new LogTail(logs, clock, () => this.#scheduleBatch());
    this.#details = details;
    this.#timers = {
      batch: new DeadlineTimer(clock, () => this.#sendBatch()),
      activity: new DeadlineTimer(clock, () => this.#sendActivity()),
      heartbeat: new DeadlineTimer(clock, () => this.#sendHeartbeat()),
    };
    this.#unfollow = [
      history.statuses.add((status) => this.#statusChanged(status)),
      history.removals.add((name) => this.#removed(name)),
      history.incidents.add((incident) => {
        this.#incidents.set(incident.id, incident);
        this.#scheduleBatch();
      }),
      history.configProblems.add((problem) => this.#send("config", { problem })),
      shutdown.add(() => this.#end()),
    ];
    response.on("close", () => this.#stop());
  }

  open(): void {
    const snapshot = snapshotOf(this.#history);
    for (const { status, totals } of snapshot.servers) {
      this.#states.set(status.name, status.state);
      this.#loads.set(status.name, loadOf(status, totals));
    }
    this.#totals = snapshot.totals;
    this.#response.writeHead(200, {
      "content-type": "text/event-stream",
      "cache-control": "no-store",
      "x-accel-buffering": "no",
    });
    this.#send("snapshot", snapshot);
    this.#sendDetails();
    this.#followLogs();
    this.#maxUnread = this.#response.writableLength + MAX_UNREAD;
    this.#after("activity", ACTIVITY_MS);
    this.#after("heartbeat", HEARTBEAT_MS);
  }

  /** Every change of state is sent at once. Other changes, such as a new cause for each failed call, are batched. */
  #statusChanged(status: ServerStatus): void {
    const { name, state } = status;
    if (state === this.#states.get(name)) {
      this.#statuses.set(name, status);
      this.#scheduleBatch();
      return;
    }
    this.#states.set(name, state);
    this.#statuses.delete(name);
    this.#send("status", status);
    this.#followLogs();
  }

  #removed(name: string): void {
    this.#sendBatch();
    this.#states.delete(name);
    this.#loads.delete(name);
    const removed = this.#history.removed.get(name);
    this.#send("removed", { name, overview: removed && overviewOfRemoved(removed, this.#clock.date()) });
    this.#followLogs();
  }

  #followLogs(): void {
    const kept = this.#stopped ? undefined : this.#tail?.follow(this.#history.fleet.get(this.#tail.name));
    if (kept) this.#send("logs", kept);
  }

  #sendBatch(): void {
    const logs = this.#tail?.take();
    for (const status of this.#statuses.values()) this.#send("status", status);
    for (const incident of this.#incidents.values()) this.#send("incident", incident);
    if (logs) this.#send("logs", logs);
    this.#statuses.clear();
    this.#incidents.clear();
  }

  /** Polls instead of subscribing, so that an open stream adds no cost to a call. */
  #sendActivity(): void {
    const date = this.#clock.date();
    const servers: ServerActivity[] = [];
    for (const { server, totals, traffic } of this.#history.recorders) {
      const { name, pools } = server;
      const inFlight = pools.flatMap(({ instances }) => instances).reduce((sum, each) => sum + each.inFlight, 0);
      const queued = pools.reduce((sum, pool) => sum + pool.queued, 0);
      const load = loadOf({ inFlight, queued }, totals);
      if (load === this.#loads.get(name)) continue;
      this.#loads.set(name, load);
      servers.push({ name, inFlight, queued, totals, buckets: traffic?.buckets(date, 2) ?? [] });
    }
    const { totals } = this.#history;
    if (servers.length > 0 || !isDeepStrictEqual(totals, this.#totals))
      this.#send("activity", { now: new Date(date).toISOString(), servers, totals });
    this.#totals = totals;
    this.#sendDetails();
    this.#after("activity", ACTIVITY_MS);
  }

  #sendDetails(): void {
    const details = this.#details?.take();
    if (details) this.#send("details", details);
  }

  #sendHeartbeat(): void {
    this.#send("heartbeat", { now: new Date(this.#clock.date()).toISOString() });
    this.#after("heartbeat", HEARTBEAT_MS);
  }

  #scheduleBatch(): void {
    this.#after("batch", BATCH_MS);
  }

  #after(timer: "batch" | "activity" | "heartbeat", delayMs: number): void {
    if (!this.#stopped) this.#timers[timer].scheduleBy(this.#clock.now() + delayMs);
  }

  /** A reader that missed an event would show stale state as true, so one that falls behind is cut off instead. */
  #send<Name extends keyof StreamEvents>(name: Name, data: StreamEvents[Name]): void {
    if (this.#stopped) return;
    if (this.#response.writableLength <= this.#maxUnread) {
      this.#response.write(`event: ${name}\ndata: ${JSON.stringify(data)}\n\n`);
      return;
    }
    this.#stop();
    this.#response.destroy();
  }

  #end(): void {
    this.#sendBatch();
    this.#sendActivity();
    this.#send("end", { reason: "shutdown" });
    this.#stop();
    this.#response.end();
  }

  #stop(): void {
    this.#stopped = true;
    this.#tail?.follow(undefined);
    for (const unfollow of this.#unfollow) unfollow();
    for (const timer of Object.values(this.#timers)) timer.clear();
  }
}

const loadOf = (now: Pick<ServerActivity, "inFlight" | "queued">, totals: Totals) =>
  `${now.inFlight} ${now.queued} ${totals.calls} ${totals.incidents}`;
