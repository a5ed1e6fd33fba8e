import type { Dispatcher } from "undici";
import { isLoopback } from "../../base/loopback.ts";
import { formatDuration, formatSize } from "../../base/text.ts";
import { VERSION } from "../../base/version.ts";
import { FaultError } from "../../lifecycle/cause.ts";
import { BYTES } from "../../protocol/json.ts";
import { BodyBuffer } from "../../transports/http/body-buffer.ts";
import { createDispatcher } from "../../transports/http/dispatcher.ts";
import { networkFailure, quote, refusal } from "../../transports/http/faults.ts";
import { type Head, headerOf, resolveUrl } from "../../transports/http/head.ts";
import { type OAuthContext, unauthorizedError } from "./context.ts";

const REQUEST_TIMEOUT_MS = 15_000;
const MAX_RESPONSE_SIZE = 2 ** 20;
const MAX_REDIRECTS = 5;
const TRANSIENT_HINT = "Any stored login is kept. Check the authorization server, and the way to it.";

type Read<T> = (head: Head, body: Dispatcher.ResponseData["body"]) => Promise<T>;

/**
 * Sends OAuth requests with the server's proxy and TLS settings, a deadline and a size cap. Requests throw
 * `FaultError`, or the reason of `signal`.
 */
export class OAuthHttp {
  readonly context: OAuthContext;
  readonly signal: AbortSignal;

  constructor(context: OAuthContext, signal: AbortSignal) {
    this.context = context;
    this.signal = signal;
  }

  /** Follows redirects only within the origin, and only those that keep the method. */
  readonly fetch = async (address: string | URL, init: RequestInit = {}): Promise<Response> => {
    let url = new URL(address);
    const followed = (init.method ?? "GET") === "GET" ? [301, 302, 303, 307, 308] : [307, 308];
    for (let redirects = 0; ; redirects++) {
      const { head, bytes } = await this.#fetchOnce(url, init);
      const { status } = head;
      const target = followed.includes(status) ? resolveUrl(headerOf(head, "location"), url) : undefined;
      if (target?.origin !== url.origin || redirects === MAX_REDIRECTS)
        return new Response(bytes === "" ? null : Buffer.from(bytes, BYTES), { status });
      url = target;
    }
  };

  /** Fetches only the status and headers from the MCP server, whose body may be an endless stream. */
  peek(url: URL, init: RequestInit): Promise<Head> {
    return this.#request(url, init, undefined, async (head) => head);
  }

  /** Requires HTTPS, except for the server's own origin, or when both the address and the server are on loopback. */
  requireSecureUrl(address: string | URL): URL {
    const url = new URL(address);
    const server = new URL(this.context.launch.url);
    const allowsPlainHttp = url.origin === server.origin || (isLoopback(url.hostname) && isLoopback(server.hostname));
    if (url.protocol === "https:" || (url.protocol === "http:" && allowsPlainHttp)) return url;
    const shown = quote(`${url.protocol}//${url.host}`, this.context.redact);
    throw unauthorizedError(`The login leads to ${shown}, which is not HTTPS`, "Tell whoever runs the server.");
  }

  /** A 5xx or a 429 is thrown here, so that its body can't be mistaken for an OAuth error. */
  #fetchOnce(url: URL, init: RequestInit): Promise<{ head: Head; bytes: string }> {
    return this.#request(url, init, TRANSIENT_HINT, async (head, body) => {
      const bytes = await readAll(body, url);
      if (head.status < 500 && head.status !== 429) return { head, bytes };
      throw new FaultError({ ...refusal(head, bytes, url, this.context).fault, hint: TRANSIENT_HINT });
    });
  }

  async #request<T>(url: URL, init: RequestInit, hint: string | undefined, read: Read<T>): Promise<T> {
    const { launch, clock, redact } = this.context;
    this.requireSecureUrl(url);
    this.signal.throwIfAborted();
    const sockets = createDispatcher(url, launch.tls);
    let timedOut = false;
    const cutOff = () => void sockets.destroy().catch(() => {});
    const timer = clock.after(REQUEST_TIMEOUT_MS, () => {
      timedOut = true;
      cutOff();
    });
    this.signal.addEventListener("abort", cutOff);
    try {
      const { statusCode, headers, body } = await sockets.dispatcher.request({
        path: url.pathname + url.search,
        method: init.method ?? "GET",
        headers: {
          "user-agent": `upkeep/${VERSION}`,
          ...(url.origin === new URL(launch.url).origin && launch.headers),
          ...Object.fromEntries(new Headers(init.headers)),
        },
        body: init.body ? String(init.body) : null,
      });
      // A body that is left unread fails when its socket is closed.
      body.on("error", () => {});
      return await read({ status: statusCode, headers }, body);
    } catch (error) {
      this.signal.throwIfAborted();
      if (error instanceof FaultError || !(error instanceof Error)) throw error;
      const fault = timedOut ? timeoutFault(url) : networkFailure(error, false, url, redact).fault;
      throw new FaultError(fault.kind === "tls" ? fault : { hint, ...fault });
    } finally {
      timer.cancel();
      this.signal.removeEventListener("abort", cutOff);
      cutOff();
    }
  }
}

function timeoutFault({ origin }: URL) {
  const message = `${origin} did not answer within ${formatDuration(REQUEST_TIMEOUT_MS)}`;
  return { kind: "unreachable", code: "ETIMEDOUT", message } as const;
}

async function readAll(body: AsyncIterable<Buffer>, { origin }: URL): Promise<string> {
  const buffer = new BodyBuffer(MAX_RESPONSE_SIZE);
  for await (const chunk of body) {
    if (buffer.push(chunk)) continue;
    const message = `${origin} sent an OAuth response larger than ${formatSize(MAX_RESPONSE_SIZE)}`;
    throw new FaultError({ kind: "too-large", message, hint: TRANSIENT_HINT });
  }
  return buffer.bytes();
}
