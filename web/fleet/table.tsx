import { heldBackText, instancesDown, shownCause, troubleOf } from "../../src/admin/presentation.ts";
import { printable } from "../../src/base/text.ts";
import { counted, latency, memory, NONE, percent, roughly, span } from "../data/format.ts";
import { useSessionOf } from "../data/hooks.ts";
import type { ServerRow } from "../data/machine-view.ts";
import { serverLink } from "../data/route.ts";
import type { Session } from "../data/session.ts";
import { isDown, toneOfServer, warningOf } from "../data/states.ts";
import { timeWindowFor } from "../data/time-windows.ts";
import { availability, latestP95, recentBuckets, sumOfBuckets, type TimeWindow } from "../data/timeline.ts";
import { StateBadge } from "../parts/basics.tsx";
import { Countdown, Diagnosis } from "../parts/diagnosis.tsx";
import { Origin } from "../parts/origin.tsx";
import { CallCounts, UptimeStrip } from "../parts/strips.tsx";
import { RecoveryAction } from "../server/controls.tsx";

interface Context {
  readonly timeWindow: TimeWindow;
  readonly session: Session;
  /** Whether there is a column for each server's clients, projects and process. */
  readonly showsOrigins: boolean;
}

export function ServerTable({ servers, ...context }: Context & { servers: readonly ServerRow[] }) {
  const { uptimeMs, callsMs } = context.timeWindow;
  return (
    <table class="fleet">
      <thead>
        <tr>
          <th scope="col" class="name">
            Server
          </th>
          {context.showsOrigins && (
            <th scope="col" class="origin">
              Client and project
            </th>
          )}
          <th scope="col" class="status">
            State
          </th>
          <th scope="col">Uptime, last {span(uptimeMs)}</th>
          <th scope="col" class="number traffic">
            Calls, last {span(callsMs)}
          </th>
          <th scope="col" class="number figure">
            Latest p95
          </th>
          <th scope="col" class="number figure">
            Memory
          </th>
        </tr>
      </thead>
      {servers.map((server) => (
        <ServerRows key={`${server.process.id} ${server.status.name}`} server={server} {...context} />
      ))}
    </table>
  );
}

function ServerRows({ server, showsOrigins, ...context }: Context & { server: ServerRow }) {
  const { status, segments, process } = server;
  const timeWindow = timeWindowFor(process, context.timeWindow);
  const session = useSessionOf(context.session, process);
  const isUnknown = process.state === "silent";
  const buckets = recentBuckets(server.buckets, timeWindow);
  const cause = isDown(server) && !isUnknown ? shownCause(status) : undefined;
  return (
    <tbody class={isUnknown ? "stale" : cause && `failing ${toneOfServer(server)}`}>
      <tr class="server">
        <th scope="row">
          <a href={serverLink(server)}>{printable(status.name)}</a>
          <span class="muted small">{remark(server, timeWindow)}</span>{" "}
          {codeTags(server).map((text) => (
            <span key={text} class="tag retrying">
              {text}
            </span>
          ))}
          <span class="muted small facts">{facts(server)}</span>
        </th>
        {showsOrigins && (
          <td class="origin">
            <Origin server={server} />
          </td>
        )}
        <td class="status">
          <StateBadge server={server} isLive={timeWindow.isLive} />
        </td>
        <td class="uptime">
          <div class="measure">
            <UptimeStrip segments={segments} timeWindow={timeWindow} count={showsOrigins ? 40 : 60} />
            <span>{percent(availability(segments, timeWindow))}</span>
          </div>
        </td>
        <td class="number" data-label={sumOfBuckets(buckets, "calls") === 1 ? "call" : "calls"}>
          {process.fleet ? <CallCounts buckets={buckets} timeWindow={timeWindow} /> : NONE}
        </td>
        <td class="number" data-label="p95">
          {latency(latestP95(buckets))}
        </td>
        <td class="number">{memory(status.memoryBytes)}</td>
      </tr>
      {cause && (
        <tr class="why">
          <td colSpan={showsOrigins ? 7 : 6}>
            <div class="outage">
              <Diagnosis cause={cause} stderrLines={2} />
              <div class="next">
                <Countdown status={status} timeWindow={timeWindow} />
                <RecoveryAction status={status} session={session} isLive={timeWindow.isLive} />
              </div>
            </div>
          </td>
        </tr>
      )}
    </tbody>
  );
}

function remark(server: ServerRow, { now, uptimeMs }: TimeWindow) {
  const { status, incident } = server;
  const { held } = status.catalog;
  const trouble = troubleOf(status);
  if (trouble)
    return <span class="tag retrying">{`${trouble.name} for ${span(now - Date.parse(trouble.since))}`}</span>;
  if (held?.length) return <span class="tag retrying">{counted(held.length, "tool")} to approve</span>;
  const down = isDown(server) ? 0 : instancesDown(status);
  if (down > 0) return <span class="tag retrying">{counted(down, "instance")} down</span>;
  const warning = isDown(server) ? undefined : warningOf(server);
  if (warning) return <span class="tag retrying">{warning}</span>;
  const endedAt = incident?.outcome === "recovered" ? Date.parse(incident.endedAt ?? "") : Number.NaN;
  if (status.state === "ready" && now - endedAt < uptimeMs) return `recovered ${span(now - endedAt)} ago`;
  return "";
}

function codeTags({ status }: ServerRow): string[] {
  const heldBack = heldBackText(status);
  const tags = [
    status.restartFailed ? "restart failed" : status.stale && "stale code",
    heldBack && `${heldBack} held back`,
  ];
  return tags.flatMap((text) => (text ? printable(text) : []));
}

function facts({ status: { catalog, package: installed }, tokens }: ServerRow): string {
  const all = [
    catalog.tools !== undefined && counted(catalog.tools, "tool"),
    tokens && `${roughly(tokens)} tokens`,
    installed && `v${printable(installed.version)}`,
  ];
  return all.filter(Boolean).join(" · ");
}
