import { request as httpRequest, type IncomingMessage, type RequestOptions } from "node:http";
import { formatDuration, oneLine } from "../../base/text.ts";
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

/** An action's answer waits for a drain and a start, which upkeep bounds; this catches an upkeep that has frozen. */
const LIMITS_MS = { GET: 5_000, POST: 15 * 60_000 };
const MAX_ANSWER_BYTES = 64 * 2 ** 20;

export async function ask<T>(upkeep: Upkeep, method: "GET" | "POST", path: string): Promise<T> {
  const signal = AbortSignal.timeout(LIMITS_MS[method]);
  const options = { ...upkeep.address, method, path: `${upkeep.prefix}/api${path}`, agent: false, signal };
  const { status, body } = await exchange(options).catch((cause) => {
    const reason = signal.aborted ? `within ${formatDuration(LIMITS_MS[method])}` : `(${errorCode(cause) ?? cause})`;
    throw new CommandError(EXIT.noUpkeep, `${upkeep.label} did not answer ${reason}`, "Check that it is running.", {
      cause,
    });
  });
  if (status === 200 && body) return body as T;
  if (status === 401) {
    throw new CommandError(EXIT.failed, `${upkeep.label} refused the token`, "Set UPKEEP_TOKEN to its admin token.");
  }
  const hint = body && "error" in body ? oneLine(String(body.error)) : "Check that this address is upkeep's.";
  throw new CommandError(EXIT.failed, `${upkeep.label} gave an unexpected answer (HTTP ${status})`, hint);
}

async function exchange(options: RequestOptions): Promise<{ status: number | undefined; body: object | undefined }> {
  const request = options.protocol === "https:" ? (await import("node:https")).request : httpRequest;
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request(options, resolve).on("error", reject).end();
  });
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response) {
    size += chunk.length;
    if (size > MAX_ANSWER_BYTES) throw new Error("the answer is too large");
    chunks.push(chunk);
  }
  return { status: response.statusCode, body: parseObject(Buffer.concat(chunks).toString()) };
}

function parseObject(text: string): object | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return typeof value === "object" && value !== null ? value : undefined;
  } catch {
    return undefined;
  }
}
