import { isoTime } from "../../base/clock.ts";
import { DeadlineTimer } from "../../base/deadline-timer.ts";
import { changesStatus, retryAt, silentSince } from "../../lifecycle/admission.ts";
import { failuresAt } from "../../lifecycle/backoff.ts";
import type { Fault, Phase } from "../../lifecycle/cause.ts";
import { dueAt, learnedThrottle, step } from "../../lifecycle/machine.ts";
import { needsNoSession } from "../../lifecycle/old-sessions.ts";
import { isSettled } from "../../lifecycle/pool.ts";
import { MAX_RETIRED } from "../../lifecycle/silence.ts";
import {
  type Command,
  type ConnectionEvent,
  type Effect,
  hasFailedRestart,
  initialState,
  type Rules,
  type State,
  successorOf,
  type Throttle,
} from "../../lifecycle/state.ts";
import { Connection } from "../connection/connection.ts";
import { OldSessions } from "../connection/old-sessions.ts";
import type { InstanceStatus } from "../status.ts";
import { toCause } from "./causes.ts";
import type { PoolContext } from "./context.ts";
import { Predecessors } from "./predecessors.ts";
import { ProcessMonitor } from "./process-monitor.ts";
import { RestartNotices } from "./restart-notices.ts";
import { REQUESTED, stopReasonIn } from "./stop-reasons.ts";

export interface InstanceEvents {
  /** The state has changed, and is stored. `visibly` is true if the status has changed too. */
  changed(visibly: boolean): void;
  /** There may be room for another call. */
  freed(): void;
  /** The server has answered with Retry-After. This is reported before any other callback runs. */
  throttled(throttle: Throttle): void;
}

/** Runs one lifecycle machine: feeds it events, and carries out its effects. */
export class Instance {
  readonly index: number;
  state: State;
  /** It is given no new calls for now, during a rolling or overlapping restart. */
  standsBy = false;
  /** Measures the latest process that has been ready. */
  monitor: ProcessMonitor | undefined;
  readonly oldSessions: OldSessions;
  readonly restartNotices: RestartNotices;
  readonly #context: PoolContext;
  readonly #events: InstanceEvents;
  readonly #timer: DeadlineTimer;
  /** The current connection, and earlier ones whose HTTP responses are still open or whose process is retired. */
  readonly #connections = new Set<Connection>();
  /** The last connection to be started. While effects are pending, the machine's epoch may be ahead of it. */
  #latest: Connection | undefined;
  #successor: Connection | undefined;
  readonly #predecessors: Predecessors;
  #stopReason = REQUESTED;
  #ending: Connection["ending"];
  /** How many closings are under way. */
  #closing = 0;
  #since: string;
  /** These times are converted to ISO 8601 once, so that every status shows the same value. */
  #retryAt: string | undefined;
  #silentSince: string | undefined;

