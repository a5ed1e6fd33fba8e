import { isoTime } from "../../base/clock.ts";
import { DeadlineTimer } from "../../base/deadline-timer.ts";
import { looksDifferent, retryAt } from "../../lifecycle/admission.ts";
import { failuresAt } from "../../lifecycle/backoff.ts";
import type { Fault, Phase } from "../../lifecycle/cause.ts";
import { dueAt, step } from "../../lifecycle/machine.ts";
import {
  type Command,
  type ConnectionEvent,
  type Effect,
  initialState,
  type State,
  type Throttle,
} from "../../lifecycle/state.ts";
import { Connection } from "../connection/connection.ts";
import type { InstanceStatus } from "../status.ts";
import type { PoolContext } from "./context.ts";
import type { EffectQueue } from "./effect-queue.ts";

export interface InstanceEvents {
  /** The state has changed, and is stored. `visibly`: so has the status. */
  changed(visibly: boolean): void;
  /** There may be room for another call. */
  freed(): void;
  /** The server has asked for a pause. Reported before any callback runs. */
  held(hold: Throttle): void;
}

/** Runs one lifecycle machine: feeds it events, and carries out its effects. */
export class Instance {
  readonly index: number;
  state: State;
  readonly #context: PoolContext;
  readonly #effectQueue: EffectQueue;
  readonly #events: InstanceEvents;
  readonly #alarm: DeadlineTimer;
  /** The current epoch, and earlier ones whose HTTP responses are still open. */
  readonly #epochs = new Set<Connection>();
  /** The last one to be started. While effects are pending, the machine may be ahead of it. */
  #latest: Connection | undefined;
  #ending: Connection["ending"];
  #sweeps = 0;
  #since: string;
  /** Converted once, so that it reads the same every time. */
  #retryAt: string | undefined;

  constructor(index: number, context: PoolContext, effectQueue: EffectQueue, events: InstanceEvents) {
    this.index = index;
    this.state = initialState(context.settings.enabled);
    this.#effectQueue = effectQueue;
    this.#context = context;
    this.#events = events;
    this.#alarm = new DeadlineTimer(context.clock, () => this.handle({ type: "due", epoch: this.state.epoch }));
    this.#since = isoTime(context.clock);
  }

  /** The connection that takes calls. */
  get ready(): Connection | undefined {
    return this.state.stage.name === "ready" ? this.#current : undefined;
  }

  get phase(): Phase {
    return this.#current?.phase ?? "spawn";
  }

  /** The fault behind the retained cause, where that cause ended a connection. */
  get fault(): Fault | undefined {
    return this.#ending?.cause === this.state.cause ? this.#ending?.fault : undefined;
  }

  get inFlight(): number {
    let count = 0;
    for (const epoch of this.#epochs) count += epoch.pendingCalls.size;
    return count;
  }

  get retryAt(): string | undefined {
    return retryAt(this.state, this.#context.clock.now()) === undefined ? undefined : this.#retryAt;
  }

  get status(): InstanceStatus {
    const { state, retryAt: next } = this;
    const { name } = state.stage;
    const connection =
      name === "starting" || name === "ready" || name === "stopping" ? this.#current?.rpc.transport : undefined;
    const protocolVersion = this.ready?.identity?.protocolVersion;
    const failures = failuresAt(state, this.ready?.aliveUntil ?? -Infinity, this.#context.settings);
    const status: InstanceStatus = {
      state: name,
      since: this.#since,
      epoch: state.epoch,
      failures,
      inFlight: this.inFlight,
    };
    if (protocolVersion) status.protocolVersion = protocolVersion;
    if (connection?.pid !== undefined) status.pid = connection.pid;
    if (next) status.retryAt = next;
    return status;
  }

  handle(event: Command | Throttle | ConnectionEvent): void {
    const { clock, settings, log } = this.#context;
    const now = clock.now();
    const before = this.state;
    const { state, effects } = step(before, { ...event, now }, settings);
    if (state === before) return;
    this.#store(state, now);
    this.#effectQueue.atomically(() => {
      this.#effectQueue.add(() => log.stepped(before, state));
      for (const effect of effects) this.#effectQueue.add(() => this.#perform(effect, state));
      this.#effectQueue.add(() => this.#events.changed(looksDifferent(before, state, now)));
      if (event.type !== "hold" && state.cause && state.throttledUntil > Math.max(before.throttledUntil, now))
        this.#events.held({ type: "hold", until: state.throttledUntil, cause: state.cause });
    });
  }

  get #current(): Connection | undefined {
    return this.#latest?.number === this.state.epoch ? this.#latest : undefined;
  }

  #store(state: State, now: number): void {
    const { clock } = this.#context;
    const before = this.state;
    this.state = state;
    if (state.stage.name !== before.stage.name) this.#since = isoTime(clock, now);
    const next = retryAt(state, now);
    if (next !== undefined && next !== retryAt(before, now)) this.#retryAt = isoTime(clock, next);
    this.#alarm.clear();
    this.#alarm.scheduleBy(dueAt(state));
  }

  #perform(effect: Effect, { epoch, failures }: State): void {
    const latest = this.#latest;
    switch (effect) {
      case "connect":
        this.#connect(epoch, failures > 1);
        return;
      case "drain":
        latest?.quiesce();
        this.#noteIfDrained();
        return;
      case "discard":
        latest?.quiesce();
        this.#sweep(latest && !latest.mayLinger ? [latest] : [], false);
        return;
      case "close":
        this.#sweep([...this.#epochs], true);
    }
  }

  #connect(number: number, failing: boolean): void {
    const epoch: Connection = new Connection(number, this.index, this.#context, {
      report: (report) => {
        this.#ending = epoch.ending ?? this.#ending;
        this.handle(report);
      },
      throttledUntil: () => this.state.throttledUntil,
      freed: () => this.#freed(epoch),
    });
    this.#epochs.add(epoch);
    this.#latest = epoch;
    epoch.start(failing);
  }

  #freed(epoch: Connection): void {
    if (this.state.stage.name === "stopping") this.#noteIfDrained();
    else if (epoch.ending && epoch.pendingCalls.size === 0 && this.#epochs.has(epoch)) this.#sweep([epoch], false);
    this.#events.freed();
  }

  #noteIfDrained(): void {
    if (this.inFlight === 0) this.handle({ type: "drained", epoch: this.state.epoch });
  }

  /** `swept` is reported only when no connection at all is still closing. */
  #sweep(epochs: readonly Connection[], graceful: boolean): void {
    this.#sweeps++;
    const open = epochs.filter((epoch) => this.#epochs.delete(epoch));
    void Promise.all(open.map((epoch) => epoch.close(graceful))).then(() => {
      if (--this.#sweeps === 0) this.handle({ type: "swept", epoch: this.state.epoch });
    });
  }
}
