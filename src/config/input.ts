// A config as people write it.

/** `"500ms"`, `"30s"`, `"5m"`, `"1h"`, or milliseconds. */
export type Duration = string | number;

/** `"64MB"`, or bytes. */
export type Size = string | number;

/** Which calls that may have run are sent again after a lost connection. */
export type Replay = "never" | "safe" | "idempotent" | "always";

/** The keys that go on a server or under `defaults`. */
export interface SettingsConfig {
  /** For the spawn, handshake and first listing together. Default: 2m, or 30s for a URL. */
  startTimeout?: Duration;
  /** The silence that a call tolerates; progress renews it. Default: 5m. */
  callTimeout?: Duration;
  /** The longest that a call may run, progress or not. Default: 1h. */
  maxCallTime?: Duration;
  /** How long a call waits for a connection or a slot. Default: 1m. */
  waitTimeout?: Duration;
  /** How long running calls may take to finish before a stop. Default: 10s. */
  drainTimeout?: Duration;
  /** How long a process may take to end. Default: 5s. */
  closeTimeout?: Duration;
  /** The silence after which a probe goes out. Default: 15s. */
  probeInterval?: Duration;
  /** Default: 5s. */
  probeTimeout?: Duration;
  /** Unanswered probes in a row that make a server `unresponsive`. Default: 3. */
  probeMisses?: number;
  /** Calls in flight at once. Default: 256. */
  maxConcurrent?: number;
  /** Calls that may wait. Default: 1024. */
  maxQueue?: number;
  /** At most 256MB. Default: 64MB. */
  maxMessageSize?: Size;
  /** The delay between attempts doubles from `initial` (250ms) to `max` (30s). */
  backoff?: { initial?: Duration; max?: Duration };
  /** Failures in a row that park a server. Default: 10. */
  maxFailures?: number;
  /** How often a parked server is tried again. Default: 2m. */
  parkedInterval?: Duration;
  /** How long a connection must last to clear the count of failures. Default: 10s. */
  stableAfter?: Duration;
  /** Default: `"safe"`. */
  replay?: Replay;
  /** The server's protocol era. Default: `"auto"`. */
  era?: "auto" | "modern" | "legacy";
  /** Default: true. */
  enabled?: boolean;
  /** Start on the first call. Default: false. */
  lazy?: boolean;
  /** Stop after this long without a call. Default: `"off"`. */
  idleTimeout?: Duration | false;
  /** Default: 1. */
  instances?: number;
  /** `"project"` gives each project an instance of its own, and `"client"` each client. Default: `"shared"`. */
  isolation?: "shared" | "project" | "client";
  /** With `isolation: "client"`, how many clients may have an instance at once. Default: 16. */
  maxClients?: number;
  /** Folders that the server is told of. */
  roots?: readonly string[];
  /** Hold back a tool that is new or has changed since the first listing, until it is approved. Default: false. */
  pin?: boolean;
  tools?: {
    /** Globs. */
    include?: readonly string[];
    exclude?: readonly string[];
    overrides?: Readonly<Record<string, { callTimeout?: Duration; replay?: Replay }>>;
  };
}

interface EntryConfig extends SettingsConfig {
  /** Inferred where absent. */
  transport?: "stdio" | "http" | "streamable-http" | "sse";
  /** Other clients' name for `transport`. */
  type?: "stdio" | "http" | "streamable-http" | "sse";
  /** Other clients' spelling of `enabled: false`. */
  disabled?: boolean;
  /** A file of `NAME=value` lines, beneath `env`. */
  envFile?: string;
  /** Like `envFile`, but only for placeholders: the server is not given the rest. */
  variablesFile?: string;
}

/** A process that speaks MCP on its stdin and stdout. */
export interface CommandConfig extends EntryConfig {
  command: string;
  args?: readonly string[];
  env?: Readonly<Record<string, string>>;
  cwd?: string;
}

/** Most servers need none of this: `upkeep login` registers a client by itself. */
export interface OAuthConfig {
  /** With `"client_credentials"`, the client acts for itself and needs no login. Default: `"authorization_code"`. */
  grant?: "authorization_code" | "client_credentials";
  /** A client that was registered by hand. */
  clientId?: string;
  clientSecret?: string;
  /** For `private_key_jwt`: a PEM file, or PEM text. */
  privateKey?: string;
  /** Default: RS256, or the one for the key's curve. */
  algorithm?: "RS256" | "RS384" | "RS512" | "PS256" | "PS384" | "PS512" | "ES256" | "ES384" | "ES512";
  /** Your client ID metadata document, for authorization servers that take one. */
  clientMetadataUrl?: string;
  /** The only authorization server to use. */
  issuer?: string;
  /** Default: those that the server asks for. */
  scopes?: string | readonly string[];
  /** On loopback. Default: `http://127.0.0.1:PORT/callback`, with a free port. */
  redirectUri?: string;
}

/** How a URL is reached. `ca`, `cert` and `key` are PEM files, or PEM text. */
export interface AccessConfig {
  /** With false, no OAuth token is sent. */
  oauth?: OAuthConfig | boolean;
  /** Trusted beside the usual roots. */
  ca?: string;
  /** A client certificate. */
  cert?: string;
  /** Its key, unless that is in `cert`. */
  key?: string;
}

/** A server reached over HTTP. */
export interface UrlConfig extends EntryConfig, AccessConfig {
  url: string;
  headers?: Readonly<Record<string, string>>;
}

/** One entry of `mcpServers`. */
export type ServerConfig = CommandConfig | UrlConfig;

/** A whole config. */
export interface FleetConfig {
  /** For editors. */
  $schema?: string;
  mcpServers?: Readonly<Record<string, ServerConfig>>;
  defaults?: SettingsConfig;
  /** How long a merged listing waits for servers that are starting. Default: 5s. */
  listWait?: Duration;
  /** Processes that may start at once. Default: 4. */
  maxStarting?: number;
  /** Over all calls. Default: 512MB. */
  maxBufferedSize?: Size;
  /** For the gateway: `/mcp` lists three tools, to search for the others and call them. Default: false. */
  toolSearch?: boolean;
  /** For the gateway: `Host` and `Origin` values to accept beside the local ones. */
  allowedHosts?: readonly string[];
  allowedOrigins?: readonly string[];
}
