import { DeadlineTimer } from "../../base/deadline-timer.ts";
import { Listeners } from "../../base/listeners.ts";
import type { Quota } from "../../base/quota.ts";
import { isOrderedOff } from "../../lifecycle/admission.ts";
import type { Failure, Fault } from "../../lifecycle/cause.ts";
import { FIRST_STYLE } from "../../lifecycle/probes.ts";
import type { Command, Throttle } from "../../lifecycle/state.ts";
import type { Body } from "../../protocol/body.ts";
import { reaches } from "../../protocol/eras.ts";
import type { Kind } from "../../protocol/listings.ts";
import type { ResponseBody } from "../../protocol/message.ts";
import type { Call, CallRequest } from "../calls/call.ts";
import { bestOf, Dispatcher } from "../calls/dispatcher.ts";
import { Catalog } from "../catalog/catalog.ts";
import { CatalogLoader } from "../catalog/loader.ts";
import type { Client, ServerNotification } from "../client.ts";
import type { Connection } from "../connection/connection.ts";
import type { Topic } from "../connection/notifications.ts";
import { PoolCredentials } from "../server/credentials.ts";
import type { PoolContext, ResolvedConfig, ServerContext } from "./context.ts";
import type { EffectQueue } from "./effect-queue.ts";
import { Instance, type InstanceEvents } from "./instance.ts";
import { changeBetween } from "./reload-diff.ts";
import { type Subscriber, Subscriptions } from "./subscriptions.ts";

export interface PoolEvents {
  changed(): void;
  held(hold: Throttle): void;
  /** What clients see of a kind has changed. */
  relisted(pool: Pool, kind: Kind): void;
  /** A notification that belongs to no call and no subscription. */
  announced(pool: Pool, notice: ServerNotification): void;
}

const isStopped = ({ state }: Instance) => state.stage.name === "stopped";

/** The instances of a server that serve the same clients, with their queue, catalog and subscriptions. */
export class Pool {
  /** Of any instance's state, or of the catalog. */
  readonly changes = new Listeners();
  readonly catalog: Catalog;
  readonly catalogLoader: CatalogLoader;
  readonly instances: Instance[] = [];
  readonly subscriptions = new Subscriptions(this.instances);
  /** The one client that it serves; undefined where it is shared. */
  owner: Client | undefined;
  readonly #context: PoolContext;
  readonly #effectQueue: EffectQueue;
  readonly #dispatcher: Dispatcher;
  readonly #idleAlarm: DeadlineTimer;
  readonly #instanceEvents: InstanceEvents;
  /** Instances that a reload has taken away, until they have stopped. */
  #surplus: Instance[] = [];
  /** The connections that have been told what clients had asked of their forerunners. */
  readonly #briefed = new WeakSet<Connection>();
  #logLevel: string | undefined;
  /** It is lazy, and runs only because there was no catalog. */
  #onlyToList = false;
  /** Counts the orders that call off a rolling restart. */
  #countermands = 0;