  constructor(index: number, context: PoolContext, events: InstanceEvents) {
    this.index = index;
    this.state = initialState(context.settings.enabled);
    this.#context = context;
    this.#events = events;
    this.restartNotices = new RestartNotices(context);
    this.oldSessions = new OldSessions(context.clock, ({ id }) =>
      [...this.#connections].some(
        ({ rpc, pendingCalls }) => rpc.transport?.session?.id === id && pendingCalls.size > 0,
      ),
    );
    this.#predecessors = new Predecessors(
      context,
      (connection) => this.#closeConnections([connection], true),
      () => context.effectQueue.add(() => events.changed(false)),
    );
    this.#timer = new DeadlineTimer(context.clock, () => this.handle({ type: "due", epoch: this.state.epoch }));
    this.#since = isoTime(context.clock);
  }

  /** The connection that takes calls. */
  get ready(): Connection | undefined {
    return this.state.stage.name === "ready" ? this.#current : undefined;
  }

  /** The connection that is starting, alone or beside the ready one. */
  get attempt(): Connection | undefined {
    if (successorOf(this.state) !== undefined) return this.#successor;
    return this.state.stage.name === "starting" ? this.#current : undefined;
  }

  /** Whether it is ready, but was started under an earlier version of its entry. */
  get isOutdated(): boolean {
    const { ready } = this;
    return ready !== undefined && ready.launchVersion !== this.#context.launchVersion;
  }

  get isSettled(): boolean {
    return isSettled(this.state, this.#context.clock.now()) && this.#predecessors.areGone;
  }

  get phase(): Phase {
    return this.#current?.phase ?? "spawn";
  }

  /** The fault behind the retained cause, where that cause ended a connection. */
  get fault(): Fault | undefined {
    return this.#ending?.cause === this.state.cause ? this.#ending?.fault : undefined;
  }

  /** The managed install that serves, or that ran last. A successor's counts only once it has taken over. */
  get package(): Connection["package"] {
    return this.#latest?.package;
  }

  get inFlight(): number {
    let count = 0;
    for (const connection of this.#connections) count += connection.pendingCalls.size;
    return count;
  }

  get retryAt(): string | undefined {
    return retryAt(this.state, this.#context.clock.now()) === undefined ? undefined : this.#retryAt;
  }

  get status(): InstanceStatus {
    const { state, retryAt: next } = this;
    const { name } = state.stage;
    const transport =
      name === "starting" || name === "ready" || name === "stopping" ? this.#current?.rpc.transport : undefined;
    const protocolVersion = this.ready?.identity?.protocolVersion;
    const failures = failuresAt(state, this.ready?.silence.aliveUntil ?? -Infinity, this.#context.settings);
    const status: InstanceStatus = {
      state: name,
      since: this.#since,
      epoch: state.epoch,
      failures,
      inFlight: this.inFlight,
    };
    if (protocolVersion) status.protocolVersion = protocolVersion;
    if (transport?.pid !== undefined) status.pid = transport.pid;
    if (next) status.retryAt = next;
    if (this.#silentSince) status.silentSince = this.#silentSince;
    const monitor = this.ready && this.monitor?.epoch === state.epoch ? this.monitor : undefined;
    if (monitor?.memoryBytes) status.memoryBytes = monitor.memoryBytes;
    if (this.isOutdated || monitor?.hasNewerScript) status.stale = true;
    if (hasFailedRestart(state)) status.restartFailed = true;
    return status;
  }

  mayBeWriting(): boolean {
    return this.#retired.length > 0 || (this.ready?.silence.checkForWrite() ?? false);
  }

  handle(event: Command | Throttle | ConnectionEvent): void {
    const { clock, log, effectQueue } = this.#context;
    const now = clock.now();
    const before = this.state;
    if (event.type === "call-arrived" && this.#context.refuseStart?.()) return;
    const { state, effects } = step(before, { ...event, now }, this.#rules);
    if (event.type === "restart") this.oldSessions.preferNew();
    if (state === before) return;
    if (state.closed) this.oldSessions.close();
    this.#stopReason = stopReasonIn(event) ?? this.#stopReason;
    this.#store(state, now);
    effectQueue.atomically(() => {
      effectQueue.add(() => log.addStep(before, state));
      for (const effect of effects) effectQueue.add(() => this.#perform(effect, state));
      if (needsNoSession(state.stage) && (!needsNoSession(before.stage) || state.closed !== before.closed))
        effectQueue.add(() => this.oldSessions.deleteAll());
      effectQueue.add(() => this.#monitorProcess());
      effectQueue.add(() => this.#events.changed(changesStatus(before, state, now)));
      const throttle = event.type === "throttle" ? undefined : learnedThrottle(before, state, now);
      if (throttle) this.#events.throttled(throttle);
    });
  }

  /** Only a process overlaps with its successor. A URL's server may have room for just one session. */
  get #rules(): Rules {
    const { settings, config } = this.#context;
    const overlap = settings.overlap && this.ready?.rpc.transport?.name === "stdio";
    const hasCallback = config.launch.kind === "url" && config.launch.headersCallback !== undefined;
    return { ...settings, overlap, rereadsSecrets: config.readAgain !== undefined || hasCallback };
  }

  get #current(): Connection | undefined {
    return this.#latest?.number === this.state.epoch ? this.#latest : undefined;
  }

  get #retired(): Connection[] {
    return [...this.#connections].filter(({ isRetired }) => isRetired);
  }

  #store(state: State, now: number): void {
    const { clock } = this.#context;
    const before = this.state;
    this.state = state;
    if (state.stage.name !== before.stage.name) this.#since = isoTime(clock, now);
    const next = retryAt(state, now);
    if (next !== undefined && next !== retryAt(before, now)) this.#retryAt = isoTime(clock, next);
    const since = silentSince(state);
    if (since !== silentSince(before)) this.#silentSince = since === undefined ? undefined : isoTime(clock, since);
    this.#timer.clear();
    this.#timer.scheduleBy(dueAt(state));
    if (state.stage.name !== "ready" || state.epoch !== before.epoch) this.monitor?.stop();
  }

  #monitorProcess(): void {
    const { ready } = this;
    const process = ready?.rpc.transport?.process;
    if (!ready || !process || this.monitor?.epoch === ready.number) return;
    this.monitor = new ProcessMonitor(ready.number, process, this.#context, (event) => this.handle(event));
    if (process.isCheap) void this.monitor.measure(0);
  }

  #perform(effect: Effect, state: State): void {
    const { epoch, failures, stage } = state;
    const latest = this.#latest;
    switch (effect) {
      case "connect":
        this.#latest = this.#createConnection(epoch);
        this.#latest.start(failures > 1);
        return;
      case "connect-successor":
        this.#successor = this.#createConnection(successorOf(state) ?? epoch);
        this.#successor.start(false);
        return;
      case "discard-successor":
        void this.#closeConnections(this.#successor ? [this.#successor] : [], false);
        this.#successor = undefined;
        if (latest?.identity) this.#context.catalog.identify(latest.identity);
        return;
      case "promote-successor":
        this.#noteStop(latest);
        this.restartNotices.connected(this.#successor?.holdsState ?? true, false);
        this.#latest = this.#successor;
        this.#successor = undefined;
        if (latest) this.#predecessors.add(latest);
        return;
      case "drain":
        latest?.quiesce();
        this.#noteStop(latest);
        this.#reportIfDrained();
        return;
      case "discard":
        latest?.quiesce();
        void this.#closeConnections(latest && !latest.mayLinger ? [latest] : [], false);
        return;
      case "retire":
        latest?.quiesce();
        latest?.awaitWrites();
        void this.#closeConnections(this.#retired.slice(0, -MAX_RETIRED), false);
        return;
      case "discard-retired":
        void this.#closeConnections(this.#retired, false);
        return;
      case "close":
        this.#predecessors.clear();
        void this.#closeConnections([...this.#connections], true);
        // An unused session holds nothing that is worth freeing, and some servers can't open another after a DELETE.
        if (stage.name === "stopping" && stage.next === "idle" && latest?.hasServed) this.oldSessions.deleteAll();
    }
  }

  #noteStop(connection: Connection | undefined): void {
    if (!connection?.holdsState) return;
    this.restartNotices.ended(toCause(this.#context, this.#stopReason, "close", connection.number));
  }

  #createConnection(epoch: number): Connection {
    const connection: Connection = new Connection(
      epoch,
      this.index,
      this.#context,
      this.oldSessions,
      this.restartNotices,
      {
        report: (event) => {
          this.#ending = connection.ending ?? this.#ending;
          this.handle(event);
        },
        throttledUntil: () => this.state.throttledUntil,
        freed: () => this.#freed(connection),
      },
    );
    this.#connections.add(connection);
    return connection;
  }

  #freed(connection: Connection): void {
    if (connection.isReplaced) this.#predecessors.freed(connection);
    if (this.state.stage.name === "stopping") this.#reportIfDrained();
    else if (connection.ending && this.#connections.has(connection)) this.#closeIfUnneeded(connection);
    this.#events.freed();
  }

  #closeIfUnneeded(connection: Connection): void {
    if (!connection.isNeeded) void this.#closeConnections([connection], false);
    else if (connection.isRetired) connection.awaitWrites();
  }

  #reportIfDrained(): void {
    if (this.inFlight === 0) this.handle({ type: "drained", epoch: this.state.epoch });
  }

  /** The machine hears of it only when no connection at all is still closing. */
  #closeConnections(connections: readonly Connection[], graceful: boolean): Promise<void> {
    this.#closing++;
    const open = connections.filter((connection) => this.#connections.delete(connection));
    const closings = open.map((connection) => connection.close(graceful));
    // A session that was replaced may have been waiting for these calls to end.
    if (open.length > 0 && !graceful) void this.oldSessions.deleteUnwanted();
    return Promise.all(closings).then(async () => {
      if (graceful) await this.oldSessions.settled();
      if (--this.#closing === 0) this.handle({ type: "closed", epoch: this.state.epoch });
    });
  }
}
