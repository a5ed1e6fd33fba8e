// The types of a config as people write it. The keys and their doc comments are in keys/definition.ts.
import type { COMMAND_KEYS, COMMON_KEYS, FLEET_KEYS, OAUTH_KEYS, SETTINGS_KEYS, URL_KEYS } from "./keys/definition.ts";
import type { InputOf } from "./keys/field.ts";
import type { HeadersCallback } from "./settings.ts";

/** The keys that go on a server or under `defaults`. */
export interface SettingsConfig extends Omit<InputOf<typeof SETTINGS_KEYS>, "transport"> {}

interface EntryConfig extends InputOf<typeof SETTINGS_KEYS>, InputOf<typeof COMMON_KEYS> {}

/** A process that speaks MCP on its stdin and stdout. */
export interface CommandConfig
  extends EntryConfig,
    Required<Pick<InputOf<typeof COMMAND_KEYS>, "command">>,
    Omit<InputOf<typeof COMMAND_KEYS>, "command"> {}

/** Most servers need none of this: `upkeep login` registers a client by itself. */
export interface OAuthConfig extends InputOf<typeof OAUTH_KEYS> {}

/** The OAuth client and the certificates with which a URL is reached. */
export interface AccessConfig extends Pick<InputOf<typeof URL_KEYS>, "oauth" | "ca" | "cert" | "key"> {}

/** A server reached over HTTP. */
export interface UrlConfig
  extends EntryConfig,
    Required<Pick<InputOf<typeof URL_KEYS>, "url">>,
    Omit<InputOf<typeof URL_KEYS>, "url" | "headers"> {
  /** Sent with every request. A function is called before each one. */
  headers?: InputOf<typeof URL_KEYS>["headers"] | HeadersCallback;
}

/** One entry of `mcpServers`. */
export type ServerConfig = CommandConfig | UrlConfig;

/** A whole config. */
export interface FleetConfig extends Omit<InputOf<typeof FLEET_KEYS>, "store"> {
  /** For editors. */
  $schema?: string;
  /** The servers, by name. */
  mcpServers?: Readonly<Record<string, ServerConfig>>;
  /** Settings for every server. */
  defaults?: SettingsConfig;
}
