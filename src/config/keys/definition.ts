// Every config key, defined once. Validation, defaults, spelling suggestions, the TypeScript types and the JSON Schema
// all come from here. A key's doc comment is what editors show for it, in TypeScript and in JSON alike. The build
// fails if a key has none, or if its "Default:" differs from the real one.
import { withDefault, withKeyDefaults } from "./field.ts";
import {
  anyObject,
  choice,
  closedObject,
  commandLine,
  duration,
  flag,
  identifier,
  integer,
  list,
  map,
  matching,
  messageSize,
  named,
  object,
  objectOrFlag,
  objectOrOff,
  period,
  periodOrOff,
  refined,
  scalar,
  size,
  sizeOrOff,
  strictObject,
  text,
  textOrList,
  textRecord,
  transport,
} from "./fields.ts";
import { allowances, rate } from "./grant-fields.ts";

const replay = named("replay", choice("never", "safe", "idempotent", "always"));

export const BACKOFF_KEYS = {
  /** The first delay. Default: 250ms. */
  initial: withDefault(period, "250ms"),
  /** The longest delay. Default: 30s. */
  max: withDefault(period, "30s"),
};

export const TOOL_OVERRIDE_KEYS = {
  /** The silence that a call to this tool tolerates. */
  callTimeout: period,
  /** Whether a call to this tool that may have run is sent again. */
  replay,
};

export const TOOLS_KEYS = {
  /** Globs over the server's own tool names. Default: all. */
  include: list(text),
  /** Globs. They win over `include`. */
  exclude: withDefault(list(text), []),
  /** Settings for single tools, by name. */
  overrides: withDefault(map(closedObject(TOOL_OVERRIDE_KEYS)), {}),
};

export const HEALTH_CHECK_KEYS = {
  /** The server's own name for a tool that it lists as read-only. */
  tool: text,
  /** What the tool is called with. */
  arguments: anyObject,
  /** The time from the end of one check to the next. Default: 1m. */
  interval: withDefault(period, "1m"),
};

