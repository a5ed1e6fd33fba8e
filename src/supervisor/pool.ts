import { Alarm } from "../base/alarm.ts";
import { within } from "../base/clock.ts";
import { Listeners } from "../base/listeners.ts";
import type { Quota } from "../base/quota.ts";
import { admission, isOrderedOff } from "../lifecycle/admission.ts";
import type { Failure, Fault } from "../lifecycle/cause.ts";
import type { Hold, Wish } from "../lifecycle/state.ts";
import type { Body } from "../protocol/body.ts";
import { reaches } from "../protocol/eras.ts";
import type { Kind } from "../protocol/listings.ts";
import type { Answer } from "../protocol/message.ts";
import type { Agenda } from "./agenda.ts";
import type { Call, CallRequest } from "./call.ts";
import { Catalog } from "./catalog.ts";
import { CatalogCache } from "./catalog-cache.ts";
import { bestOf, Dispatcher } from "./dispatcher.ts";
import type { Epoch } from "./epoch.ts";
import { Instance } from "./instance.ts";
import type { Client, Notice } from "./parties.ts";
import type { ServerSite, Site } from "./site.ts";
import { type Subscriber, Subscriptions } from "./subscriptions.ts";
import type { Topic } from "./watch.ts";

export interface PoolEvents {
  changed(): void;
  held(hold: Hold): void;
  /** What clients see of a kind has changed. */
  relisted(pool: Pool, kind: Kind): void;
  /** A notification that belongs to no call and no subscription. */
  announced(pool: Pool, notice: Notice): void;
}

/** The instances of a server that serve the same clients, with their queue, catalog and subscriptions. */
export class Pool {
  /** Of any instance's state, or of the catalog. */
  readonly changes = new Listeners();
  readonly catalog: Catalog;
  readonly instances: Instance[] = [];
  readonly subscriptions = new Subscriptions(this.instances);
  /** The one client that it serves; undefined where it is shared. */
  owner: Client | undefined;
  readonly #site: Site;
  readonly #agenda: Agenda;
  readonly #dispatcher: Dispatcher;
  readonly #idleAlarm: Alarm;
  /** The connections that have been told what clients had asked of their forerunners. */
  readonly #briefed = new WeakSet<Epoch>();
  #cache: CatalogCache | undefined;
  #opened: Promise<void> = Promise.resolve();
  #logLevel: string | undefined;
  /** It is lazy, and runs only because there was no catalog. */
  #onlyToList = false;
  /** Counts the orders that call off a rolling restart. */
  #countermands = 0;

  constructor(server: ServerSite, quota: Quota, agenda: Agenda, events: PoolEvents) {
    const { settings, launch, clock } = server;
    this.catalog = new Catalog(settings.tools, launch.kind === "url");
    const announce = (notice: Notice) => this.subscriptions.deliver(notice) || events.announced(this, notice);
    const site: Site = { ...server, catalog: this.catalog, owner: () => this.owner, announce };
    this.#site = site;
    this.#agenda = agenda;
    this.#dispatcher = new Dispatcher(site, this.instances, quota);
    this.#idleAlarm = new Alarm(clock, () => this.#restIfIdle());
    const changed = (visibly: boolean) => {
      this.#changed();
      if (visibly) events.changed();
    };
    const freed = () => this.#dispatcher.freed();
    for (let index = 0; index < settings.instances; index++) {
      this.instances.push(new Instance(index, site, agenda, { changed, freed, held: events.held }));
    }
    this.catalog.changes.add((kind) => {
      if (kind) events.relisted(this, kind);
      if (this.best.ready) void this.#cache?.save();
      this.changes.emit();
    });
  }

  get name(): string {
    return this.#site.name;
  }

  get best(): Instance {
    return bestOf(this.instances);
  }

  get queued(): number {
    return this.#dispatcher.queued;
  }

  get isUnused(): boolean {
    return this.#dispatcher.unsettled === 0 && this.subscriptions.size === 0;
  }

  get isOrderedOff(): boolean {
    return this.instances.every(({ state }) => isOrderedOff(state));
  }

