// Lists the keys of other clients that change how a server is run or reached, and that upkeep can't honour.
import { isObject } from "../protocol/json.ts";
import type { StrayKey } from "./spelling.ts";

export interface UnsupportedKey extends StrayKey {
  /** Why the entry is best left to its client. */
  readonly reason: string;
}

const FEATURES: readonly { readonly paths: readonly string[]; readonly reason: string; readonly advice: string }[] = [
  {
    paths: ["http_headers_helper"],
    reason: "its client runs a command for its headers",
    advice: 'upkeep does not run that command. Use "headers" or "headersHelper".',
  },
  {
    paths: [
      ...["authProviderType", "oauth_resource", "oauthResource", "oauth.callbackPort", "oauth.callback_port"],
      ...["oauth.authServerMetadataUrl", "oauth.authorizationUrl", "oauth.tokenUrl", "oauth.audiences"],
    ],
    reason: "its client has login settings for it",
    advice: 'upkeep logs in without it. Use "oauth.issuer", "oauth.redirectUri" or "headers" if that fails.',
  },
  {
    paths: ["client_cert", "client_key", "ssl_verify"],
    reason: "its client has TLS settings for it",
    advice: 'Use "ca", "cert" and "key".',
  },
  {
    paths: ["sandboxEnabled", "isolation.enabled"],
    reason: "its client runs it in a sandbox",
    advice: "upkeep runs the server without a sandbox.",
  },
  {
    paths: ["remote", "experimental_environment"],
    reason: "its client runs it on another machine",
    advice: "upkeep runs the server on this machine.",
  },
];

export function unsupportedKeys(entry: unknown): UnsupportedKey[] {
  return FEATURES.flatMap(({ paths, reason, advice }) =>
    paths.filter((path) => isTurnedOn(entry, path)).map((path) => ({ path: path.split("."), reason, advice })),
  );
}

const ONLY_FOR_PROCESSES = ["overlap", "maxMemory", "keepDetached"];

/** upkeep's own settings that do nothing on this entry, because its server is not a process of upkeep's. */
export function ineffectiveKeys(entry: unknown): StrayKey[] {
  const keys = isTurnedOn(entry, "url") ? ONLY_FOR_PROCESSES.filter((key) => isTurnedOn(entry, key)) : [];
  return keys.map((key) => ({ path: [key], advice: 'It applies only to a server with a "command".' }));
}

/** Returns true if the entry has a value at a dotted path that differs from what a client does by default. */
export function isTurnedOn(entry: unknown, path: string): boolean {
  const value = path.split(".").reduce((parent, key) => (isObject(parent) ? parent[key] : undefined), entry);
  if (path === "ssl_verify") return value !== undefined && value !== true;
  return Boolean(value) && value !== "local" && !(isObject(value) && value.enabled === false);
}
