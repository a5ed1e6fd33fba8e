import type { Clock } from "../../base/clock.ts";
import type { Quota } from "../../base/quota.ts";
import { type Redact, redactor } from "../../base/redact.ts";
import type { Launch, ServerSpec, Settings } from "../../config/settings.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import type { KnownEras, Opening } from "../../lifecycle/eras.ts";
import { NO_PROBE_RECORDS, type ProbeRecords } from "../../lifecycle/fatal-probes.ts";
import { FIRST_STYLE, type ProbeStyle } from "../../lifecycle/probes.ts";
import type { Profile } from "../../protocol/eras.ts";
import type { Json } from "../../protocol/json.ts";
import { CookieJar } from "../../transports/http/cookie-jar.ts";
import { Catalog } from "../catalog/catalog.ts";
import type { Client, ServerNotification } from "../client.ts";
import type { Runtime } from "../runtime.ts";
import { PoolCredentials } from "../server/credentials.ts";
import type { ServerLog } from "../server/log.ts";
import { PoolSecrets } from "../server/secrets.ts";
import type { StartGate } from "../start-gate.ts";
import type { EffectQueue } from "./effect-queue.ts";
import { UrlElicitations } from "./url-elicitations.ts";

/** What a server has shown of itself. It is kept from one connection to the next. */
export interface LearnedTraits {
  eras?: KnownEras;
  /** This holds for the next attempt, even after a failed start, or a slow server would be killed at every one. */
  diesOnDiscover?: boolean;
  /** What the server accepted after it had refused a client's whole profile, and which profile that was. */
  reduced?: Pick<Opening, "capabilities" | "version"> & { readonly profile: string };
  /** The server's URL answered only the older HTTP+SSE transport. */
  sse?: boolean;
  /** The last process crashed, so the files of its managed install are checked before they run again. */
  doubtsInstall?: boolean;
  probe: ProbeStyle;
  probeRecords: ProbeRecords;
  /** A session was renewed because every probe erred, and none has worked since. */
  errsOnEveryProbe?: boolean;
  /** A start has already asked for every kind of listing, only to cache them. */
  hasFilledCache?: boolean;
  /** The server asked for roots outside any call, when its modern client could not be asked. */
  wantsRoots?: boolean;
  /** The roots that the client then gave, within its next call. */
  roots?: Json;
}

const noTraits = (): LearnedTraits => ({ probe: FIRST_STYLE, probeRecords: NO_PROBE_RECORDS });

/** A config entry with its variables filled in for one pool. */
export interface ResolvedConfig
  extends Pick<ServerSpec, "commands" | "readAgain" | "perCaller" | "deniedHint" | "refusedStartHint"> {
  readonly launch: Launch;
  readonly settings: Settings;
  readonly secrets: readonly string[];
  /** Identifies the entry as it was written, before its variables were filled in. */
  readonly definition?: string;
  /** What `watch` is relative to where there is no `cwd`. */
  readonly folder?: string;
  /** An instance that was started only to list keeps running, since its client is about to call it. */
  readonly staysAfterListing?: boolean;
}

/** The project that a pool serves, under `isolation: "project"`. */
export interface Project {
  readonly folder: string;
}

/** What a server gives each of its pools. None of it changes while the server exists. */
export interface ServerContext {
  readonly name: string;
  /** The config file that the server is in, if any. */
  readonly file?: string;
  readonly runtime: Runtime;
  readonly gate: StartGate;
  readonly log: ServerLog;
  readonly quota: Quota;
  readonly effectQueue: EffectQueue;
  /** The cache is not used after the server has failed, even by a later process, until it has started again. */
  readonly remembersFailures?: boolean;
  /** Reads the server's entry again, since what had broken it has been fixed. */
  entryFixed(): void;
}

export interface PoolOptions {
  readonly config: ResolvedConfig;
  readonly project?: Project;
  /** What the server is told of the pool's clients, where that is not the default. */
  readonly profile?: Profile;
  /** The roots that all the pool's clients have, as they gave them. */
  readonly roots?: Json;
  /** What another pool of the same server has learned already. */
  readonly traits?: LearnedTraits;
  /** Asked before a call or a listing starts the pool. Returns the reason if it may not start now. */
  readonly refuseStart?: () => Fault | undefined;
}

/** The little that a pool's parts need of the pool itself. */
export interface PoolCallbacks {
  /** The one client that the pool serves, or undefined if the pool is shared. */
  owner(): Client | undefined;
  /** Takes a notification that belongs to no call. */
  broadcast(notification: ServerNotification): void;
  hasWaitingCalls(): boolean;
  /** The pool is lazy, and runs only because there was no catalog. */
  isOnlyToList(): boolean;
  /** Someone has logged in to the server. */
  loggedIn(): void;
}