/** The keys that go on a server or under `defaults`. */
export const SETTINGS_KEYS = {
  /** For the spawn, handshake and first listing together. Default: 2m, or 30s for a URL. */
  startTimeout: withDefault(period, "2m"),
  /** The silence that a call tolerates. Progress renews it. Default: 5m. */
  callTimeout: withDefault(period, "5m"),
  /** The longest that a call may run, progress or not. Default: 1h. */
  maxCallTime: withDefault(period, "1h"),
  /** How long a call waits for a connection or a slot. Default: 1m. */
  waitTimeout: withDefault(duration, "1m"),
  /** How long running calls may take to finish before a stop. Default: 10s. */
  drainTimeout: withDefault(duration, "10s"),
  /** How long a process may take to end. Default: 5s. */
  closeTimeout: withDefault(period, "5s"),
  /** When the server ends, leave the processes running that it has detached, such as a browser. Default: false. */
  keepDetached: withDefault(flag, false),
  /** The silence after which a probe goes out. Default: 15s. */
  probeInterval: withDefault(period, "15s"),
  /** How long a probe may take. Default: 5s. */
  probeTimeout: withDefault(period, "5s"),
  /** Unanswered probes in a row that make a server `unresponsive`. Default: 3. */
  probeMisses: withDefault(integer(1), 3),
  /** Call a read-only tool on an interval, and show the server as failing while that fails. */
  healthCheck: objectOrOff(HEALTH_CHECK_KEYS, "tool"),
  /** A program and its arguments, run with the incident as JSON on stdin when one opens and when it closes. */
  onIncident: commandLine,
  /** Calls in flight at once. Default: 256. */
  maxConcurrent: withDefault(integer(1), 256),
  /** Calls that may wait. Default: 1024. */
  maxQueue: withDefault(integer(0), 1024),
  /** The largest message. At most 256MB. Default: 64MB. */
  maxMessageSize: withDefault(messageSize, "64MB"),
  /** Drain and restart a server whose processes use more than this. Default: `"off"`. */
  maxMemory: withDefault(sizeOrOff, "off"),
  /** Paths or globs, relative to `cwd` or else to the config. The server restarts when they change. */
  watch: textOrList,
  /** On a planned restart, start the new process before the old one stops. Default: false. */
  overlap: withDefault(flag, false),
  /** The delay between attempts, which doubles. */
  backoff: withKeyDefaults(
    refined(
      closedObject(BACKOFF_KEYS),
      ({ initial = 0, max = Infinity }) => initial <= max,
      'a range whose "initial" is no longer than its "max"',
    ),
  ),
  /** Failures in a row that park a server. Default: 10. */
  maxFailures: withDefault(integer(1), 10),
  /** How often a parked server is tried again. Default: 2m. */
  parkedInterval: withDefault(period, "2m"),
  /** How long a connection must last to clear the count of failures. Default: 10s. */
  stableAfter: withDefault(duration, "10s"),
  /** Which calls that may have run are sent again after a lost connection. Default: `"safe"`. */
  replay: withDefault(replay, "safe"),
  /** Tell a client in words, in its first tool result after a restart, that the server's state is gone. Default: true. */
  restartNotice: withDefault(flag, true),
  /** The server's protocol era. Default: `"auto"`. */
  era: withDefault(choice("auto", "modern", "legacy"), "auto"),
  /** A disabled server is listed as `stopped`. Default: true. */
  enabled: withDefault(flag, true),
  /** Start on the first call. Default: false. */
  lazy: withDefault(flag, false),
  /** Stop after this long without a call. Default: `"off"`. */
  idleTimeout: withDefault(periodOrOff, "off"),
  /** How many to run. Default: 1. */
  instances: withDefault(integer(1, 64), 1),
  /** `"project"` gives each project an instance of its own, and `"client"` each client. Default: `"shared"`. */
  isolation: withDefault(choice("shared", "project", "client"), "shared"),
  /** `"client"` tells the server just its clients' capabilities, with an instance for each set. Default: `"all"`. */
  capabilities: withDefault(choice("all", "client"), "all"),
  /** With `isolation`, how many clients may have an instance at once. Default: 16. */
  maxClients: withDefault(integer(1), 16),
  /** Folders that the server is told of. */
  roots: list(text),
  /** Which tools are served, and how. */
  tools: withKeyDefaults(object(TOOLS_KEYS)),
  /** Hold back a tool that is new or has changed since the first listing, until `upkeep approve`. Default: false. */
  pin: withDefault(flag, false),
  /** Install an `npx` or `uvx` package once, and fall back if a release fails. Off in the library. Default: true. */
  managedInstall: withDefault(flag, true),
  /** Inferred where absent. A URL is then tried as Streamable HTTP, and as HTTP+SSE. */
  transport,
};

/** The keys of a server that runs as a process. */
export const COMMAND_KEYS = {
  /** The program. No shell is involved. */
  command: text,
  /** Its arguments. */
  args: list(scalar),
  /** Variables on top of the base environment. */
  env: textRecord,
  /** The working folder. */
  cwd: text,
};

export const ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512"] as const;

export const OAUTH_KEYS = {
  /** With `"client_credentials"`, the client acts for itself and needs no login. Default: `"authorization_code"`. */
  grant: choice("authorization_code", "client_credentials"),
  /** A client that was registered by hand. */
  clientId: identifier,
  /** That client's secret. */
  clientSecret: identifier,
  /** For `private_key_jwt`: a PEM file, or PEM text. */
  privateKey: text,
  /** What `privateKey` signs with. Default: RS256, or the one for the key's curve. */
  algorithm: choice(...ALGORITHMS),
  /** Your client ID metadata document, for authorization servers that take one. */
  clientMetadataUrl: text,
  /** The only authorization server to use, by the name that its metadata gives. */
  issuer: text,
  /** In place of those that the server asks for. */
  scopes: textOrList,
  /** A loopback URL that is registered for the client. Default: `http://127.0.0.1:PORT/callback`, with a free port. */
  redirectUri: text,
  /** With false, no `resource` parameter is sent, for authorization servers that refuse it. Default: true. */
  resource: flag,
};

