// What the supervisor runs on, once a config has been read. It loads no parser, so `wrap` stays small.
import type { ReplayPolicy } from "../lifecycle/replay.ts";

export interface ToolOverride {
  readonly callTimeout?: number;
  readonly replay?: ReplayPolicy;
}

export interface ToolSettings {
  /** Globs. Where absent, every tool is included. */
  readonly include?: readonly string[];
  readonly exclude: readonly string[];
  readonly overrides: ReadonlyMap<string, ToolOverride>;
}

/** Durations are in milliseconds, sizes in bytes. */
export interface Settings {
  readonly startTimeout: number;
  readonly callTimeout: number;
  readonly maxCallTime: number;
  readonly waitTimeout: number;
  readonly drainTimeout: number;
  readonly closeTimeout: number;
  readonly probeInterval: number;
  readonly probeTimeout: number;
  readonly probeMisses: number;
  readonly maxConcurrent: number;
  readonly maxQueue: number;
  readonly maxMessageSize: number;
  readonly backoff: { readonly initial: number; readonly max: number };
  readonly maxFailures: number;
  readonly parkedInterval: number;
  readonly stableAfter: number;
  readonly replay: ReplayPolicy;
  readonly era: "auto" | "modern" | "legacy";
  readonly enabled: boolean;
  readonly lazy: boolean;
  readonly idleTimeout: number | undefined;
  readonly instances: number;
  readonly isolation: "shared" | "project" | "client";
  /** With `isolation: "client"`, how many clients may have an instance at once. */
  readonly maxClients: number;
  /** Absolute paths of folders. */
  readonly roots: readonly string[] | undefined;
  readonly tools: ToolSettings;
  readonly pin: boolean;
}

export interface CommandLaunch {
  readonly kind: "command";
  readonly command: string;
  readonly args: readonly string[];
  /** The entry's own variables. */
  readonly env: Readonly<Record<string, string>>;
  /** What the process inherits beneath `env`. */
  readonly baseEnv: Readonly<Record<string, string>>;
  readonly cwd: string | undefined;
}

export interface UrlLaunch {
  readonly kind: "url";
  /** Without credentials: those have become an `authorization` header. */
  readonly url: string;
  /** Names are in lower case. */
  readonly headers: Readonly<Record<string, string>>;
  /** Where undefined: Streamable HTTP, and HTTP+SSE on a transport mismatch. */
  readonly transport: "http" | "sse" | undefined;
  readonly tls?: TlsSettings;
  /** With false, no token is sent even if one is stored. */
  readonly oauth?: OAuthSettings | false;
}

/** The PEM text of each. */
export interface TlsSettings {
  /** Trusted beside the usual roots. */
  readonly ca?: string;
  readonly cert?: string;
  readonly key?: string;
}

export interface OAuthSettings {
  readonly grant?: "authorization_code" | "client_credentials";
  readonly clientId?: string;
  readonly clientSecret?: string;
  /** PKCS #8, with the JWS algorithm to sign with. */
  readonly privateKey?: { readonly pem: string; readonly algorithm: string };
  readonly clientMetadataUrl?: string;
  /** The only authorization server to use. */
  readonly issuer?: string;
  /** Separated by spaces. */
  readonly scope?: string;
  readonly redirectUri?: string;
}

/** An entry that can't be started. It shows in status with a `config` cause, while the others run. */
export interface BrokenLaunch {
  readonly kind: "broken";
  readonly message: string;
  readonly hint: string;
}

export type Launch = CommandLaunch | UrlLaunch | BrokenLaunch;

export interface ServerSpec {
  readonly name: string;
  readonly launch: Launch;
  readonly settings: Settings;
  /** Values that must appear in no output. */
  readonly secrets: readonly string[];
  /** The config file that the entry is in, if any. */
  readonly file?: string;
  /** The environment variables that the entry refers to. */
  readonly variables: readonly string[];
  /** What it launches, as written: the same wherever the entry is read. */
  readonly definition?: string;
  /** Reads the entry again with a client's variables and, with `isolation: "project"`, in its folder. */
  adapt?(place: Workspace): ServerSpec;
}

export interface Workspace {
  readonly folder: string;
  readonly env: Readonly<Record<string, string>>;
}

export interface FleetSettings {
  readonly listWait: number;
  readonly maxStarting: number;
  readonly maxBufferedSize: number;
  /** The largest message that a client may send: the largest `maxMessageSize` of the defaults and the servers. */
  readonly maxMessageSize: number;
  readonly toolSearch: boolean;
  readonly allowedHosts: readonly string[];
  readonly allowedOrigins: readonly string[];
  /** A Redis URL, which may hold a password. Without one, state is kept in files. */
  readonly store?: string;
}

export interface FleetSpec {
  readonly servers: readonly ServerSpec[];
  readonly settings: FleetSettings;
}

const SECOND = 1_000;
const MINUTE = 60 * SECOND;
const MB = 2 ** 20;

export const DEFAULT_SETTINGS: Settings = {
  startTimeout: 2 * MINUTE,
  callTimeout: 5 * MINUTE,
  maxCallTime: 60 * MINUTE,
  waitTimeout: MINUTE,
  drainTimeout: 10 * SECOND,
  closeTimeout: 5 * SECOND,
  probeInterval: 15 * SECOND,
  probeTimeout: 5 * SECOND,
  probeMisses: 3,
  maxConcurrent: 256,
  maxQueue: 1024,
  maxMessageSize: 64 * MB,
  backoff: { initial: 250, max: 30 * SECOND },
  maxFailures: 10,
  parkedInterval: 2 * MINUTE,
  stableAfter: 10 * SECOND,
  replay: "safe",
  era: "auto",
  enabled: true,
  lazy: false,
  idleTimeout: undefined,
  instances: 1,
  isolation: "shared",
  maxClients: 16,
  roots: undefined,
  tools: { exclude: [], overrides: new Map() },
  pin: false,
};

/** A URL has nothing to install before it answers. */
export const URL_START_TIMEOUT = 30 * SECOND;

export const DEFAULT_FLEET_SETTINGS: FleetSettings = {
  listWait: 5 * SECOND,
  maxStarting: 4,
  maxBufferedSize: 512 * MB,
  maxMessageSize: DEFAULT_SETTINGS.maxMessageSize,
  toolSearch: false,
  allowedHosts: [],
  allowedOrigins: [],
};
