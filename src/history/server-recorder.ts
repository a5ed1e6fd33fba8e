import { type Clock, isoTime } from "../base/clock.ts";
import type { Call } from "../supervisor/calls/call.ts";
import type { CallContext, CallObserver } from "../supervisor/server/log.ts";
import type { Server } from "../supervisor/server/server.ts";
import { Incidents } from "./incidents.ts";
import { CALLS_KEPT, RecentCalls, savedBy } from "./recent-calls.ts";
import type { RemovedServer } from "./removed-servers.ts";
import { segmentsAfter } from "./segments.ts";
import type { CallRecord, Cause, Incident, Segment, ServerOverview, ServerStatus, Totals } from "./shapes.ts";
import { Traffic, totalsOf } from "./traffic.ts";

const MEASURE_INTERVAL_MS = 5_000;
const MEASURE_THRIFT = 20;
/** A call is timed just before the server's health hears of it. */
const TIMING_SLACK_MS = 1_000;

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
  readonly faults: Map<Cause["kind"], number>;
  traffic: Traffic | undefined;
  readonly #clock: Clock;
  readonly #events: RecorderEvents;
  readonly #earlierCalls: readonly CallRecord[];
  #segments: Segment[];
  #recent: RecentCalls | undefined;
  #cause: Cause | undefined;
  #isFailing = false;
  /** Error answers since the last success that no incident has counted. */
  #uncountedErrors = 0;
  #hasNewCalls = false;
  #measureAt = 0;

  /** `earlier` is a removed server of the same name, whose history this one continues. */
  constructor(server: Server, clock: Clock, run: string, events: RecorderEvents, earlier?: RemovedServer) {
    this.server = server;
    this.faults = new Map(earlier?.faults);
    this.traffic = earlier?.traffic;
    this.#segments = earlier?.segments ?? [];
    this.#earlierCalls = earlier?.calls ?? [];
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
      earlier,
    );
    server.observeCalls(this);
    server.onStatus((status) => {
      events.status(this, status);
      this.#record(status);
    });
    this.#record(server.status);
  }

  get totals(): Totals {
    return totalsOf(this.traffic, this.incidents.count);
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
    return [...(this.#recent?.list() ?? []), ...this.#earlierCalls].slice(0, CALLS_KEPT);
  }

  /** Ends the open incident of a server that has been removed, and returns what is to be kept of it. */
  close(): RemovedServer {
    const { name, epoch, restarts, noise, transport, cause } = this.server.status;
    const stopped = { state: "stopped", since: isoTime(this.#clock), failures: 0, inFlight: 0, queued: 0 } as const;
    const status = {
      name,
      epoch,
      restarts,
      noise,
      transport,
      cause,
      ...stopped,
      instances: [],
      catalog: { problems: [] },
    };
    this.incidents.close();
    this.traffic ??= new Traffic();
    return {
      status,
      segments: segmentsAfter(this.#segments, status, this.#clock.date()),
      incidents: this.incidents.list(),
      incidentCount: this.incidents.count,
      calls: this.calls,
      faults: this.faults,
      traffic: this.traffic,
    };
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
    if (cause) this.#failed(this.#recent, cause);
    else if (call.outcome !== "cancelled") this.incidents.answered(call.startedAt, saved, call.outcome === "ok");
    if (call.outcome === "ok") this.#uncountedErrors = 0;
    else if (call.outcome === "error" && this.#isFailing) this.incidents.failed(this.#recent.latest);
    else if (call.outcome === "error") this.#uncountedErrors++;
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

  #failed({ latest }: RecentCalls, cause: Cause): void {
    // Calls fail before the status listeners run, so the fault may not have been recorded yet.
    if (cause !== this.#cause) this.#record(this.server.status);
    this.incidents.failed(latest, cause);
  }

  /** The errors that have shown a server to be failing belong to its incident, though they came before it. */
  #countErrorsSince(since: string): void {
    const errors = this.calls.filter(({ outcome }) => outcome === "error").slice(0, this.#uncountedErrors);
    this.#uncountedErrors = 0;
    for (const call of errors.reverse())
      if (Date.parse(call.at) >= Date.parse(since) - TIMING_SLACK_MS) this.incidents.failed(() => call);
  }

  #record(status: ServerStatus): void {
    const { cause, failing } = status;
    this.#segments = segmentsAfter(this.#segments, status, this.#clock.date());
    if (cause && cause !== this.#cause) {
      this.#cause = cause;
      this.faults.set(cause.kind, (this.faults.get(cause.kind) ?? 0) + 1);
    }
    this.incidents.update(status);
    this.#isFailing = failing !== undefined;
    if (failing && this.#uncountedErrors > 0) this.#countErrorsSince(failing.since);
  }
}