  constructor(server: ServerContext, quota: Quota, effectQueue: EffectQueue, events: PoolEvents) {
    const { settings, launch, clock } = server;
    this.catalog = new Catalog(settings.tools, launch.kind === "url");
    const announce = (notice: ServerNotification) =>
      this.subscriptions.deliver(notice) || events.announced(this, notice);
    const login = new PoolCredentials(
      () => this.#context,
      () => this.tell("credentials"),
    );
    const redact = login.redactor([...server.secrets, ...(server.runtime.secrets ?? [])]);
    const context: PoolContext = { ...server, redact, login, catalog: this.catalog, owner: () => this.owner, announce };
    this.#context = context;
    this.#effectQueue = effectQueue;
    this.#dispatcher = new Dispatcher(context, this.instances, quota);
    this.#idleAlarm = new DeadlineTimer(clock, () => this.#restIfIdle());
    const changed = (visibly: boolean) => {
      this.#changed();
      if (visibly) events.changed();
    };
    this.#instanceEvents = { changed, freed: () => this.#dispatcher.freed(), held: events.held };
    const { instances, changes } = this;
    this.catalogLoader = new CatalogLoader(context, { instances, changes, startToList: () => this.#startToList() });
    this.catalog.changes.add((kind) => {
      if (kind) events.relisted(this, kind);
      this.changes.emit();
    });
    this.#resize(!settings.enabled);
  }

  get name(): string {
    return this.#context.name;
  }

  get context(): PoolContext {
    return this.#context;
  }

  get best(): Instance {
    return bestOf(this.instances);
  }

  /** With those that a reload has taken away, while they finish their calls. */
  get allInstances(): readonly Instance[] {
    return [...this.instances, ...this.#surplus.filter((instance) => !isStopped(instance))];
  }

  get queued(): number {
    return this.#dispatcher.queued;
  }

  get isUnused(): boolean {
    return this.#dispatcher.unsettled === 0 && this.subscriptions.size === 0;
  }

  get isAtRest(): boolean {
    return this.isUnused && this.instances.every(({ state }) => state.stage.name === "idle");
  }

  get isOrderedOff(): boolean {
    return this.instances.every(({ state }) => isOrderedOff(state));
  }

  /** Reads the cached catalog, and starts the instances unless they are lazy and it is there, or not wanted `yet`. */
  open({ listYet = true } = {}): void {
    if (!this.#context.settings.lazy) this.tell("demand");
    this.catalogLoader.open(listYet);
  }

  /** Takes another reading of its entry, and restarts only if the running instances can't follow it. */
  reconfigure(reading: ResolvedConfig, { listYet = true } = {}): boolean {
    const context = this.#context;
    const change = changeBetween(context, reading);
    if (change === "none") return false;
    const before = context.settings;
    const { launch, settings, secrets, definition } = reading;
    // The process that is draining still knows the old secrets.
    const redact = context.login.redactor([...secrets, ...context.secrets, ...(context.runtime.secrets ?? [])]);
    Object.assign(context, { launch, settings, secrets, definition, redact });
    // A broken entry may have lost its filter, which must not show tools that were hidden.
    if (launch.kind !== "broken") this.catalog.refilter(settings.tools, launch.kind === "url");
    if (change === "connection") {
      Object.assign(context, { traits: { probe: FIRST_STYLE } });
      this.catalogLoader.relaunched();
    }
    this.#effectQueue.atomically(() => {
      const wasOff = this.isOrderedOff;
      this.#resize(wasOff);
      if (!settings.enabled && before.enabled) this.tell("stop");
      else if (settings.enabled && !before.enabled) this.#relaunch(true);
      else if (!wasOff && change === "connection") this.#relaunch(listYet);
      if (!settings.lazy) this.tell("demand");
    });
    this.#changed();
    return true;
  }

  submit(request: CallRequest): Call {
    this.#onlyToList = false;
    return this.#dispatcher.submit(request);
  }

  tell(type: Command["type"], instances: readonly Instance[] = this.instances): void {
    this.#onlyToList = false;
    if (type === "stop" || type === "close") this.#countermands++;
    this.#effectQueue.atomically(() => {
      for (const instance of instances) instance.handle({ type });
    });
  }

