import type { Clock } from "../../base/clock.ts";
import { formatDuration, formatSize, oneLine } from "../../base/text.ts";
import { VERSION } from "../../base/version.ts";
import { isSecure } from "../../config/oidc.ts";
import { asObject, BYTES, type JsonObject } from "../../protocol/json.ts";
import { BodyBuffer } from "../../transports/http/body-buffer.ts";
import { createDispatcher } from "../../transports/http/dispatcher.ts";
import { networkFailure } from "../../transports/http/faults.ts";

const TIMEOUT_MS = 5_000;
const MAX_SIZE = 2 ** 20;
const MAX_REDIRECTS = 3;

export interface FetchContext {
  readonly clock: Clock;
  /** PEM text that is trusted beside the usual roots. */
  readonly ca: string | undefined;
  readonly signal: AbortSignal;
}

/** The provider has answered, but not with a JSON document. It may have the document at another address. */
export class NoDocumentError extends Error {}

/** Fetches a public document, through the proxy that servers are reached by. An error's message can be logged. */
export async function fetchJson(url: URL, context: FetchContext, redirects = 0): Promise<JsonObject> {
  const shown = oneLine(`${url.protocol}//${url.host}${url.pathname}`, 200);
  if (!isSecure(url)) throw new NoDocumentError(`${shown} is not HTTPS`);
  const { status, location, text } = await get(url, context);
  const isRedirect = status >= 300 && status < 400 && typeof location === "string" && URL.canParse(location, url.href);
  if (isRedirect && redirects < MAX_REDIRECTS) return fetchJson(new URL(location, url), context, redirects + 1);
  if (status >= 500 || status === 429) throw new Error(`${shown} answered HTTP ${status}`);
  if (status !== 200) throw new NoDocumentError(`${shown} answered HTTP ${status}`);
  if (text === undefined) throw new NoDocumentError(`${shown} is larger than ${formatSize(MAX_SIZE)}`);
  try {
    return asObject(JSON.parse(text));
  } catch {
    throw new NoDocumentError(`${shown} is not JSON`);
  }
}

async function get(url: URL, { clock, ca, signal }: FetchContext) {
  signal.throwIfAborted();
  const sockets = createDispatcher(url, ca === undefined ? undefined : { ca });
  const cutOff = () => void sockets.destroy().catch(() => {});
  let timedOut = false;
  const timer = clock.after(TIMEOUT_MS, () => {
    timedOut = true;
    cutOff();
  });
  signal.addEventListener("abort", cutOff);
  try {
    const { statusCode, headers, body } = await sockets.dispatcher.request({
      method: "GET",
      path: url.pathname + url.search,
      headers: { accept: "application/json, application/jwk-set+json", "user-agent": `upkeep/${VERSION}` },
    });
    return { status: statusCode, location: headers.location, text: await readText(body) };
  } catch (error) {
    if (timedOut) throw new Error(`${url.origin} did not answer within ${formatDuration(TIMEOUT_MS)}`);
    if (!(error instanceof Error)) throw error;
    throw new Error(networkFailure(error, false, url, (text) => text).fault.message);
  } finally {
    timer.cancel();
    signal.removeEventListener("abort", cutOff);
    cutOff();
  }
}

/** Resolves to undefined if the body is too large. */
async function readText(body: AsyncIterable<Buffer>): Promise<string | undefined> {
  const buffer = new BodyBuffer(MAX_SIZE);
  for await (const chunk of body) if (!buffer.push(chunk)) return undefined;
  // Unlike `toString`, a decoder drops a byte order mark.
  return new TextDecoder().decode(Buffer.from(buffer.bytes(), BYTES));
}
