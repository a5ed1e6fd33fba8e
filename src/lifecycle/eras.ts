// How a connection opens: in which era, over which transport, and what is tried next when the server refuses.
import type { Fault } from "./cause.ts";

type Era = "legacy" | "modern";
type TransportName = "stdio" | "http" | "sse";

/** How much of the client's capabilities is declared: all, only those that every legacy revision has, or none. */
export type CapabilityLevel = "all" | "basic" | "none";

/** One way to begin a connection: with `initialize` in the legacy era, or `server/discover` in the modern one. */
export interface Opening {
  readonly transport: TransportName;
  readonly era: Era;
  readonly capabilities: CapabilityLevel;
  /** The legacy revision to ask for. */
  readonly version: string;
}

/** What a server has shown of its eras: true where it has accepted one, and false where it has only taken the other. */
export type KnownEras = Readonly<Partial<Record<Era, boolean>>>;

export interface HandshakeRules {
  /** What the client would have sent, in the era that it speaks or the one that the config names. */
  readonly wanted: Opening;
  readonly eraIsFixed: boolean;
  readonly transportIsFixed: boolean;
  /** The levels that differ from each other for this client, from the most to the least. */
  readonly levels: readonly CapabilityLevel[];
  readonly known: KnownEras;
  /** The server has died of a `server/discover` that followed an unanswered `initialize`. */
  readonly diesOnDiscover?: boolean;
}

/** An opening that the server did not accept. */
export interface Refusal {
  readonly opening: Opening;
  readonly fault: Fault;
  /** The HTTP status, if the request's own POST was refused. */
  readonly status: number | undefined;
  /** The message of the JSON-RPC error, or else the plain text of the response. */
  readonly reason?: string;
  /** The kind of JSON-RPC error, if the server wrote one for this request. Only modern servers send a `modern` one. */
  readonly error: "modern" | "unknown-method" | "other" | undefined;
  /** The legacy revisions that the refusal names, newest first. */
  readonly offered: readonly string[];
}

/** How long `server/discover` may go unanswered before `initialize` is sent too. */
const DISCOVER_WAIT_MS = 1_000;
/** The reverse is much longer, since a legacy server that is only slow to start may mishandle `server/discover`. */
const INITIALIZE_WAIT_MS = 5_000;
/** How long an accepted opening waits to see what becomes of the other era's, if both were sent. */
export const OVERLAP_WAIT_MS = 1_000;

const otherEra = (era: Era): Era => (era === "legacy" ? "modern" : "legacy");
const isMismatchStatus = (status: number | undefined) => status === 400 || status === 404 || status === 405;
const hasDied = ({ fault }: Refusal) => fault.kind === "exited" || fault.kind === "stream-closed";

/** The client's own opening, unless the server is known to take only the other era. */
export function firstOpening({ wanted, known, eraIsFixed }: HandshakeRules): Opening {
  if (wanted.transport === "sse") return { ...wanted, era: "legacy" };
  return known[wanted.era] === false && !eraIsFixed ? { ...wanted, era: otherEra(wanted.era) } : wanted;
}

/** The other era's opening, if it may still be tried. `sent` are all the openings so far. */
export function otherEraOpening(sent: readonly Opening[], rules: HandshakeRules): Opening | undefined {
  const last = sent.at(-1);
  if (!last || rules.eraIsFixed || last.transport === "sse") return undefined;
  const era = otherEra(last.era);
  const isTried = sent.some((each) => each.era === era && each.transport === last.transport);
  return isTried ? undefined : { ...rules.wanted, transport: last.transport, era };
}

/** How long an opening may go unanswered before the other era is tried beside it. */
export function silenceLimit(
  { era }: Opening,
  { known, diesOnDiscover }: HandshakeRules,
  startTimeout: number,
): number {
  if (known[era] || (era === "legacy" && diesOnDiscover)) return Infinity;
  return Math.min(era === "modern" ? DISCOVER_WAIT_MS : INITIALIZE_WAIT_MS, startTimeout / 4);
}

/** How long a process is watched for work before its silence counts. */
export const WORK_WINDOW_MS = 1_000;

/**
 * A process that still works is still starting, as under `npx`, and may not have read `initialize` yet. A server that
 * has given a session has taken it, however long its answer then takes.
 */
export function waitsLonger(
  { era }: Opening,
  { works, hasSession }: { readonly works: boolean; readonly hasSession: boolean },
  elapsedMs: number,
  startTimeout: number,
): boolean {
  return era === "legacy" && (hasSession || (works && elapsedMs < startTimeout / 4));
}

/** What to try after the latest refusal: the same with less, then the other era, then the other HTTP transport. */
export function nextOpening(
  refusals: readonly Refusal[],
  sent: readonly Opening[],
  rules: HandshakeRules,
): Opening | undefined {
  const last = refusals.at(-1);
  if (!last || isFinal(last, rules)) return undefined;
  const legacy = refusals.findLast(({ opening }) => opening.era === "legacy");
  const survived = refusals.some((refusal) => !hasDied(refusal));
  const isAwaited = sent.findLast(({ era }) => era === "legacy") !== legacy?.opening;
  if (!legacy || isAwaited) return otherEraOpening(sent, rules);
  return withLess(legacy, survived, sent, rules) ?? otherEraOpening(sent, rules) ?? otherTransport(legacy, sent, rules);
}