  /** Resolves once the instances are no longer on their way up or down, which their own deadlines see to. */
  async settled(instances: readonly Instance[] = this.instances): Promise<void> {
    const moving = ({ state: { stage } }: Instance) =>
      stage.name === "starting" ||
      stage.name === "stopping" ||
      (stage.name === "backoff" && !stage.swept && stage.retryAt <= this.#context.clock.now());
    const { drainTimeout, closeTimeout, startTimeout, waitTimeout } = this.#context.settings;
    await this.changes.until(
      () => !instances.some(moving),
      this.#context.clock,
      drainTimeout + 2 * closeTimeout + startTimeout + waitTimeout,
    );
  }

  /** One instance at a time, so that the others go on serving. It ends at a stop, or at one that does not come back. */
  async restart(): Promise<void> {
    const serving = this.instances.filter(({ ready }) => ready);
    const others = this.instances.filter(({ ready }) => !ready);
    const countermands = this.#countermands;
    for (const group of [...(others.length > 0 ? [others] : []), ...serving.map((instance) => [instance])]) {
      this.tell("restart", group);
      await this.settled(group);
      if (countermands !== this.#countermands || !group.every(({ ready }) => ready)) return;
    }
  }

  async close(): Promise<void> {
    const { clock } = this.#context;
    this.tell("close");
    // `drainTimeout` and `closeTimeout` bound this. A limit of its own could fire first once the machine has slept.
    await this.changes.until(() => this.allInstances.every(isStopped), clock, Infinity);
    await this.#context.login.close();
    await this.catalogLoader.close();
  }

  /** See `Dispatcher.explain`. */
  explain(fault?: Fault): Failure {
    return this.#dispatcher.explain(fault);
  }

  whyUnlisted(kind: Kind): Failure {
    const message = this.catalog.failure(kind) ?? `The server has not listed its ${kind} yet`;
    return this.explain(this.best.ready && { kind: "protocol", message });
  }

  /** Resolves to the server's refusal, if it makes one. A server that is down is told when it is back. */
  async subscribe(topic: Topic, subscriber: Subscriber): Promise<ResponseBody | undefined> {
    this.tell("demand");
    const refusal = await this.subscriptions.add(topic, subscriber);
    if (refusal || this.best.state.stage.name !== "starting") return refusal;
    // Its client may cause an update as soon as it has the answer.
    const { clock, settings } = this.#context;
    await this.changes.until(
      () => this.best.state.stage.name !== "starting",
      clock,
      Math.min(settings.probeTimeout, settings.waitTimeout),
    );
    return this.subscriptions.refusal(topic, subscriber);
  }

  /** A shared server logs as much as any client has wanted. Returns a promise if the server has to be told. */
  wantLogs(level: string): Promise<unknown> | undefined {
    if (level === this.#logLevel || (!this.owner && this.#logLevel !== undefined && reaches(level, this.#logLevel)))
      return undefined;
    this.#logLevel = level;
    return Promise.all(this.instances.map(({ ready }) => ready?.notifications.setLogLevel(level)));
  }

  /** Passes a client's notification to the instances that are running. */
  notify(method: string, params: Body): void {
    for (const { ready } of this.instances) void ready?.rpc.notify(method, params);
  }

  #startToList(): void {
    this.#onlyToList = true;
    this.instances[0]?.handle({ type: "demand" });
  }

  /** All at once, so that no call reaches the old launch after one has reached the new. Calls wait meanwhile. */
  #relaunch(evenAtRest: boolean): void {
    const resting = this.isAtRest || this.isOrderedOff;
    if (resting && !evenAtRest) return;
    const onlyToList = this.#onlyToList || (resting && this.#context.settings.lazy);
    this.tell("restart");
    this.#onlyToList = onlyToList;
  }

  #resize(off: boolean): void {
    const { instances } = this;
    const wanted = this.#context.settings.instances;
    this.#surplus = [...this.#surplus.filter((instance) => !isStopped(instance)), ...instances.splice(wanted)];
    for (const instance of this.#surplus) instance.handle({ type: "close" });
    while (instances.length < wanted) {
      const instance = new Instance(instances.length, this.#context, this.#effectQueue, this.#instanceEvents);
      instances.push(instance);
      if (off && !isStopped(instance)) instance.handle({ type: "stop" });
    }
  }

  #changed(): void {
    for (const { ready } of this.instances) {
      if (!ready || this.#briefed.has(ready)) continue;
      this.#briefed.add(ready);
      this.#dispatcher.lastUsedAt = this.#context.clock.now();
      if (this.#logLevel !== undefined) void ready.notifications.setLogLevel(this.#logLevel);
      this.catalogLoader.connected();
    }
    this.#context.login.watch(this.instances.some(({ state }) => state.stage.name === "unauthorized"));
    this.subscriptions.restore();
    this.#dispatcher.changed();
    this.changes.emit();
    this.#restIfIdle();
  }

  #restIfIdle(): void {
    const { clock, settings } = this.#context;
    const idleTimeout = this.#onlyToList ? 0 : settings.idleTimeout;
    if (idleTimeout === undefined || !this.best.ready) {
      this.#idleAlarm.clear();
      return;
    }
    const now = clock.now();
    const restAt = this.#dispatcher.lastUsedAt + idleTimeout;
    if (this.isUnused && restAt <= now) this.tell("rest");
    else this.#idleAlarm.scheduleBy(restAt > now ? restAt : now + (settings.idleTimeout ?? Infinity));
  }
}
