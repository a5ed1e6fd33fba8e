import type { Clock } from "../base/clock.ts";
import type { Call } from "../supervisor/calls/call.ts";
import type { CallContext, CallObserver } from "../supervisor/server/log.ts";
import type { Server } from "../supervisor/server/server.ts";
import { Incidents } from "./incidents.ts";
import { RecentCalls, savedBy } from "./recent-calls.ts";
import { segmentsAfter } from "./segments.ts";
import type { CallRecord, Cause, Incident, Segment, ServerOverview, ServerStatus, Totals } from "./shapes.ts";
import { Traffic } from "./traffic.ts";

const MEASURE_INTERVAL_MS = 5_000;
const MEASURE_THRIFT = 20;

export interface RecorderEvents {
  status(recorder: ServerHistoryRecorder, status: ServerStatus): void;
  incident(server: Server, incident: Incident): void;
  /** Called only for the first call after `takeCalls`. */
  called(recorder: ServerHistoryRecorder): void;
}

/** Records one server's history in this process. A server that is never called allocates nothing for calls. */
export class ServerHistoryRecorder implements CallObserver {
  readonly server: Server;
  readonly incidents: Incidents;
  /** How many faults of each kind there have been. */
  readonly faults = new Map<Cause["kind"], number>();
  traffic: Traffic | undefined;
  readonly #clock: Clock;
  readonly #events: RecorderEvents;
  #segments: Segment[] = [];
  #recent: RecentCalls | undefined;
  #cause: Cause | undefined;
  #hasNewCalls = false;
  #measureAt = 0;

  constructor(server: Server, clock: Clock, run: string, events: RecorderEvents) {
    this.server = server;
    this.#clock = clock;
    this.#events = events;
    this.incidents = new Incidents(
      {
        clock,
        run,
        server: server.name,
        stableAfter: () => server.settings.stableAfter,
        heardSince: (time) =>
          server.pools.some(({ instances }) => instances.some(({ ready }) => ready && ready.rpc.lastHeardAt >= time)),
        memoryBytes: (cause) =>
          server.pools
            .flatMap(({ instances }) => instances)
            .find(({ state, monitor }) => state.cause === cause && monitor?.epoch === cause.epoch)?.monitor
            ?.memoryBytes,
        changed: (incident) => events.incident(server, incident),
      },
      server.status,
    );
    server.observeCalls(this);
    server.onStatus((status) => {
      events.status(this, status);
      this.#record(status);
    });
    this.#record(server.status);
  }

  get totals(): Totals {
    const { traffic } = this;
    return {
      calls: traffic?.calls ?? 0,
      errors: traffic ? traffic.outcomes.error + traffic.outcomes.failed : 0,
      saved: traffic ? traffic.saved.waiting + traffic.saved.replay : 0,
      incidents: this.incidents.count,
    };
  }

  get overview(): ServerOverview {
    return {
      status: this.server.status,
      segments: this.#segments,
      buckets: this.traffic?.buckets(this.#clock.date()) ?? [],
      totals: this.totals,
      incident: this.incidents.latest,
    };
  }

  /** Newest first. */
  get calls(): CallRecord[] {
    return this.#recent?.list() ?? [];
  }

  /** Returns the calls to be saved. The next call then emits `called` again. */
  takeCalls(): CallRecord[] {
    this.#hasNewCalls = false;
    return this.calls;
  }

  /** Runs for every call, so it must stay cheap. */
  settled(call: Call, context: CallContext, now: number, cause: Cause | undefined): void {
    const date = this.#clock.date();
    const durationMs = now - call.startedAt;
    const saved = savedBy(call);
    this.traffic ??= new Traffic();
    this.traffic.add(date, durationMs, call.outcome);
    if (saved) this.traffic.saved[saved]++;
    this.#recent ??= new RecentCalls();
    this.#recent.add(call, context, date, durationMs, cause);
    if (cause) this.#failed(cause);
    else if (call.outcome !== "cancelled") this.incidents.answered(call.startedAt, saved, call.outcome === "ok");
    if (now >= this.#measureAt) this.#measure(now);
    if (this.#hasNewCalls) return;
    this.#hasNewCalls = true;
    this.#events.called(this);
  }

  /** A dead process can't be measured, so its incident needs an earlier reading. Memory grows with use, if at all. */
  #measure(now: number): void {
    this.#measureAt = now + MEASURE_INTERVAL_MS;
    void this.server.measure(MEASURE_THRIFT);
  }

  #failed(cause: Cause): void {
    // Calls fail before the status listeners run, so the fault may not have been recorded yet.
    if (cause !== this.#cause) this.#record(this.server.status);
    this.incidents.failed(cause);
  }

  #record(status: ServerStatus): void {
    const { cause } = status;
    this.#segments = segmentsAfter(this.#segments, status, this.#clock.date());
    if (cause && cause !== this.#cause) {
      this.#cause = cause;
      this.faults.set(cause.kind, (this.faults.get(cause.kind) ?? 0) + 1);
    }
    this.incidents.update(status);
  }
}