/** Whether the refusal is about the network, the credentials, the load or the server's health, and not the opening. */
function isFinal(refusal: Refusal, { known }: HandshakeRules): boolean {
  const { opening, fault, status = 0 } = refusal;
  if (hasDied(refusal) || status >= 500) {
    if (known[opening.era]) return true;
  } else if (fault.kind !== "protocol" && status === 0) return true;
  if (status === 429 || (fault.kind === "http" && fault.retryAfterMs)) return true;
  // A proxy may have any answer to a method that it doesn't know, such as `server/discover`.
  return opening.era === "legacy" && [401, 403, 408, 502, 503, 504].includes(status);
}

/** A process that dies is asked for less only if it has `survived` another opening, and so does not just crash. */
function withLess(refusal: Refusal, survived: boolean, sent: readonly Opening[], rules: HandshakeRules) {
  const { opening, status = 0, error, offered } = refusal;
  const version = offered.includes(opening.version) ? undefined : offered[0];
  if (version && !sent.some((each) => each.version === version)) return { ...opening, version };
  const mayBeCapabilities = hasDied(refusal)
    ? survived && opening.transport === "stdio"
    : error === "other" || (error === undefined && [400, 422, 500].includes(status));
  const capabilities = rules.levels[rules.levels.indexOf(opening.capabilities) + 1];
  return mayBeCapabilities && capabilities ? { ...opening, capabilities } : undefined;
}

function otherTransport({ opening, fault, status, error }: Refusal, sent: readonly Opening[], rules: HandshakeRules) {
  if (rules.transportIsFixed || sent.some(({ transport }) => transport !== opening.transport)) return undefined;
  const isMismatch = error === undefined && isMismatchStatus(status);
  if (opening.transport === "http" && isMismatch) return { ...rules.wanted, transport: "sse", era: "legacy" } as const;
  const hasMoved =
    opening.transport === "sse" &&
    (fault.kind === "protocol" || (fault.kind === "http" && isMismatchStatus(fault.status)));
  return hasMoved ? ({ ...rules.wanted, transport: "http" } as const) : undefined;
}

/** What became of an opening in the other era, sent on the same transport as one that was accepted. */
export type OverlapOutcome = "accepted" | "refused" | "died" | "silent";

/**
 * Whether to open a new transport for the first opening alone. A server that has accepted both may have settled on
 * either era. Starting it again is worth it only while that leaves most of `startTimeout`.
 */
export function reopensAfterOverlap(other: OverlapOutcome, elapsedMs: number, startTimeout: number): boolean {
  return other === "died" || (other === "accepted" && elapsedMs < startTimeout / 3);
}

/** What an accepted opening adds to what is known. A restart then needs no second try. */
export function erasAfter(accepted: Opening, sent: readonly Opening[], known: KnownEras): KnownEras {
  const wasFallback = sent[0] !== undefined && sent[0].era !== accepted.era;
  return { ...known, ...(wasFallback && { [otherEra(accepted.era)]: false }), [accepted.era]: true };
}

/**
 * The refusal that best explains a failed handshake. Each era refuses the other's opening as a matter of course, so it
 * is the one from the era that the server seems to speak. A 401 is never hidden.
 */
export function decisiveRefusal(refusals: readonly Refusal[], known: KnownEras): Refusal | undefined {
  const unauthorized = refusals.findLast(({ fault }) => fault.kind === "unauthorized");
  const last = refusals.at(-1);
  if (unauthorized || !last) return unauthorized;
  if (!hasDied(last) && last.fault.kind !== "protocol" && last.fault.kind !== "http") return last;
  // A URL that has no HTTP+SSE either says nothing new, where it has already refused in words of its own.
  const isNoSse = last.opening.transport === "sse" && last.fault.kind === "http" && isMismatchStatus(last.fault.status);
  const transport =
    isNoSse && refusals.some(({ opening, status }) => opening.transport === "http" && status === 400)
      ? "http"
      : last.opening.transport;
  const onLastTransport = refusals.filter(({ opening }) => opening.transport === transport);
  const refusesLegacy = onLastTransport.some(
    ({ opening, error }) => error === "modern" || (opening.era === "legacy" && error === "unknown-method"),
  );
  const era = refusesLegacy || (known.modern && !known.legacy) ? "modern" : "legacy";
  return onLastTransport.findLast(({ opening }) => opening.era === era) ?? last;
}

/** The refusal that a cause gives as `previous`: one that led to the decisive one, or else a crash in the other era. */
export function previousRefusal(refusals: readonly Refusal[], decisive: Refusal): Refusal | undefined {
  const earlier = refusals.slice(0, refusals.indexOf(decisive));
  return (
    earlier.findLast(({ fault }) => fault.message !== decisive.fault.message) ??
    refusals.findLast((refusal) => refusal.opening.era !== decisive.opening.era && hasDied(refusal))
  );
}

/** Whether a failed `server/discover` shows only that the server is unavailable just now. */
export function saysNothingOfEras(fault: Fault): boolean {
  if (fault.kind === "http") return [408, 429, 502, 503, 504].includes(fault.status);
  return fault.kind !== "unauthorized" && fault.kind !== "protocol";
}
