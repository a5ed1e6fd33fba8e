// Turns HTTP failures into faults. Messages name a server only by its origin, because a path or query may hold a key.
import type { Redact } from "../../base/redact.ts";
import { oneLine } from "../../base/text.ts";
import { type Fault, FaultError } from "../../lifecycle/cause.ts";
import { classifyError } from "../../lifecycle/classify-error.ts";
import { parseRetryAfter } from "../../lifecycle/retry-after.ts";
import { textOf } from "../../protocol/json.ts";
import { type Response, readError } from "../../protocol/message.ts";
import { readServerOutput } from "../../protocol/server-output.ts";
import type { RequestFailure, TransportOptions } from "../transport.ts";
import { challengeOf, type Head, headerOf, mediaTypeOf, resolveUrl } from "./head.ts";

type FaultOptions = Pick<TransportOptions, "clock" | "redact">;

/** The statuses with which a server rejects a request before running it. */
const REJECTIONS = new Set([401, 403, 404, 429]);
/** OpenSSL's codes for bytes that were damaged on their way. */
const DAMAGED_RECORD = /RECORD|PACKET_LENGTH|WRONG_VERSION_NUMBER/;
const MAX_QUOTE_LENGTH = 200;
/** Far more than is shown, so that a secret is masked whole before the text is cut. */
const MAX_SCANNED_LENGTH = 65_536;

/**
 * Makes untrusted text safe for a message. Error pages often repeat the URL, so queries and credentials are cut out.
 */
export function quote(text: string, redact: Redact): string {
  const masked = redact(text.slice(0, MAX_SCANNED_LENGTH));
  return oneLine(masked.replace(/\?[^\s"']+/g, "").replace(/\/\/[^\s/@]+@/g, "//"), MAX_QUOTE_LENGTH);
}

/** The failure of a request that hit a network error, before or after it was written. */
export function networkFailure(error: Error, sent: boolean, url: URL, redact: Redact): RequestFailure {
  return { fault: networkFault(error, sent, url, redact), delivery: sent ? "unknown" : "not-sent" };
}

function networkFault(error: Error, sent: boolean, { origin }: URL, redact: Redact): Fault {
  if (error instanceof FaultError) return error.fault;
  const fault = classifyError(error);
  if (fault?.kind === "tls" && !(sent && DAMAGED_RECORD.test(fault.code))) {
    return { ...fault, message: `TLS with ${origin} failed (${fault.code})` };
  }
  if (fault?.kind === "unreachable" && !sent) return { ...fault, message: `Can't reach ${origin} (${fault.code})` };
  // On a socket that was open, even ETIMEDOUT or a damaged TLS record says only that this one socket is lost.
  if (fault?.kind === "unreachable" || fault?.kind === "tls" || fault?.kind === "stream-closed") {
    const { code } = fault;
    return { kind: "stream-closed", code, message: `The connection to ${origin} was cut (${code})`, error };
  }
  return { kind: "protocol", message: `HTTP with ${origin} failed: ${quote(String(error), redact)}`, error };
}

/** A response other than 2xx. `body` is as much of it as came in time. */
export function refusal(head: Head, body: string, url: URL, options: FaultOptions): RequestFailure {
  const { status } = head;
  const response = readServerOutput(body).messages.find(
    (message): message is Response => message.kind === "response" && message.error !== undefined,
  );
  const pageText = mediaTypeOf(head) === "text/html" ? "" : textOf(body);
  const reason = quote(response?.error ? readError(response.error).message : pageText, options.redact);
  const message = `${url.origin} answered HTTP ${status}${reason && `: ${reason}`}`;
  return {
    fault: status === 401 ? unauthorized(head, message) : httpFault(head, message, url, options),
    delivery: REJECTIONS.has(status) ? "rejected" : "unknown",
    status,
    ...(response && { response }),
    ...(reason && { reason }),
  };
}

function unauthorized(head: Head, message: string): Fault {
  const challenge = challengeOf(head);
  return { kind: "unauthorized", message, ...(challenge && { challenge }) };
}

function httpFault(head: Head, message: string, url: URL, { clock, redact }: FaultOptions): Fault {
  const { status } = head;
  const retryAfterMs = parseRetryAfter(headerOf(head, "retry-after"), clock.date());
  const target = status < 400 ? resolveUrl(headerOf(head, "location"), url) : undefined;
  return {
    kind: "http",
    status,
    message,
    ...(retryAfterMs !== undefined && { retryAfterMs }),
    ...(target && { hint: redirectHint(target, url, redact) }),
  };
}

function redirectHint(target: URL, url: URL, redact: Redact): string {
  // Behind a proxy that terminates TLS, a server may believe that its scheme is http. Credentials must not be sent
  // there.
  const losesTls = url.protocol === "https:" && target.protocol === "http:" && target.hostname === url.hostname;
  if (losesTls) {
    const secure = quote(url.origin + target.pathname, redact);
    return `It redirects to plain http, as a server behind a proxy may by mistake. Try setting "url" to ${secure}`;
  }
  return `It redirects to ${quote(target.origin + target.pathname, redact)}. If that is the server, set "url" to it: upkeep follows only a few 307 or 308 redirects, within one origin.`;
}

/** The fault for a request whose answer was to come on the GET stream. `outage` is why there is no such stream. */
export function unanswered({ status }: Head, url: URL, outage: Fault): Fault {
  const accepted = `${url.origin} accepted the request (HTTP ${status}) without an answer`;
  return { ...outage, message: `${accepted}, and no GET stream can bring one: ${outage.message}` };
}

/** The fault for an HTTP+SSE server that opens its stream for a POST too, so that no error triggers the fallback. */
export function olderTransport(url: URL): Fault {
  return {
    kind: "protocol",
    message: `${url.origin} opened an HTTP+SSE stream instead of answering`,
    hint: 'Set "transport" to "sse" for this server.',
  };
}

/** The fault for a 2xx with the wrong content, such as a web page. `wanted` names what was expected. */
export function unexpectedContent(head: Head, url: URL, wanted: string, redact: Redact): Fault {
  const type = quote(mediaTypeOf(head), redact) || "no content type";
  return {
    kind: "protocol",
    message: `${url.origin} sent HTTP ${head.status} (${type}) instead of ${wanted}`,
    hint: 'Check that "url" is the server\'s MCP endpoint, and that no login page or proxy answers in its place.',
  };
}
