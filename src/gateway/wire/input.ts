import { isUtf8 } from "node:buffer";
import { BYTES, type Json } from "../../protocol/json.ts";
import {
  type ClientInput,
  ErrorCode,
  errorAnswer,
  NULL_ID,
  readClientInput,
  writeResponse,
} from "../../protocol/message.ts";
import type { Outline } from "../../protocol/outline.ts";

const BOM = "\xef\xbb\xbf";
const NOT_UTF8 = { refusal: writeResponse(NULL_ID, errorAnswer(ErrorCode.parse, "Malformed JSON: it is not UTF-8")) };

/** One line or body from a client; undefined if it is blank. */
export function readInput(buffer: Buffer, outline?: Outline): ClientInput | undefined {
  if (!isUtf8(buffer)) return NOT_UTF8;
  const bytes = buffer.toString(BYTES);
  if (bytes[0] === "{") return readClientInput(bytes, outline);
  const rest = bytes.startsWith(BOM) ? bytes.slice(BOM.length) : bytes;
  return /\S/.test(rest) ? readClientInput(rest, outline) : undefined;
}

const ID = String.raw`"id"\s*:\s*(-?\d+|"[ !#-[\]-~]*")`;
/** A member whose value is a plain string, as `jsonrpc` and `method` are. */
const PLAIN = String.raw`"\w+"\s*:\s*"[^"\\]*"`;
const ID_FIRST = new RegExp(String.raw`^\s*\{\s*(?:${PLAIN}\s*,\s*)*${ID}\s*,`);
const ID_LAST = new RegExp(String.raw`,\s*${ID}(?:\s*,\s*${PLAIN})*\s*\}\s*$`);

/**
 * Finds the id of a request that is too large to read, in its first or last bytes, so that its sender gets an error.
 */
export function requestIdAtEdge(head: string, tail: string): Json | undefined {
  if (!head.includes('"method"') && !tail.includes('"method"')) return undefined;
  return (ID_FIRST.exec(head) ?? ID_LAST.exec(tail))?.[1] as Json | undefined;
}
