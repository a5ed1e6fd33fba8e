import { instancesDown, isRetrying, isSlowToStart, troubleOf } from "../../src/admin/presentation.ts";
import type { ServerOverview, StateName } from "../../src/history/shapes.ts";
import { counted } from "./format.ts";
import type { ServerRow } from "./machine-view.ts";

export const TONES_WORST_FIRST = ["down", "retrying", "busy", "ok", "inactive"] as const;
export type Tone = (typeof TONES_WORST_FIRST)[number];

const STATES: Record<StateName, { label: string; tone: Tone }> = {
  parked: { label: "Parked", tone: "down" },
  unauthorized: { label: "Needs login", tone: "down" },
  backoff: { label: "Backing off", tone: "retrying" },
  starting: { label: "Starting", tone: "busy" },
  stopping: { label: "Stopping", tone: "busy" },
  ready: { label: "Ready", tone: "ok" },
  idle: { label: "Idle", tone: "inactive" },
  stopped: { label: "Stopped", tone: "inactive" },
};

const RECENT_MS = 5 * 60_000;
/** Fewer errors than this may well be a caller's own. */
const FEWEST_ERRORS = 5;

const TROUBLE_LABELS = { silent: "Silent", failing: "Failing" };

/** A state from a later release is shown under its own name. */
export const labelOf = (state: StateName): string => STATES[state]?.label ?? state;
export const toneOf = (state: StateName): Tone => STATES[state]?.tone ?? "busy";
export const isDownTone = (tone: Tone): boolean => tone === "down" || tone === "retrying";

/** A retry keeps the tone of the failure before it, so that a crash loop doesn't move the server around the page. */
export function toneOfServer({ status }: ServerOverview): Tone {
  const trouble = troubleOf(status)?.name;
  if (trouble === "silent") return "busy";
  return trouble || isRetrying(status) ? "retrying" : toneOf(status.state);
}

/** A server that is silent or failing does not read as plainly ready. */
export function labelOfServer({ status }: ServerOverview): string {
  const trouble = troubleOf(status);
  return trouble ? TROUBLE_LABELS[trouble.name] : labelOf(status.state);
}

export const isDown = (server: ServerOverview): boolean => isDownTone(toneOfServer(server));

/** Why a server may not be working, before upkeep has the evidence to call it down or failing. */
export function warningOf({ status, buckets, incident, asOf }: ServerRow): string | undefined {
  if (isSlowToStart(status, asOf)) return "slow to start";
  if (status.state === "stopped") return undefined;
  const callers = status.perCaller?.faults.flatMap((fault) => fault.callers).length;
  if (callers) return `fails for ${counted(callers, "caller")}`;
  const recent = buckets.filter(({ at }) => Date.parse(at) > asOf - RECENT_MS);
  const errors = recent.reduce((sum, bucket) => sum + bucket.errors, 0);
  if (errors >= FEWEST_ERRORS && recent.every((bucket) => bucket.errors === bucket.calls))
    return "recent calls all failed";
  return incident?.outcome === "open" ? "not recovered yet" : undefined;
}

export const needsAttention = (server: ServerRow): boolean =>
  isDown(server) ||
  warningOf(server) !== undefined ||
  troubleOf(server.status) !== undefined ||
  instancesDown(server.status) > 0 ||
  Boolean(server.status.catalog.held?.length);

const NAMES = new Intl.Collator(undefined, { numeric: true });

export function worstFirst(servers: readonly ServerRow[]): ServerRow[] {
  const rank = (server: ServerOverview) => TONES_WORST_FIRST.indexOf(toneOfServer(server));
  const urgency = (server: ServerRow) => Number(needsAttention(server));
  return servers.toSorted(
    (a, b) => urgency(b) - urgency(a) || rank(a) - rank(b) || NAMES.compare(a.status.name, b.status.name),
  );
}