/** Secrets from earlier versions of an entry stay masked, since a process that is draining still knows them. */
const MAX_SECRETS = 1_000;

/** It knows tokens by their shape, and runs last, so that a secret with a token in it is masked whole. */
const maskTokens = redactor([]);

/**
 * What the parts of one pool share: services that are fixed, the config that a reload replaces as a whole, and the
 * traits that connections learn. Read the config at each use, and keep no copy of it.
 */
export class PoolContext {
  readonly name: string;
  readonly file: string | undefined;
  readonly runtime: Runtime;
  readonly clock: Clock;
  readonly gate: StartGate;
  readonly log: ServerLog;
  readonly effectQueue: EffectQueue;
  readonly remembersFailures: boolean;
  readonly project: Project | undefined;
  readonly profile: Profile | undefined;
  readonly roots: Json | undefined;
  readonly catalog: Catalog;
  readonly login: PoolCredentials;
  readonly secrets: PoolSecrets;
  readonly urlElicitations = new UrlElicitations();
  readonly owner: PoolCallbacks["owner"];
  readonly broadcast: PoolCallbacks["broadcast"];
  readonly hasWaitingCalls: PoolCallbacks["hasWaitingCalls"];
  readonly isOnlyToList: PoolCallbacks["isOnlyToList"];
  readonly refuseStart: PoolOptions["refuseStart"];
  /** Counts the reloads that have changed how the server is started. */
  launchVersion = 0;
  #config: ResolvedConfig;
  #traits: LearnedTraits;
  #cookies: CookieJar;
  #secrets: readonly string[] = [];
  #redact: Redact;

  constructor(
    server: ServerContext,
    { config, project, profile, roots, traits, refuseStart }: PoolOptions,
    callbacks: PoolCallbacks,
  ) {
    this.name = server.name;
    this.file = server.file;
    this.runtime = server.runtime;
    this.clock = server.runtime.clock;
    this.gate = server.gate;
    this.log = server.log;
    this.effectQueue = server.effectQueue;
    this.remembersFailures = server.remembersFailures ?? false;
    this.project = project;
    this.profile = profile;
    this.roots = roots;
    this.catalog = new Catalog(config.settings.tools, config.launch.kind === "url");
    this.login = new PoolCredentials(this, callbacks.loggedIn);
    this.secrets = new PoolSecrets(this, server.entryFixed);
    this.owner = callbacks.owner;
    this.broadcast = callbacks.broadcast;
    this.hasWaitingCalls = callbacks.hasWaitingCalls;
    this.isOnlyToList = callbacks.isOnlyToList;
    this.refuseStart = refuseStart;
    this.#config = config;
    this.#traits = traits ?? noTraits();
    this.#cookies = new CookieJar(this.clock);
    this.#redact = this.#redactorWith(config.secrets);
  }

  get config(): ResolvedConfig {
    return this.#config;
  }

  get launch(): Launch {
    return this.#config.launch;
  }

  get settings(): Settings {
    return this.#config.settings;
  }

  get traits(): LearnedTraits {
    return this.#traits;
  }

  get cookies(): CookieJar {
    return this.#cookies;
  }

  get redact(): Redact {
    return this.#redact;
  }

  /** Takes a new config. If the server is now started in another way, what was learned about it no longer holds. */
  reconfigure(config: ResolvedConfig, launchChanged: boolean): void {
    this.#config = config;
    if (launchChanged) this.launchVersion++;
    // A cookie may stand for the credentials that have just been replaced.
    if (launchChanged) this.#cookies = new CookieJar(this.clock);
    this.#redact = this.#redactorWith(config.secrets);
    if (launchChanged) this.#traits = noTraits();
  }

  learnSecrets(secrets: readonly string[]): void {
    const added = secrets.filter((secret) => !this.#secrets.includes(secret));
    if (added.length === 0) return;
    this.login.learn(added);
    this.#redact = this.#redactorWith([...this.#config.secrets, ...secrets]);
  }

  #redactorWith(secrets: readonly string[]): Redact {
    const earlier = this.#secrets.filter((secret) => !secrets.includes(secret)).slice(0, MAX_SECRETS);
    this.#secrets = [...secrets, ...earlier];
    const redact = this.login.redactor([...this.#secrets, ...(this.runtime.secrets ?? [])]);
    const cookies = this.#cookies;
    return (text, state) => maskTokens(cookies.redact(redact(text, state), state));
  }
}
