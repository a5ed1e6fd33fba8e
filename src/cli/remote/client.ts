import { request as httpRequest, type IncomingMessage, type RequestOptions } from "node:http";
import { formatDuration, oneLine } from "../../base/text.ts";
import { asObject, BYTES, bytesOf, decode, decodeString, type Json } from "../../protocol/json.ts";
import { LineSplitter } from "../../protocol/lines.ts";
import { membersOf, Scanner } from "../../protocol/scanner.ts";
import { errorCode } from "../../store/home.ts";
import { CommandError, EXIT } from "../exit.ts";

/** A running upkeep, and the way to its API. */
export interface Upkeep {
  /** For people: "wrap 4242", or a URL. */
  readonly label: string;
  /** For `--json`. */
  readonly identity: { readonly command: string; readonly pid: number } | { readonly url: string };
  readonly address: RequestOptions;
  /** The path that /api is under, where a proxy has put it under one. */
  readonly prefix: string;
}

interface Query {
  readonly method: "GET" | "POST";
  readonly path: string;
  readonly silenceMs: number;
  readonly body?: Json;
  /** Asks for an answer in JSON lines, of which the last is the outcome. */
  readonly onProgress?: (progress: Json) => void;
}

/** upkeep bounds its own waits; these catch an upkeep that has frozen. A stream has a heartbeat, and a start has none. */
export const SILENCE_MS = { read: 5_000, stream: 60_000, start: 15 * 60_000 };
/** The largest `maxMessageSize`, and its wrapping. */
const MAX_LINE_BYTES = 257 * 2 ** 20;

export async function ask<T>(upkeep: Upkeep, method: "GET" | "POST", path: string): Promise<T> {
  const silenceMs = method === "GET" ? SILENCE_MS.read : SILENCE_MS.start;
  return asObject(decode(await askBytes(upkeep, { method, path, silenceMs }))) as T;
}

/** The answer as it came. A 502 counts as one: it is a server's refusal, in upkeep's words. */
export async function askBytes(upkeep: Upkeep, query: Query): Promise<Json> {
  const { status, json } = await exchange(upkeep, query).catch((cause) => {
    const message = `${upkeep.label} did not answer (${errorCode(cause) ?? cause.message})`;
    throw new CommandError(EXIT.noUpkeep, message, "Check that it is running.", { cause });
  });
  if (json && (status === 200 || (status === 502 && membersOf(json).has("rpcError")))) return json;
  if (status === 401) {
    throw new CommandError(EXIT.failed, `${upkeep.label} refused the token`, "Set UPKEEP_TOKEN to its admin token.");
  }
  const hint = oneLine(decodeString(membersOf(json).get("error")) ?? "Check that this address is upkeep's.");
  throw new CommandError(EXIT.failed, `${upkeep.label} gave an unexpected answer (HTTP ${status})`, hint);
}

async function exchange(upkeep: Upkeep, query: Query): Promise<{ status?: number; json?: Json }> {
  const response = await send(upkeep, query);
  let json: Json | undefined;
  const lines = new LineSplitter(MAX_LINE_BYTES, {
    line(line) {
      if (line.length === 0) return;
      const object = objectIn(line);
      const progress = query.onProgress && membersOf(object).get("progress");
      if (progress) query.onProgress?.(progress);
      else json = object;
    },
    overflow: () => response.destroy(new Error("the answer is too large")),
  });
  for await (const chunk of response) lines.push(chunk);
  lines.flush();
  return { status: response.statusCode, json };
}

async function send({ address, prefix }: Upkeep, query: Query): Promise<IncomingMessage> {
  const { method, path, silenceMs, body, onProgress } = query;
  const open = address.protocol === "https:" ? (await import("node:https")).request : httpRequest;
  const request = open({ ...address, method, path: `${prefix}/api${path}`, agent: false, timeout: silenceMs });
  if (body) request.setHeader("content-type", "application/json");
  if (onProgress) request.setHeader("accept", "application/x-ndjson");
  request.on("timeout", () => request.destroy(new Error(`silent for ${formatDuration(silenceMs)}`)));
  return new Promise((resolve, reject) => {
    request.on("response", resolve).on("error", reject);
    request.end(body && Buffer.from(body, BYTES));
  });
}

function objectIn(line: Buffer): Json | undefined {
  try {
    const scanner = new Scanner(bytesOf(line));
    return scanner.atObject() ? scanner.value() : undefined;
  } catch {
    return undefined;
  }
}
