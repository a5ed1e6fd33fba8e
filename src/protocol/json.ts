import { isUtf8 } from "node:buffer";

declare const brand: unique symbol;

/**
 * The UTF-8 bytes of some JSON, held one byte to a character ("latin1").
 *
 * Payloads pass through upkeep in this form and are never decoded, so 64-bit numbers, key order and unknown fields
 * survive. It is a string rather than a Buffer because V8 slices and joins strings without copying them.
 * Write it to a stream with the encoding `BYTES`.
 */
export type Json = string & { readonly [brand]: true };

export const BYTES = "latin1";
export const EMPTY_OBJECT = "{}" as Json;

const BEYOND_ASCII = /[\u0080-\uffff]/;

/** Bytes from outside, not yet known to be JSON. Invalid UTF-8 becomes U+FFFD. */
export function bytesOf(buffer: Buffer): string {
  return (isUtf8(buffer) ? buffer : Buffer.from(buffer.toString())).toString(BYTES);
}

/** Decodes UTF-8 bytes that are held one to a character. */
export function textOf(bytes: string): string {
  return BEYOND_ASCII.test(bytes) ? Buffer.from(bytes, BYTES).toString() : bytes;
}

const PLAIN_NAME = /^[\w./-]{0,128}$/;

export function encode(value: unknown): Json {
  if (typeof value === "string" && PLAIN_NAME.test(value)) return `"${value}"` as Json;
  const text = JSON.stringify(value) ?? "null";
  return (BEYOND_ASCII.test(text) ? Buffer.from(text).toString(BYTES) : text) as Json;
}

export function decode(json: Json | undefined): unknown {
  return json === undefined ? undefined : JSON.parse(textOf(json));
}

const NEEDS_DECODING = /[\\\u0080-\u00ff]/;

/** The string that `json` holds, or undefined if it holds anything else. */
export function decodeString(json: Json | undefined): string | undefined {
  if (json?.[0] !== '"') return undefined;
  return NEEDS_DECODING.test(json) ? (decode(json) as string) : json.slice(1, -1);
}

export type JsonObject = Readonly<Record<string, unknown>>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** For reading a peer's data without trusting its shape: whatever is not an object reads as an empty one. */
export function asObject(value: unknown): JsonObject {
  return isObject(value) ? value : {};
}

export const decodeObject = (json: Json | undefined): JsonObject => asObject(decode(json));

/** An object's members in order. A key is the bytes between its quotes, with needless escapes removed. */
export type Members = Map<string, Json>;

export function joinMembers(members: Iterable<readonly [string, Json]>): Json {
  let text = "";
  for (const [key, value] of members) text += `${text ? "," : ""}"${key}":${value}`;
  return `{${text}}` as Json;
}

/** Avoids `join`, which copies, so that a result that is never written costs nothing. */
export function joinItems(items: readonly Json[]): Json {
  let text = "";
  for (const item of items) text += text ? `,${item}` : item;
  return `[${text}]` as Json;
}

/** The key under which `Members` holds a name. */
export const keyOf = (name: string): string => encode(name).slice(1, -1);

/** A copy to keep. A slice would keep the whole message that it was cut from in memory. */
export const detached = <T extends string>(slice: T): T => structuredClone(slice);
