// What the supervisor runs on, once a config has been read. It loads no parser or validator, so `wrap` stays small.
import type { ReplayPolicy } from "../lifecycle/replay.ts";
import { FLEET_KEYS, HEALTH_CHECK_KEYS, SETTINGS_KEYS, type TOOL_OVERRIDE_KEYS } from "./keys/definition.ts";
import { defaultsOf, type OutputOf, type ResolvedOf } from "./keys/field.ts";
import type { CallerValues } from "./variables/caller.ts";
import type { CommandOutputs, SecretCommand } from "./variables/commands.ts";

/** Durations are in milliseconds, sizes in bytes, and `roots` are absolute paths. */
export interface Settings extends Omit<ResolvedOf<typeof SETTINGS_KEYS>, "transport" | "idleTimeout"> {
  /** Undefined where it is off. */
  readonly idleTimeout: number | undefined;
  readonly tools: ResolvedOf<typeof SETTINGS_KEYS>["tools"] & {
    /** The replay policy of any tool without an override. Only `attach` sets it, since it can't list tools in advance. */
    readonly replayFor?: (tool: string) => ReplayPolicy;
  };
}

export type HealthCheck = Exclude<Settings["healthCheck"], false | undefined>;
export type ToolSettings = Settings["tools"];
export type ToolOverride = OutputOf<typeof TOOL_OVERRIDE_KEYS>;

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

/** No interface is assignable to a `Record`, so any object but a promise passes, and its values are checked when used. */
type GivenHeaders =
  | Readonly<Record<string, string | undefined>>
  | Iterable<readonly [string, string]>
  | (object & { readonly then?: never });

/** Returns the headers for one request. */
export type HeadersCallback = (context: {
  readonly server: string;
  /** Aborted when the answer is no longer awaited. */
  readonly signal: AbortSignal;
  /** The server has answered 401 to headers that this function returned, so a cached token needs renewing. */
  readonly unauthorized: boolean;
}) => GivenHeaders | PromiseLike<GivenHeaders>;

export interface UrlLaunch {
  readonly kind: "url";
  /** Without credentials: those have become an `authorization` header. */
  readonly url: string;
  /** Names are in lower case. */
  readonly headers: Readonly<Record<string, string>>;
  /** Only a program that uses the library can give one. */
  readonly headersCallback?: HeadersCallback;
  /** If it is undefined, Streamable HTTP is tried first, and HTTP+SSE if the URL refuses that. */
  readonly transport: "http" | "sse" | undefined;
  readonly tls?: TlsSettings;
  /** With false, no token is sent even if one is stored. */
  readonly oauth?: OAuthSettings | false;
}

/** Each value is PEM text, not a file name. */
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
  /** Whether the `resource` parameter is sent. If it is undefined, a refresh does as its login did. */
  readonly resource?: boolean;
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
  /** What relative paths in the entry are resolved against. */
  readonly folder?: string;
  /** The environment variables that the entry refers to. */
  readonly variables: readonly string[];
  /** The command or URL with placeholders unexpanded, so that it is the same for every client. */
  readonly definition?: string;
  /** The commands that must be run before `launch` is whole. */
  readonly commands?: readonly SecretCommand[];
  /** Set if the entry takes values from files or commands. Reads the files again, and runs nothing. */
  readAgain?(outputs?: CommandOutputs): ServerSpec;
  /** Reads the entry again with a client's variables and, with `isolation: "project"`, in its folder. */
  adapt?(workspace: Workspace): ServerSpec;
  /** Set if the entry uses `${caller:NAME}`. `launch` is then a broken one that says so, and nothing can start it. */
  readonly perCaller?: PerCaller;
  /** What to do about a 401 that comes with no advice of its own. */
  readonly deniedHint?: string;
  /** Is added to the advice for a start that the server has refused. */
  readonly refusedStartHint?: string;
}

export interface PerCaller {
  /** The values that a caller must have, sorted. */
  readonly names: readonly string[];
  /** The launch with stand-ins for the values. It is only for display. */
  readonly shown: Launch;
  /** The entry as it reads for one caller. A value that does not suit its place yields a broken launch. */
  read(values: CallerValues): ServerSpec;
}

export interface Workspace {
  readonly folder: string;
  readonly env: Readonly<Record<string, string>>;
  /** The client's variables that choose an account, a cluster or an environment. An older `attach` sends none. */
  readonly context?: Readonly<Record<string, string>>;
}

/** `store` may hold a password. Without a `store`, state is kept in files. */
export interface FleetSettings extends ResolvedOf<typeof FLEET_KEYS> {
  /** The largest message that a client may send: the largest `maxMessageSize` of the defaults and the servers. */
  readonly maxMessageSize: number;
}

export interface FleetSpec {
  readonly servers: readonly ServerSpec[];
  readonly settings: FleetSettings;
}

const { transport, idleTimeout, ...defaults } = defaultsOf(SETTINGS_KEYS);

export const DEFAULT_SETTINGS: Settings = { ...defaults, idleTimeout: idleTimeout || undefined };

export const DEFAULT_CHECK_INTERVAL = HEALTH_CHECK_KEYS.interval.default.value;

/** Shorter than a command's `startTimeout`, because a URL has nothing to install before it answers. */
export const URL_START_TIMEOUT = 30_000;

export const DEFAULT_FLEET_SETTINGS: FleetSettings = {
  ...defaultsOf(FLEET_KEYS),
  maxMessageSize: DEFAULT_SETTINGS.maxMessageSize,
};