  /** Reads the cached catalog, and starts the instances unless they are lazy and it is there. */
  open(): void {
    const { runtime, settings, launch } = this.#site;
    this.#cache = runtime.store && launch.kind !== "broken" ? new CatalogCache(this.#site, runtime.store) : undefined;
    if (!settings.lazy) this.tell("demand");
    if (!settings.enabled) return;
    this.#opened = (this.#cache?.load() ?? Promise.resolve()).then(() => {
      if (!settings.lazy || this.catalog.listing("tools") || this.best.state.stage.name !== "idle") return;
      this.#onlyToList = true;
      this.instances[0]?.handle({ type: "demand" });
    });
  }

  submit(request: CallRequest): Call {
    this.#onlyToList = false;
    return this.#dispatcher.submit(request);
  }

  tell(type: Wish["type"], instances: readonly Instance[] = this.instances): void {
    this.#onlyToList = false;
    if (type === "stop" || type === "close") this.#countermands++;
    this.#agenda.atomically(() => {
      for (const instance of instances) instance.handle({ type });
    });
  }

  /** Resolves once the instances are no longer on their way up or down, which their own deadlines see to. */
  async settled(instances: readonly Instance[] = this.instances): Promise<void> {
    const moving = ({ state: { stage } }: Instance) =>
      stage.name === "starting" ||
      stage.name === "stopping" ||
      (stage.name === "backoff" && !stage.swept && stage.retryAt <= this.#site.clock.now());
    const { drainTimeout, closeTimeout, startTimeout, waitTimeout } = this.#site.settings;
    await this.changes.until(
      () => !instances.some(moving),
      this.#site.clock,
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
    const { clock, settings } = this.#site;
    this.tell("close");
    // `drainTimeout` and `closeTimeout` bound this. A limit of its own could fire first once the machine has slept.
    await this.changes.until(
      () => this.instances.every(({ state }) => state.stage.name === "stopped"),
      clock,
      Infinity,
    );
    await within(
      clock,
      settings.closeTimeout,
      this.#opened.then(() => this.#cache?.save()),
    );
  }

  /** Waits until the catalog has something, or is plainly not about to. `firstTry`: not for a server that has failed. */
  async awaitCatalog(has: (catalog: Catalog) => boolean, limitMs: number, firstTry = false): Promise<void> {
    if (has(this.catalog)) return;
    const { clock } = this.#site;
    const deadline = clock.now() + limitMs;
    await within(clock, limitMs, this.#opened);
    if (!has(this.catalog) && !firstTry) this.best.handle({ type: "demand" });
    const coming = () => {
      const { state, ready } = this.best;
      if (ready || state.stage.name === "idle" || (firstTry && state.failures > 0)) return false;
      return admission(state, clock.now(), 0) === "wait";
    };
    await this.changes.until(() => has(this.catalog) || !coming(), clock, deadline - clock.now());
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
  async subscribe(topic: Topic, subscriber: Subscriber, instance?: number): Promise<Answer | undefined> {
    this.tell("demand");
    const refusal = await this.subscriptions.add(topic, subscriber, instance);
    if (refusal || this.best.state.stage.name !== "starting") return refusal;
    // Its client may cause an update as soon as it has the answer.
    const { clock, settings } = this.#site;
    await this.changes.until(
      () => this.best.state.stage.name !== "starting",
      clock,
      Math.min(settings.probeTimeout, settings.waitTimeout),
    );
    return this.subscriptions.refusal(topic, subscriber);
  }

  /** Returns the listing under way, if any: see `Lister.freshen`. */
  freshen(kind: Kind, maxAgeMs: number): Promise<unknown> | undefined {
    const running = this.instances.flatMap(
      ({ ready }, index) => ready?.lister.freshen(kind, index === 0 ? maxAgeMs : Infinity) ?? [],
    );
    return running.length > 0 ? Promise.all(running) : undefined;
  }

  isBehind(kind: Kind): boolean {
    return this.instances.some(({ ready }) => ready?.lister.isBehind(kind));
  }

  /** A shared server logs as much as any client has wanted. Returns a promise if the server has to be told. */
  wantLogs(level: string): Promise<unknown> | undefined {
    if (level === this.#logLevel || (!this.owner && this.#logLevel !== undefined && reaches(level, this.#logLevel)))
      return undefined;
    this.#logLevel = level;
    return Promise.all(this.instances.map(({ ready }) => ready?.watch.setLogLevel(level)));
  }

  /** Passes a client's notification to the instances that are running. */
  notify(method: string, params: Body): void {
    for (const { ready } of this.instances) void ready?.link.notify(method, params);
  }

  #changed(): void {
    for (const { ready } of this.instances) {
      if (!ready || this.#briefed.has(ready)) continue;
      this.#briefed.add(ready);
      this.#dispatcher.lastUsedAt = this.#site.clock.now();
      if (this.#logLevel !== undefined) void ready.watch.setLogLevel(this.#logLevel);
      void this.#cache?.save();
    }
    this.subscriptions.restore();
    this.#dispatcher.changed();
    this.changes.emit();
    this.#restIfIdle();
  }

  #restIfIdle(): void {
    const { clock, settings } = this.#site;
    const idleTimeout = this.#onlyToList ? 0 : settings.idleTimeout;
    if (idleTimeout === undefined || !this.best.ready) {
      this.#idleAlarm.clear();
      return;
    }
    const now = clock.now();
    const restAt = this.#dispatcher.lastUsedAt + idleTimeout;
    if (this.isUnused && restAt <= now) this.tell("rest");
    else this.#idleAlarm.ringBy(restAt > now ? restAt : now + (settings.idleTimeout ?? Infinity));
  }
}
