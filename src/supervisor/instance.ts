import { Alarm } from "../base/alarm.ts";
import { isoTime } from "../base/clock.ts";
import { retryAt } from "../lifecycle/admission.ts";
import { failuresAt } from "../lifecycle/backoff.ts";
import type { Fault, Phase } from "../lifecycle/cause.ts";
import { dueAt, step } from "../lifecycle/machine.ts";
import { type Effect, initialState, type Report, type State, type Wish } from "../lifecycle/state.ts";
import { Epoch } from "./epoch.ts";
import type { Site } from "./site.ts";
import type { InstanceStatus } from "./status.ts";

export interface InstanceEvents {
  /** The state has changed, and is stored. */
  changed(): void;
  /** There may be room for another call. */
  freed(): void;
}

/** Runs one lifecycle machine: feeds it events, and carries out its effects. */
export class Instance {
  readonly index: number;
  state: State;
  readonly #site: Site;
  readonly #events: InstanceEvents;
  readonly #alarm: Alarm;
  /** The current epoch, and earlier ones whose HTTP responses are still open. */
  readonly #epochs = new Set<Epoch>();
  #current: Epoch | undefined;
  #ending: Epoch["ending"];
  #sweeps = 0;
  #since: string;
  /** Converted once, so that it reads the same every time. */
  #retryAt: string | undefined;

  constructor(index: number, site: Site, enabled: boolean, events: InstanceEvents) {
    this.index = index;
    this.state = initialState(enabled);
    this.#site = site;
    this.#events = events;
    this.#alarm = new Alarm(site.clock, () => this.handle({ type: "due", epoch: this.state.epoch }));
    this.#since = isoTime(site.clock);
  }

  /** The connection that takes calls. */
  get ready(): Epoch | undefined {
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
    for (const epoch of this.#epochs) count += epoch.flights.size;
    return count;
  }

  get retryAt(): string | undefined {
    return retryAt(this.state, this.#site.clock.now()) === undefined ? undefined : this.#retryAt;
  }

  get status(): InstanceStatus {
    const { state, retryAt: next } = this;
    const { name } = state.stage;
    const connection =
      name === "starting" || name === "ready" || name === "stopping" ? this.#current?.link.connection : undefined;
    const protocolVersion = this.ready?.identity?.protocolVersion;
    return {
      state: name,
      since: this.#since,
      epoch: state.epoch,
      ...(protocolVersion && { protocolVersion }),
      ...(connection?.pid !== undefined && { pid: connection.pid }),
      failures: failuresAt(state, this.ready?.aliveUntil ?? -Infinity, this.#site.settings),
      ...(next && { retryAt: next }),
      inFlight: this.inFlight,
    };
  }

  handle(event: Wish | Report): void {
    const { clock, settings, journal } = this.#site;
    const now = clock.now();
    const before = this.state;
    const { state, effects } = step(before, { ...event, now }, settings);
    if (state === before) return;
    this.state = state;
    if (state.stage.name !== before.stage.name) this.#since = isoTime(clock, now);
    const next = retryAt(state, now);
    if (next !== undefined && next !== retryAt(before, now)) this.#retryAt = isoTime(clock, next);
    this.#alarm.clear();
    this.#alarm.ringBy(dueAt(state));
    journal.stepped(before, state);
    for (const effect of effects) this.#perform(effect, state);
    this.#events.changed();
  }

  /** An effect can fail calls, and their callers can send the next event before the next effect has run. */
  #perform(effect: Effect, { epoch, failures }: State): void {
    switch (effect) {
      case "connect":
        if (this.state.epoch === epoch && this.state.stage.name === "starting") this.#connect(epoch, failures > 1);
        return;
      case "drain":
        this.#current?.quiesce();
        this.#noteIfDrained();
        return;
      case "discard":
        this.#current?.quiesce();
        this.#sweep(this.#current && !this.#current.mayLinger ? [this.#current] : [], false);
        return;
      case "close":
        this.#sweep([...this.#epochs], true);
    }
  }

  #connect(number: number, failing: boolean): void {
    const epoch: Epoch = new Epoch(number, this.#site, {
      report: (report) => {
        this.#ending = epoch.ending ?? this.#ending;
        this.handle(report);
      },
      notBefore: () => this.state.notBefore,
      freed: () => this.#freed(epoch),
    });
    this.#epochs.add(epoch);
    this.#current = epoch;
    epoch.start(failing);
  }

  #freed(epoch: Epoch): void {
    if (epoch !== this.ready) {
      this.#noteIfDrained();
      if (epoch.flights.size === 0 && this.#epochs.has(epoch) && this.state.stage.name !== "stopping")
        this.#sweep([epoch], false);
    }
    this.#events.freed();
  }

  #noteIfDrained(): void {
    if (this.inFlight === 0) this.handle({ type: "drained", epoch: this.state.epoch });
  }

  /** `swept` is reported only when no connection at all is still closing. */
  #sweep(epochs: readonly Epoch[], graceful: boolean): void {
    this.#sweeps++;
    for (const epoch of epochs) this.#epochs.delete(epoch);
    void Promise.all(epochs.map((epoch) => epoch.close(graceful))).then(() => {
      if (--this.#sweeps === 0) this.handle({ type: "swept", epoch: this.state.epoch });
    });
  }
}
