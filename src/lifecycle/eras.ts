// How the handshake finds a server's era and transport: what a reply means, and what to try after a failure.
import type { Fault } from "./cause.ts";

/** The reply to a handshake request, reduced to the facts that the rules need. */
export interface Reply {
  /** What the JSON-RPC response carried. It is undefined if the request failed in the transport. */
  readonly response: "result" | "error" | undefined;
  /** The HTTP status, if the request's own POST was refused. */
  readonly status: number | undefined;
}

export interface DiscoverReply extends Reply {
  /** The eras in which the server offers a version that upkeep speaks. It is undefined if the reply lists none. */
  readonly offers: { readonly modern: boolean; readonly legacy: boolean } | undefined;
  /** The reply has an error code that only modern servers send. */
  readonly hasModernError: boolean;
  /** The fault to report if the server turns out not to be modern. */
  readonly fault: Fault;
}

/** After `legacy` and `unclear`, `initialize` is tried. After `failed`, it is not. */
export type DiscoverMeaning = "modern" | "legacy" | "unclear" | "failed";

/** What a reply to `server/discover` says about the server's era. */
export function interpretDiscover(reply: DiscoverReply): DiscoverMeaning {
  const { response, status = 0, offers, hasModernError, fault } = reply;
  if (offers?.modern && response === "result") return "modern";
  if (offers) return offers.legacy ? "legacy" : "failed";
  if (hasModernError) return "failed";
  if (response === "result" || isRejection(reply)) return "legacy";
  if (fault.kind === "http" && fault.retryAfterMs) return "failed";
  // Some legacy servers answer an unknown method with a 5xx, or take the request for a notification.
  return status >= 500 || fault.kind === "protocol" ? "unclear" : "failed";
}

/** Whether the server rejected the request itself, and not the credentials, the request rate or the connection. */
export function isRejection({ response, status = 0 }: Reply): boolean {
  return response === "error" || (status >= 400 && status < 500 && status !== 401 && status !== 429);
}

/** Whether this status, in reply to a handshake, suggests that the URL speaks the other HTTP transport. */
export function isTransportMismatch(status: number | undefined): boolean {
  return status === 400 || status === 404 || status === 405;
}

export interface FailedHandshake {
  readonly transport: "stdio" | "http" | "sse";
  readonly fault: Fault;
  /** The config names the era, so no other may be tried. */
  readonly eraIsFixed: boolean;
  /** The config names the transport, so no other may be tried. */
  readonly transportIsFixed: boolean;
  /** A server not known to be modern was sent `server/discover`, which makes some legacy servers exit. */
  readonly exposedToDiscover: boolean;
  /** The HTTP status that refused `initialize`, unless its body showed that the URL speaks Streamable HTTP. */
  readonly initializeStatus: number | undefined;
}

/** What to try on a new transport after a failed handshake, if anything. */
export function fallbackAfter(handshake: FailedHandshake): "legacy-era" | "sse" | "http" | undefined {
  const { transport, fault } = handshake;
  if (transport === "stdio") {
    const died = fault.kind === "exited" || fault.kind === "stream-closed";
    return died && !handshake.eraIsFixed && handshake.exposedToDiscover ? "legacy-era" : undefined;
  }
  if (handshake.transportIsFixed) return undefined;
  if (transport === "http") return isTransportMismatch(handshake.initializeStatus) ? "sse" : undefined;
  return fault.kind === "protocol" || (fault.kind === "http" && isTransportMismatch(fault.status)) ? "http" : undefined;
}

/** Orders the faults of a handshake and of its fallback, with the one to report first. A 401 is never hidden. */
export function rankFaults<T extends { readonly kind: Fault["kind"] }>(first: T, fallback: T): [T, T] {
  return first.kind === "unauthorized" ? [first, fallback] : [fallback, first];
}