/** The keys of a server that is reached over HTTP. */
export const URL_KEYS = {
  /** The address of an HTTP server. */
  url: text,
  /** Sent with every request. */
  headers: textRecord,
  /** A shell command that prints more headers as a JSON object. It runs at every start and after a 401. */
  headersHelper: text,
  /** The OAuth client. Most servers need none of it. With false, no token is sent. */
  oauth: objectOrFlag(OAUTH_KEYS),
  /** Trusted beside the usual roots: a PEM file, or PEM text. */
  ca: text,
  /** A client certificate: a PEM file, or PEM text. */
  cert: text,
  /** The key of `cert`, unless that holds both. */
  key: text,
};

/** The keys that go on either kind of server, but not under `defaults`. */
export const COMMON_KEYS = {
  /** A file of `NAME=value` lines, beneath `env`. */
  envFile: text,
  /** A file of `NAME=value` lines that only placeholders see. */
  variablesFile: text,
  /** Other clients' name for `transport`. */
  type: transport,
  /** Other clients' spelling of `enabled: false`. Default: false. */
  disabled: withDefault(flag, false),
};

/** All the keys that go only on a server. */
export const LAUNCH_KEYS = { ...COMMAND_KEYS, ...URL_KEYS, ...COMMON_KEYS };

export const GRANT_KEYS = {
  /** A claim's name, such as `"groups"` or `"scope"`, or a nested claim's path, such as `"realm_access.roles"`. */
  claim: text,
  /** What the claim must be, or contain. */
  value: scalar,
  /** `SERVER` or `SERVER:TOOL`, with globs, as for `upkeep token create --allow`. */
  allow: allowances,
  /** This grant allows only the tools that declare `readOnlyHint`. */
  readOnly: flag,
  /** Each person's rate limit, such as `"60/m"`. */
  rate,
};

export const OIDC_KEYS = {
  /** The identity provider's URL, as in the `iss` claim of its tokens. */
  issuer: text,
  /** What a token's `aud` claim must contain. Usually upkeep's public URL, such as `https://mcp.example.com/mcp`. */
  audience: textOrList,
  /** What each claim's value gives access to. A token that matches none is refused. */
  grants: list(strictObject(GRANT_KEYS, "claim", "value", "allow")),
  /** The scopes that clients are told to ask for. Default: those that `grants` name. */
  scopes: textOrList,
  /** Trusted for the provider beside the usual roots: a PEM file, or PEM text. */
  ca: text,
};

/** The keys at the top level, beside `mcpServers` and `defaults`. */
export const FLEET_KEYS = {
  /** How long a handshake or listing on /mcp waits for servers that are starting. Default: 5s. */
  listWait: withDefault(duration, "5s"),
  /** Processes that may start at once. Default: 4. */
  maxStarting: withDefault(integer(1), 4),
  /** Bytes held over all calls. Default: 512MB. */
  maxBufferedSize: withDefault(size, "512MB"),
  /** The gateway's `/mcp` lists three tools, to search for the others and call them. Default: false. */
  toolSearch: withDefault(flag, false),
  /** A `redis://` or `rediss://` URL, through which replicas share their state. `${VAR}` is expanded. */
  store: text,
  /** A file that gets one JSON line for each call, refusal and admin action, or "log" for upkeep's own log. */
  audit: text,
  /** Single sign-on: `/mcp` accepts the JWTs of this identity provider. `${VAR}` is expanded. */
  oidc: strictObject(OIDC_KEYS, "issuer", "audience", "grants"),
  /** `Host` values that the gateway accepts beside the local ones. */
  allowedHosts: withDefault(
    list(matching(/^([\w.-]+|\[[\dA-Fa-f:.]+\])(:\d+)?$/, 'a host, such as "mcp.example.com"')),
    [],
  ),
  /** `Origin` values that the gateway accepts beside the local ones. */
  allowedOrigins: withDefault(
    list(matching(/^[A-Za-z][\w+.-]*:\/\/[^\s/*?#]+\/?$/, 'an origin, such as "https://app.example.com"')),
    [],
  ),
};
