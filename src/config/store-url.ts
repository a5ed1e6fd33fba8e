import { KeyError } from "./error.ts";
import type { Environment } from "./variables/environment.ts";
import { percentDecoded } from "./variables/secrets.ts";
import { Variables } from "./variables/variables.ts";

const HINT =
  'Write it as "redis://:PASSWORD@HOST:6379/0", or with rediss:// for TLS. Percent-encode a password\'s / ? # and %.';

/** Returns the value of `store` with its variables expanded. No error quotes it, since it may hold a password. */
export function readStoreUrl(given: string, env: Environment, folder: string): string {
  const text = new Variables(env, { folder }).expand(given, ["store"]);
  const url = URL.canParse(text) ? new URL(text) : undefined;
  const isRedis = url && /^rediss?:$/.test(url.protocol) && url.hostname !== "" && /^(?:\/\d*)?$/.test(url.pathname);
  if (!isRedis || url.search || url.hash || !isDecodable(url.username + url.password))
    throw new KeyError(["store"], "must be a Redis URL", HINT);
  return url.href;
}

export function secretsOfStore(store: string | undefined): string[] {
  const password = store === undefined ? "" : new URL(store).password;
  return password === "" ? [] : [password, percentDecoded(password)];
}

const isDecodable = (text: string) => !text.includes("%") || percentDecoded(text) !== text;
