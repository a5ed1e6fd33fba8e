// Finding messages in what servers really write: banners, log lines, byte-order marks, text run into a reply.
import { type Message, scanMessages } from "./message.ts";
import type { Outline } from "./outline.ts";
import { JsonError, Scanner } from "./scanner.ts";

export interface ServerOutput {
  readonly messages: readonly Message[];
  /** The bytes that were not JSON-RPC; empty if there were none. */
  readonly noise: string;
}

const BOM = "\xef\xbb\xbf";
const ENVELOPE_START = /\{\s*"(?:jsonrpc|id|result|error|method|params)"/g;
/** Each try can scan the whole line, so the number of tries is fixed to keep the cost linear. */
const MAX_TRIES = 8;
/**
 * The most JSON values that are read from one line. Millions of tiny ones would cost far more memory than their bytes.
 */
const MAX_VALUES = 1_000;
/** A failed scan costs an exception, which a flood of shorter lines would pay for every other byte. */
const SHORTEST_MESSAGE = '{"id":1,"result":{}}'.length;
const SERVER_REQUESTS = /^(?:ping|roots\/list|sampling\/createMessage|elicitation\/create)$/;

/** Reads one line of stdout, one SSE event or one HTTP body. */
export function readServerOutput(bytes: string, outline?: Outline): ServerOutput {
  let at = bytes.startsWith(BOM) ? BOM.length : 0;
  if (bytes.length < SHORTEST_MESSAGE) return { messages: [], noise: unlessBlank(bytes.slice(at)) };
  const messages: Message[] = [];
  let noise = "";
  const scanner = new Scanner(bytes, at, outline);
  for (let count = 0; count < MAX_VALUES; count++) {
    const value = scanNext(scanner);
    if (!value) break;
    if (value.messages.length > 0) messages.push(...value.messages);
    else noise += bytes.slice(at, value.end);
    if (value.last) return { messages, noise };
    at = value.end;
  }
  const rest = bytes.slice(at);
  const found = afterText(rest, outline);
  noise += rest.slice(0, found?.start);
  return { messages: messages.concat(found?.messages ?? []), noise: unlessBlank(noise) };
}

/** The messages in some bytes that may be cut short or hold something else, and none if they do. */
export function wholeMessages(bytes: string, outline?: Outline): readonly Message[] {
  const { messages, noise } = readServerOutput(bytes, outline);
  return noise === "" ? messages : [];
}

const unlessBlank = (bytes: string) => (bytes.trim() === "" ? "" : bytes);

function scanNext(
  scanner: Scanner,
  needsVersion = false,
): { messages: Message[]; end: number; last: boolean } | undefined {
  if (!scanner.atObject() && !scanner.atArray()) return undefined;
  try {
    const messages = scanMessages(scanner, needsVersion).filter((message) => message.kind !== "invalid");
    return { messages, end: scanner.position, last: scanner.atEnd() };
  } catch (error) {
    if (error instanceof JsonError) return undefined;
    throw error;
  }
}

/** A message that follows other text. It must end the line, or it could be a part of something else. */
function afterText(bytes: string, outline?: Outline): { messages: Message[]; start: number } | undefined {
  let tries = 0;
  for (const { index } of bytes.matchAll(ENVELOPE_START)) {
    if (++tries > MAX_TRIES) break;
    const value = scanNext(new Scanner(bytes, index, outline), true);
    if (value?.last && value.messages.some(isFromServer)) return { messages: value.messages, start: index };
  }
  return undefined;
}

/** A server that logs "received: {...}" is not asking upkeep to call a tool. */
function isFromServer(message: Message): boolean {
  return message.kind !== "request" || SERVER_REQUESTS.test(message.method);
}

const VERSION = String.raw`"jsonrpc"\s*:\s*"2\.0"`;
const ID = String.raw`"id"\s*:\s*"?(\d{1,15})(?:\.0)?"?`;
const ANSWER = `"(?:result|error)"`;
const [BOTH, OPENING] = [
  String.raw`(?:${VERSION}\s*,\s*${ID}|${ID}\s*,\s*${VERSION})`,
  String.raw`^(?:${BOM})?\s*\{\s*`,
];
const ID_FIRST = new RegExp(String.raw`${OPENING}(?:${BOTH}|${ID})\s*,\s*${ANSWER}`);
const ANSWER_FIRST = new RegExp(String.raw`${OPENING}(?:${VERSION}\s*,\s*)?${ANSWER}`);
const ID_LAST = new RegExp(String.raw`,\s*(?:${BOTH}|${ID})\s*\}\s*$`);

/**
 * Finds the id of an oversized or malformed response in its first or last bytes. Only an id at the envelope's own edge
 * counts, since one further in may belong to the payload.
 */
export function unreadableAnswerId(head: string, tail = ""): number | undefined {
  if (!head.includes('"jsonrpc"') && !tail.includes('"jsonrpc"')) return undefined;
  const match = ID_FIRST.exec(head) ?? (ANSWER_FIRST.test(head) ? ID_LAST.exec(tail) : null);
  return match ? Number(match.slice(1).find((digits) => digits !== undefined)) : undefined;
}
