import { DeadlineTimer } from "../../base/deadline-timer.ts";
import { Listeners } from "../../base/listeners.ts";
import { isStoppedOrStopping } from "../../lifecycle/admission.ts";
import type { Failure, Fault } from "../../lifecycle/cause.ts";
import { checkIdle, commandAfterReload, settleTimeout } from "../../lifecycle/pool.ts";
import type { Command, Throttle } from "../../lifecycle/state.ts";
import type { Body } from "../../protocol/body.ts";
import type { Json } from "../../protocol/json.ts";
import type { Kind } from "../../protocol/listings.ts";
import type { ResponseBody } from "../../protocol/message.ts";
import { type Call, type CallRequest, needsTools } from "../calls/call.ts";
import { bestOf, Dispatcher, type SettledListener } from "../calls/dispatcher.ts";
import type { Catalog } from "../catalog/catalog.ts";
import { CatalogLoader } from "../catalog/loader.ts";
import type { Client, ServerNotification } from "../client.ts";
import type { Connection } from "../connection/connection.ts";
import type { Topic } from "../connection/notifications.ts";
import { PoolContext, type PoolOptions, type ResolvedConfig, type ServerContext } from "./context.ts";
import { FileWatch } from "./file-watch.ts";
import { Instance, type InstanceEvents } from "./instance.ts";
import { LogLevel } from "./log-level.ts";
import { changeBetween, whileServing } from "./reload-diff.ts";
import { Rollout } from "./rollout.ts";
import { mayLackRoots } from "./roots.ts";
import { type Subscriber, Subscriptions } from "./subscriptions.ts";

export interface PoolEvents {
  /** The pool's status has changed. */
  changed(): void;
  /** The server has answered with Retry-After. */
  throttled(throttle: Throttle): void;
  /** A call has been answered or has failed, and its caller has been told. */
  readonly settled: SettledListener;
  /** What clients see of a kind has changed. */
  listChanged(pool: Pool, kind: Kind): void;
  /** Takes a notification that belongs to no call and no subscription. */
  broadcast(pool: Pool, notification: ServerNotification): void;
}

const hasStopped = ({ state }: Instance) => state.stage.name === "stopped";

/** The instances of a server that serve the same clients, with their queue, catalog and subscriptions. */
export class Pool {
  /** Emitted when an instance's state or the catalog changes. */
  readonly changes = new Listeners();
  readonly context: PoolContext;
  readonly catalog: Catalog;
  readonly catalogLoader: CatalogLoader;
  readonly instances: Instance[] = [];
  readonly subscriptions = new Subscriptions(this.instances);
  readonly logLevel: LogLevel;
  readonly rollout: Rollout;
  /** The one client that the pool serves, or undefined if the pool is shared. */
  owner: Client | undefined;
  readonly #dispatcher: Dispatcher;
  readonly #fileWatch: FileWatch;
  readonly #idleTimer: DeadlineTimer;
  readonly #instanceEvents: InstanceEvents;
  /** Instances that a reload has removed, until they have stopped. */
  #removed: Instance[] = [];
  /** The connections that have been given the pool's log level and have refreshed its cache. */
  readonly #preparedConnections = new WeakSet<Connection>();
  /** The pool is lazy, and runs only because there was no catalog. */
  #onlyToList = false;
  #hasServed = false;

