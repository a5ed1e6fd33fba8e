// The storage of named tokens. One record holds them all, so that a request needs at most one read.
import { createHash, randomBytes } from "node:crypto";
import { type Clock, systemClock } from "../base/clock.ts";
import type { Rate } from "../base/rate.ts";
import { NAMED_TOKEN_PREFIX } from "../base/redact.ts";
import { asObject } from "../protocol/json.ts";
import type { Store } from "../store/store.ts";
import type { Allowance } from "./grant.ts";
import { sealValues, type Values } from "./sealed-values.ts";

export const TOKENS_SPACE = "tokens";
export const TOKENS_KEY = "named";
const FORMAT_VERSION = 1;
/**
 * Goes before the stored hash of a token that expires. A release that knows no expiry then never finds the token, and
 * so refuses it, while it still lists, keeps and revokes it, and accepts all the others.
 */
const EXPIRING = "expiring:";
const LOCK_WAIT_MS = 20_000;
/** How long an upkeep process relies on one read of the tokens. */
export const TOKEN_CACHE_MS = 100;

const BEARER = new RegExp(`^[Bb][Ee][Aa][Rr][Ee][Rr] +(${NAMED_TOKEN_PREFIX}[\\w-]{43})$`);

export interface TokenSettings {
  readonly name: string;
  /** A monitor token can only read status, events and metrics, so `allow` does not apply to it. */
  readonly monitor: boolean;
  readonly allow: readonly Allowance[];
  readonly readOnly: boolean;
  readonly rate?: Rate;
  /** ISO 8601. */
  readonly createdAt: string;
  /** ISO 8601. Without it, the token lasts until it is revoked. */
  readonly expiresAt?: string;
}

export interface NamedToken extends TokenSettings {
  /**
   * A random id that is never shown. It owns the token's sessions and tasks, so a new token that reuses a name inherits
   * nothing.
   */
  readonly id: string;
  readonly hash: string;
  /** What fills `${caller:NAME}`. Only the token itself opens `sealed`. */
  readonly values?: { readonly names: readonly string[]; readonly sealed: string };
}

/** The stored tokens are not in a format that this version knows. */
export class TokenFormatError extends Error {}

/** A token is 256 random bits, so a fast hash with no salt is as hard to reverse as any. */
export const hashOf = (secret: string) => createHash("sha256").update(secret).digest("hex");

export const storedHash = ({ hash }: NamedToken): string => hash.replace(EXPIRING, "");

/** The named token in an Authorization header, if it holds something of that shape. */
export const offeredToken = (authorization: string): string | undefined => BEARER.exec(authorization)?.[1];

/** In milliseconds since 1970, or Infinity. */
export const expiryOf = ({ expiresAt }: TokenSettings): number =>
  expiresAt === undefined ? Infinity : Date.parse(expiresAt);

export function parseTokens(text: string | undefined): NamedToken[] {
  if (text === undefined) return [];
  let stored: unknown;
  try {
    stored = JSON.parse(text);
  } catch {
    throw new TokenFormatError("they are not JSON");
  }
  const { version, tokens } = asObject(stored);
  if (version !== FORMAT_VERSION) throw new TokenFormatError(`their format version is not ${FORMAT_VERSION}`);
  if (!Array.isArray(tokens) || !tokens.every(isToken)) throw new TokenFormatError("one of them is malformed");
  return tokens;
}

const isString = (value: unknown) => typeof value === "string";
const isPositive = (value: unknown) => typeof value === "number" && value > 0;

function isToken(value: unknown): value is NamedToken {
  const { id, hash, name, createdAt, monitor, readOnly, allow, rate, expiresAt, values } = asObject(value);
  const { names, sealed } = asObject(values);
  return (
    [id, hash, name, createdAt].every(isString) &&
    [monitor, readOnly].every((flag) => typeof flag === "boolean") &&
    Array.isArray(allow) &&
    allow.map(asObject).every(({ server, tool }) => isString(server) && (tool === undefined || isString(tool))) &&
    (rate === undefined || [asObject(rate).requests, asObject(rate).perMs].every(isPositive)) &&
    (expiresAt === undefined || (isString(expiresAt) && Number.isFinite(Date.parse(expiresAt)))) &&
    (values === undefined || (isString(sealed) && Array.isArray(names) && names.every(isString)))
  );
}

export async function listTokens(store: Store): Promise<NamedToken[]> {
  return parseTokens(await store.get(TOKENS_SPACE, TOKENS_KEY));
}

/** Resolves to the secret, which is stored only as a hash, or to undefined if the name is taken. */
export async function createToken(
  store: Store,
  settings: TokenSettings,
  values: Values = {},
): Promise<string | undefined> {
  const secret = NAMED_TOKEN_PREFIX + randomBytes(32).toString("base64url");
  const names = Object.keys(values);
  const token: NamedToken = {
    ...settings,
    id: randomBytes(16).toString("hex"),
    hash: (settings.expiresAt === undefined ? "" : EXPIRING) + hashOf(secret),
    ...(names.length > 0 && { values: { names, sealed: sealValues(values, secret) } }),
  };
  const isNew = await edit(store, (tokens) =>
    tokens.some(({ name }) => name === settings.name) ? tokens : [...tokens, token],
  );
  return isNew ? secret : undefined;
}

/** Resolves to whether the token existed, once no upkeep process can still have it cached. */
export async function revokeToken(store: Store, name: string, clock: Clock = systemClock): Promise<boolean> {
  const wasThere = await edit(store, (tokens) => tokens.filter((token) => token.name !== name));
  if (wasThere) await new Promise<void>((resolve) => clock.after(TOKEN_CACHE_MS, resolve));
  return wasThere;
}

/** Edits under the lock, because a concurrent creation could otherwise restore a token that is being revoked. */
function edit(store: Store, addOrRemove: (tokens: NamedToken[]) => NamedToken[]): Promise<boolean> {
  return store.lock(TOKENS_SPACE, TOKENS_KEY, AbortSignal.timeout(LOCK_WAIT_MS), async () => {
    const before = await listTokens(store);
    const tokens = addOrRemove(before);
    if (tokens.length === before.length) return false;
    await store.set(TOKENS_SPACE, TOKENS_KEY, JSON.stringify({ version: FORMAT_VERSION, tokens }));
    return true;
  });
}
