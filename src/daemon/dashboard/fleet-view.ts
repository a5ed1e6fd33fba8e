// What a reader knows of one process's servers, and how each event changes it. The page uses it too.
import { pluralize } from "../../base/text.ts";
import { REMOVED_KEPT } from "../../history/removed-servers.ts";
import { segmentsAfter } from "../../history/segments.ts";
import type {
  Bucket,
  EventName,
  Events,
  LogLine,
  ServerActivity,
  ServerOverview,
  ServerStatus,
  Snapshot,
  Totals,
} from "../../history/shapes.ts";
import { NO_TOTALS, sumOf } from "../../history/totals.ts";

export type FleetEvent = { [Name in EventName]: { name: Name; data: Events[Name] } }[EventName];

export interface NumberedLine extends LogLine {
  readonly number: number;
}

export interface FleetView extends Snapshot {
  readonly logs?: { readonly server: string; readonly lines: readonly NumberedLine[] };
}

export const MAX_BUCKETS = 180;
const MAX_LOG_LINES = 500;

/** `now` is on upkeep's clock. */
export function applyEvent(
  view: FleetView | undefined,
  { name, data }: FleetEvent,
  now: number,
): FleetView | undefined {
  if (name === "snapshot") return data;
  if (!view) return undefined;
  const { servers, removed = [] } = view;
  const change = (server: string, update: (overview: ServerOverview) => ServerOverview) =>
    servers.map((overview) => (overview.status.name === server ? update(overview) : overview));

  switch (name) {
    case "status": {
      const isKnown = servers.some(({ status }) => status.name === data.name);
      if (isKnown) return { ...view, servers: change(data.name, (overview) => withStatus(overview, data, now)) };
      const earlier = removed.find(({ status }) => status.name === data.name);
      const added = withStatus(earlier ?? { status: data, segments: [], buckets: [], totals: NO_TOTALS }, data, now);
      return { ...view, servers: [...servers, added], removed: removed.filter((each) => each !== earlier) };
    }
    case "removed":
      return {
        ...view,
        servers: servers.filter(({ status }) => status.name !== data.name),
        removed: removed.concat(data.overview ?? []).slice(-REMOVED_KEPT),
      };
    case "config":
      return { ...view, configProblem: data.problem };
    case "incident":
      return { ...view, servers: change(data.server, (overview) => ({ ...overview, incident: data })) };
    case "activity": {
      const news = new Map(data.servers.map((activity) => [activity.name, activity]));
      const current = servers.map((overview) => withActivity(overview, news.get(overview.status.name)));
      return { ...view, servers: current, totals: data.totals };
    }
    case "logs":
      return { ...view, logs: withLines(data.reset ? [] : (view.logs?.lines ?? []), data) };
    default:
      return view;
  }
}

/** An earlier release sends only each server's totals. */
export const totalsOfFleet = ({ totals, servers }: FleetView): Totals =>
  totals ?? sumOf(servers.map((server) => server.totals));

function withStatus(overview: ServerOverview, status: ServerStatus, now: number): ServerOverview {
  return { ...overview, status, segments: segmentsAfter(overview.segments, status, now) };
}

function withActivity(overview: ServerOverview, activity: ServerActivity | undefined): ServerOverview {
  if (!activity) return overview;
  const { inFlight, queued, totals } = activity;
  const byTime = new Map<string, Bucket>([...overview.buckets, ...activity.buckets].map((each) => [each.at, each]));
  const buckets = [...byTime.values()].slice(-MAX_BUCKETS);
  return { ...overview, status: { ...overview.status, inFlight, queued }, totals, buckets };
}

function withLines(earlier: readonly NumberedLine[], { server, lines, skipped }: Events["logs"]): FleetView["logs"] {
  const at = lines[0]?.at ?? earlier.at(-1)?.at ?? "";
  const gap: LogLine[] =
    skipped > 0 ? [{ at, source: "upkeep", text: `${pluralize(skipped, "line")} came too fast to show` }] : [];
  const first = (earlier.at(-1)?.number ?? 0) + 1;
  const added = [...gap, ...lines].map((line, index) => ({ ...line, number: first + index }));
  return { server, lines: [...earlier, ...added].slice(-MAX_LOG_LINES) };
}