  constructor(server: ServerContext, options: PoolOptions, events: PoolEvents) {
    const context = new PoolContext(server, options, {
      owner: () => this.owner,
      broadcast: (notification) => this.subscriptions.deliver(notification) || events.broadcast(this, notification),
      hasWaitingCalls: () => this.queued > 0,
      isOnlyToList: () => this.#onlyToList,
      loggedIn: () => this.command("credentials"),
    });
    this.context = context;
    this.catalog = context.catalog;
    this.logLevel = new LogLevel(context, this.instances);
    this.#dispatcher = new Dispatcher(context, this.instances, server.quota, events.settled);
    this.#idleTimer = new DeadlineTimer(context.clock, () => this.#stopIfIdle());
    const changed = (visibly: boolean) => {
      this.#changed();
      if (visibly) events.changed();
    };
    this.#instanceEvents = { changed, freed: () => this.#dispatcher.freed(), throttled: events.throttled };
    const { instances, changes } = this;
    this.catalogLoader = new CatalogLoader(context, { instances, changes, startToList: () => this.#startToList() });
    this.rollout = new Rollout(context, {
      instances,
      restartNow: (group, reason) => this.#give({ type: "restart", reason }, group),
      settled: (group) => this.settled(group),
    });
    this.#fileWatch = new FileWatch(context, {
      instances,
      lastCallAt: () => (this.#dispatcher.unsettled > 0 ? Infinity : this.#dispatcher.lastUsedAt),
      restart: (group, reason) => void this.rollout.restart(group, reason),
    });
    this.catalog.changes.add((kind) => {
      this.rollout.update();
      if (kind) events.listChanged(this, kind);
      // A call may be waiting for the tools.
      if (this.queued > 0) this.#dispatcher.changed();
      this.changes.emit();
    });
    this.#resize(!context.settings.enabled);
  }

  get name(): string {
    return this.context.name;
  }

  get best(): Instance {
    return bestOf(this.instances);
  }

  /** Includes the instances that a reload has removed, while they finish their calls. */
  get allInstances(): readonly Instance[] {
    return [...this.instances, ...this.#removed.filter((instance) => !hasStopped(instance))];
  }

  get queued(): number {
    return this.#dispatcher.queued;
  }

  get isUnused(): boolean {
    return this.#dispatcher.unsettled === 0 && this.subscriptions.size === 0;
  }

  /** Whether any client has made a call, and so may have state in the server. */
  get hasServed(): boolean {
    return this.#hasServed;
  }

  get mayLackRoots(): boolean {
    return mayLackRoots(this.owner, this.context.traits, this.best);
  }

  get isIdle(): boolean {
    return this.isUnused && this.instances.every(({ state }) => state.stage.name === "idle");
  }

  get isStopped(): boolean {
    return this.instances.every(({ state }) => isStoppedOrStopping(state));
  }

  /**
   * Reads the cached catalog, and starts the instances unless they are lazy. With `needsCatalog`, even a lazy pool is
   * started once if nothing is cached.
   */
  open({ needsCatalog = true } = {}): void {
    if (!this.context.settings.lazy) this.command("call-arrived");
    this.catalogLoader.open(needsCatalog);
  }

  /** Takes a new config, and restarts only if running instances can't follow it. Returns whether anything changed. */
  reconfigure(given: ResolvedConfig, { needsCatalog = true } = {}): boolean {
    const { context } = this;
    const config = this.best.ready ? whileServing(context.settings, given) : given;
    const change = changeBetween(context.config, config);
    // The same values may now come from another file.
    if (change === "none") context.reconfigure({ ...context.config, readAgain: config.readAgain }, false);
    if (change === "none") return false;
    const { settings } = config;
    const launchChanged = change === "connection";
    const wasEnabled = context.settings.enabled;
    context.reconfigure(config, launchChanged);
    if (launchChanged) this.catalogLoader.relaunched();
    context.effectQueue.atomically(() => {
      const stopped = this.isStopped;
      this.#resize(stopped);
      const facts = {
        wasEnabled,
        enabled: settings.enabled,
        launchChanged,
        stopped,
        idle: this.isIdle,
        needsCatalog,
      };
      const command = commandAfterReload(facts);
      if (command === "restart") this.#relaunch();
      else if (command) this.command(command);
      if (!settings.lazy) this.command("call-arrived");
      this.rollout.refilter(given.settings.tools);
    });
    this.#changed();
    return true;
  }

  submit(request: CallRequest): Call {
    this.#onlyToList = false;
    this.#hasServed = true;
    if (needsTools(request)) this.catalogLoader.want("tools");
    return this.#dispatcher.submit(request);
  }

  command(type: Command["type"], instances: readonly Instance[] = this.instances): void {
    if (type === "stop" || type === "close") this.rollout.cancel();
    this.#give({ type }, instances);
  }

  /** Resolves once the instances have finished starting or stopping. */
  async settled(instances: readonly Instance[] = this.instances): Promise<void> {
    const { clock, settings } = this.context;
    await this.changes.until(() => instances.every(({ isSettled }) => isSettled), clock, settleTimeout(settings));
  }

  /** Restarts the instances in turn, so that the others go on serving. */
  restart(): Promise<void> {
    return this.rollout.restartAmongReplicas(this.instances);
  }

  async close(): Promise<void> {
    const { clock } = this.context;
    this.command("close");
    this.context.secrets.close();
    // `drainTimeout` and `closeTimeout` bound this. A limit of its own could fire first once the machine has slept.
    await this.changes.until(() => this.allInstances.every(hasStopped), clock, Infinity);
    await Promise.all(this.instances.map(({ oldSessions }) => oldSessions.settled()));
    await this.context.login.close();
    await this.catalogLoader.close();
  }

  /** The failure for a call that is refused unsent, because of `fault` or else of the pool's state. */
  explain(fault?: Fault): Failure {
    return this.#dispatcher.explain(fault);
  }

  whyUnlisted(kind: Kind): Failure {
    const message = this.catalog.failure(kind) ?? `The server has not listed its ${kind} yet`;
    return this.explain(this.best.ready && { kind: "protocol", message });
  }

  /** Resolves to the server's refusal, if it makes one. A server that is down is subscribed to when it is back. */
  async subscribe(topic: Topic, subscriber: Subscriber): Promise<ResponseBody | undefined> {
    this.command("call-arrived");
    const refusal = await this.subscriptions.add(topic, subscriber);
    if (refusal || this.best.state.stage.name !== "starting") return refusal;
    // The client may cause an update as soon as it has the answer, so the subscription must be in place by then.
    const { clock, settings } = this.context;
    await this.changes.until(
      () => this.best.state.stage.name !== "starting",
      clock,
      Math.min(settings.probeTimeout, settings.waitTimeout),
    );
    return this.subscriptions.refusal(topic, subscriber);
  }

  /** Passes a client's notification to the instances that are running. */
  notify(method: string, params: Body): void {
    for (const { ready } of this.instances) void ready?.rpc.notify(method, params);
  }

  /** Gives the roots of a modern client to a legacy server that had asked for them. Resolves once it has them. */
  provideRoots(roots: Json | undefined): Promise<unknown> {
    const { traits } = this.context;
    traits.wantsRoots = false;
    traits.roots = roots ?? ("[]" as Json);
    return Promise.all(this.instances.map(({ ready }) => ready?.serverRequests.announceRoots()));
  }

  #give(command: Command, instances: readonly Instance[]): void {
    this.#onlyToList = false;
    this.context.effectQueue.atomically(() => {
      for (const instance of instances) instance.handle(command);
    });
  }

  #startToList(): void {
    this.#onlyToList = !this.context.config.staysAfterListing;
    this.instances[0]?.handle({ type: "call-arrived" });
  }

