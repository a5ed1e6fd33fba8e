// Some servers exit, or drop their session, when they are probed. These rules decide when a probe is to blame for the
// end of a connection, and which probes may still be sent.
import { exponentialDelay } from "./backoff.ts";
import type { Fault } from "./cause.ts";
import { otherMethod, type ProbeMethod, type ProbeStyle } from "./probes.ts";

/** What one probe method has done to a server, over all its connections. */
export interface ProbeRecord {
  /** The evidence against the method since the server last survived it. */
  readonly strikes: number;
  readonly survived: boolean;
  readonly bans: number;
  readonly bannedUntil: number;
}

export type ProbeRecords = Readonly<Record<ProbeMethod, ProbeRecord>>;

const UNUSED: ProbeRecord = { strikes: 0, survived: false, bans: 0, bannedUntil: -Infinity };
export const NO_PROBE_RECORDS: ProbeRecords = { native: UNUSED, listing: UNUSED };

/** A server that ends this soon after it has answered a probe may have been ended by it. */
const AFTERMATH_MS = 1_000;
/** The listing is the last way to probe, so its ban runs out, in case the server had died of something else. */
const LISTING_BAN_MS = { first: 15 * 60_000, max: 24 * 3_600_000 };
/** Every start lists, so it takes more to blame a listing. */
const STRIKES_TO_BAN: Readonly<Record<ProbeMethod, number>> = { native: 2, listing: 4 };

/** A probe after which the server has shown no other sign of life. */
export interface LastProbe {
  /** Something else had failed first, and the probe was sent to learn why. */
  readonly prompted: boolean;
  readonly outcome: "pending" | "answered" | "cut-off" | "failed";
  /** How long ago it had that outcome. */
  readonly ageMs: number;
  /** A call was running, or the server had already missed a probe. */
  readonly otherSuspects: boolean;
}

/** How strongly the fault that ended a connection points to its last probe: 2 clearly, 1 possibly, or 0. */
export function strikesFor(fault: Fault, probe: LastProbe, { survived }: ProbeRecord): number {
  // One restart of the server ends the session of every instance, which would count several times.
  if (fault.kind === "session-expired") return probe.prompted || survived ? 0 : 1;
  if (fault.kind !== "exited" && fault.kind !== "stream-closed" && fault.kind !== "unreachable") return 0;
  // A refused connection shows that the pending probe never arrived.
  if (probe.outcome === "pending" && fault.kind === "unreachable") return 0;
  if (probe.outcome === "failed" || (probe.outcome === "answered" && probe.ageMs > AFTERMATH_MS)) return 0;
  const wasKilled = fault.kind === "exited" && (fault.signal === "SIGKILL" || fault.signal === "SIGTERM");
  const isClear = probe.outcome !== "answered" && !survived && !wasKilled && !probe.otherSuspects;
  return isClear ? 2 : 1;
}

export function afterStrikes(record: ProbeRecord, method: ProbeMethod, added: number, now: number): ProbeRecord {
  const strikes = record.strikes + added;
  if (added === 0 || strikes < STRIKES_TO_BAN[method]) return { ...record, strikes };
  const { first, max } = LISTING_BAN_MS;
  const banMs = method === "native" ? Infinity : exponentialDelay(first, record.bans, max);
  return { ...record, strikes, bans: record.bans + 1, bannedUntil: now + banMs };
}

export const afterSurvival = (record: ProbeRecord): ProbeRecord => ({ ...record, strikes: 0, survived: true });

/** The wanted method, or the other if that one is banned, or none. */
export function allowedMethod(wanted: ProbeMethod, records: ProbeRecords, now: number): ProbeMethod | undefined {
  return [wanted, otherMethod(wanted)].find((method) => now >= records[method].bannedUntil);
}

/** Some servers ignore `ping`. While the listing is banned, silence counts only if the server is known to answer it. */
export function silenceCounts({ method, proven }: ProbeStyle, records: ProbeRecords, now: number): boolean {
  return now >= records.listing.bannedUntil || (proven && method === "native");
}

/** From when some method may be used. */
export const probesAllowedAt = ({ native, listing }: ProbeRecords): number =>
  Math.min(native.bannedUntil, listing.bannedUntil);
