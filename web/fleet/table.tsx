import { instancesDown, shownCause, troubleOf } from "../../src/admin/presentation.ts";
import { printable } from "../../src/base/text.ts";
import type { ServerOverview } from "../../src/history/shapes.ts";
import { amount, counted, latency, percent, span } from "../data/format.ts";
import { serverLink } from "../data/hooks.ts";
import type { Session } from "../data/session.ts";
import { isDown, toneOfServer } from "../data/states.ts";
import { availability, latestP95, recentBuckets, type TimeWindow } from "../data/timeline.ts";
import { StateBadge } from "../parts/basics.tsx";
import { Countdown, Diagnosis } from "../parts/diagnosis.tsx";
import { CallBars, UptimeStrip } from "../parts/strips.tsx";
import { RecoveryAction } from "../server/controls.tsx";

interface Context {
  readonly timeWindow: TimeWindow;
  readonly session: Session;
}

export function ServerTable({ servers, ...context }: Context & { servers: readonly ServerOverview[] }) {
  const { uptimeMs, callsMs } = context.timeWindow;
  return (
    <table class="fleet">
      <thead>
        <tr>
          <th scope="col">Server</th>
          <th scope="col">State</th>
          <th scope="col">Uptime, last {span(uptimeMs)}</th>
          <th scope="col" class="number">
            Calls, last {span(callsMs)}
          </th>
          <th scope="col" class="number">
            Latest p95
          </th>
        </tr>
      </thead>
      {servers.map((server) => (
        <ServerRows key={server.status.name} server={server} {...context} />
      ))}
    </table>
  );
}

function ServerRows({ server, timeWindow, session }: Context & { server: ServerOverview }) {
  const { status, segments } = server;
  const buckets = recentBuckets(server.buckets, timeWindow);
  const cause = isDown(server) ? shownCause(status) : undefined;
  return (
    <tbody class={cause && `failing ${toneOfServer(server)}`}>
      <tr class="server">
        <th scope="row">
          <a href={serverLink(status.name)}>{printable(status.name)}</a>
          <span class="muted small">{remark(server, timeWindow)}</span>
        </th>
        <td>
          <StateBadge server={server} isLive={timeWindow.isLive} />
        </td>
        <td class="uptime">
          <div class="measure">
            <UptimeStrip segments={segments} timeWindow={timeWindow} count={60} />
            <span>{percent(availability(segments, timeWindow))}</span>
          </div>
        </td>
        <td class="number" data-label="calls">
          <div class="measure">
            <CallBars buckets={buckets} timeWindow={timeWindow} />
            <span>{amount(buckets.reduce((sum, { calls }) => sum + calls, 0))}</span>
          </div>
        </td>
        <td class="number" data-label="p95">
          {latency(latestP95(buckets))}
        </td>
      </tr>
      {cause && (
        <tr class="why">
          <td colSpan={5}>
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

function remark(server: ServerOverview, { now, uptimeMs }: TimeWindow) {
  const { status, incident } = server;
  const { tools, held } = status.catalog;
  const trouble = troubleOf(status);
  if (trouble)
    return <span class="tag retrying">{`${trouble.name} for ${span(now - Date.parse(trouble.since))}`}</span>;
  if (held?.length) return <span class="tag retrying">{counted(held.length, "tool")} to approve</span>;
  const down = isDown(server) ? 0 : instancesDown(status);
  if (down > 0) return <span class="tag retrying">{counted(down, "instance")} down</span>;
  const endedAt = incident?.outcome === "recovered" ? Date.parse(incident.endedAt ?? "") : Number.NaN;
  if (status.state === "ready" && now - endedAt < uptimeMs) return `recovered ${span(now - endedAt)} ago`;
  return tools === undefined ? "" : counted(tools, "tool");
}