  #relaunch(): void {
    const wasRunning = !this.isIdle && !this.isStopped;
    const onlyToList = this.#onlyToList || (!wasRunning && this.context.settings.lazy);
    if (onlyToList) this.command("restart");
    else void this.restart();
    this.#onlyToList = onlyToList;
  }

  #resize(stopped: boolean): void {
    const { instances } = this;
    const wanted = this.context.settings.instances;
    this.#removed = [...this.#removed.filter((instance) => !hasStopped(instance)), ...instances.splice(wanted)];
    for (const instance of this.#removed) instance.handle({ type: "close" });
    while (instances.length < wanted) {
      const instance = new Instance(instances.length, this.context, this.#instanceEvents);
      instances.push(instance);
      if (stopped && !hasStopped(instance)) instance.handle({ type: "stop" });
    }
  }

  #changed(): void {
    this.rollout.update();
    this.#fileWatch.update();
    for (const { ready, monitor } of this.instances) {
      monitor?.update();
      if (!ready || this.#preparedConnections.has(ready)) continue;
      this.#preparedConnections.add(ready);
      this.#dispatcher.lastUsedAt = this.context.clock.now();
      this.logLevel.restore(ready);
      this.catalogLoader.connected();
    }
    this.context.login.watch(this.instances.some(({ state }) => state.stage.name === "unauthorized"));
    this.subscriptions.restore();
    this.#dispatcher.changed();
    this.changes.emit();
    this.rollout.resume();
    this.#stopIfIdle();
  }

  #stopIfIdle(): void {
    const { clock, settings } = this.context;
    const usage = {
      lastUsedAt: this.#dispatcher.lastUsedAt,
      inUse: !this.isUnused,
      onlyToList: this.#onlyToList,
      mayBeWriting: () => this.instances.some((instance) => instance.mayBeWriting()),
    };
    const next = this.best.ready ? checkIdle(usage, settings.idleTimeout, clock.now()) : Infinity;
    if (next === "stop") this.command("idle");
    else if (next === Infinity) this.#idleTimer.clear();
    else this.#idleTimer.scheduleBy(next);
  }
}
