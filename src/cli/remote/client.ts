import { request as httpRequest, type IncomingMessage, type RequestOptions } from "node:http";
import { formatDuration, oneLine } from "../../base/text.ts";
import { asObject, BYTES, bytesOf, decode, decodeString, type Json } from "../../protocol/json.ts";
import { LineSplitter } from "../../protocol/lines.ts";
import { membersOf, Scanner } from "../../protocol/scanner.ts";
import { errorCode } from "../../store/home.ts";
import { CommandError, EXIT } from "../exit.ts";

/** A running upkeep process, and the address of its API. */
export interface UpkeepProcess {
  /** The name to print, such as "wrap 4242" or a URL. */
  readonly label: string;
  /** Identifies the process in `--json` output. */
  readonly identity: { readonly command: string; readonly pid: number } | { readonly url: string };
  readonly address: RequestOptions;
  /** The path before /api, if a proxy adds one. */
  readonly prefix: string;
}

interface Query {
  readonly method: "GET" | "POST";
  readonly path: string;
  readonly idleTimeoutMs: number;
  readonly body?: Json;
  /** Asks for an answer in JSON lines, of which the last is the outcome. */
  readonly onProgress?: (progress: Json) => void;
}

/**
 * Socket idle timeouts. upkeep bounds its own waits, so these only catch a frozen process. A stream sends heartbeats,
 * but a start is silent until it ends.
 */
export const IDLE_TIMEOUT_MS = { read: 5_000, stream: 60_000, start: 15 * 60_000 };
/** The largest `maxMessageSize`, plus room for the envelope. */
const MAX_LINE_BYTES = 257 * 2 ** 20;

export async function callApi<T>(upkeep: UpkeepProcess, method: "GET" | "POST", path: string): Promise<T> {
  const idleTimeoutMs = method === "GET" ? IDLE_TIMEOUT_MS.read : IDLE_TIMEOUT_MS.start;
  return asObject(decode(await callApiRaw(upkeep, { method, path, idleTimeoutMs }))) as T;
}

/** Returns the response body unparsed. A 502 that carries a server's JSON-RPC error is returned too. */
export async function callApiRaw(upkeep: UpkeepProcess, query: Query): Promise<Json> {
  const { status, json } = await exchange(upkeep, query).catch((cause) => {
    const message = `${upkeep.label} did not answer (${errorCode(cause) ?? cause.message})`;
    throw new CommandError(EXIT.noUpkeep, message, "Check that it is running.", { cause });
  });
  if (json && (status === 200 || (status === 502 && membersOf(json).has("rpcError")))) return json;
  if (status === 401) {
    throw new CommandError(EXIT.failed, `${upkeep.label} refused the token`, "Set UPKEEP_TOKEN to its admin token.");
  }
  const hint = oneLine(decodeString(membersOf(json).get("error")) ?? "Check that this address is upkeep's.");
  if (status === 409) throw new CommandError(EXIT.failed, `${upkeep.label} has not done that`, hint);
  throw new CommandError(EXIT.failed, `${upkeep.label} gave an unexpected answer (HTTP ${status})`, hint);
}

async function exchange(upkeep: UpkeepProcess, query: Query): Promise<{ status?: number; json?: Json }> {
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

async function send({ address, prefix }: UpkeepProcess, query: Query): Promise<IncomingMessage> {
  const { method, path, idleTimeoutMs, body, onProgress } = query;
  const open = address.protocol === "https:" ? (await import("node:https")).request : httpRequest;
  const request = open({ ...address, method, path: `${prefix}/api${path}`, agent: false, timeout: idleTimeoutMs });
  if (body) request.setHeader("content-type", "application/json");
  if (onProgress) request.setHeader("accept", "application/x-ndjson");
  request.on("timeout", () => request.destroy(new Error(`silent for ${formatDuration(idleTimeoutMs)}`)));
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
