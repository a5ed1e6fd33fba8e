import { shownCause, troubleOf } from "../../src/admin/presentation.ts";
import { printable } from "../../src/base/text.ts";
import type { ServerHistory, ServerOverview } from "../../src/history/shapes.ts";
import { serverPath } from "../data/api.ts";
import type { NumberedLine } from "../data/fleet-view.ts";
import { amount, latency, percent, span } from "../data/format.ts";
import { useLoaded } from "../data/hooks.ts";
import type { Session } from "../data/session.ts";
import { isDown, labelOfServer, toneOfServer } from "../data/states.ts";
import { availability, latestP95, recentBuckets, type TimeWindow } from "../data/timeline.ts";
import { Figures, Problem, StateBadge } from "../parts/basics.tsx";
import { Countdown, Diagnosis } from "../parts/diagnosis.tsx";
import { Icon } from "../parts/icon.tsx";
import { UptimeStrip } from "../parts/strips.tsx";
import { Approval } from "./approval.tsx";
import { RecentCalls } from "./calls.tsx";
import { Controls, RecoveryAction } from "./controls.tsx";
import { Incidents } from "./incidents.tsx";
import { LatencyPlot } from "./latency.tsx";
import { Logs } from "./logs.tsx";
import { Tools } from "./tools.tsx";

interface Props {
  readonly server: ServerOverview;
  readonly lines: readonly NumberedLine[];
  readonly timeWindow: TimeWindow;
  readonly session: Session;
}

export function ServerPage({ server, lines, timeWindow, session }: Props) {
  const { status, totals, incident } = server;
  const { api, isAdmin } = session;
  const { isLive } = timeWindow;
  const cause = isDown(server) ? shownCause(status) : undefined;
  const news = [totals.calls, incident?.id, isLive].join();
  const history = useLoaded<ServerHistory>(api, serverPath(status.name, "/history"), news);
  const buckets = recentBuckets(server.buckets, timeWindow);
  return (
    <>
      <BackLink />
      <div class="summary">
        <div>
          <div class="title">
            <h1>{printable(status.name)}</h1>
            <span role="status">
              <StateBadge server={server} isLive={isLive} />
            </span>
          </div>
          <p class="muted">{facts(server, timeWindow)}</p>
        </div>
        {isAdmin && <Controls status={status} api={api} isLive={isLive} />}
      </div>
      {cause && (
        <section class={`card outage failing ${toneOfServer(server)}`} aria-label="Why it is down">
          <Diagnosis cause={cause} stderrLines={6} />
          <div class="next">
            <Countdown status={status} timeWindow={timeWindow} />
            <RecoveryAction status={status} session={session} isLive={isLive} />
          </div>
        </section>
      )}
      {isAdmin && Boolean(status.catalog.held?.length) && <Approval status={status} api={api} isLive={isLive} />}
      <section class="card stats" aria-label="Uptime and calls">
        <Figures
          figures={{
            Uptime: percent(availability(server.segments, timeWindow)),
            Calls: amount(totals.calls),
            Errors: amount(totals.errors),
            "Calls saved": amount(totals.saved),
            "Latest p95": latency(latestP95(buckets)),
            Restarts: amount(status.restarts),
          }}
        />
        <UptimeStrip segments={server.segments} timeWindow={timeWindow} count={120} />
        <p class="axis">
          <span>{span(timeWindow.uptimeMs)} ago</span>
          <span>{isLive ? "now" : "last heard"}</span>
        </p>
      </section>
      {isLive && <Problem text={history.problem} />}
      <div class="columns">
        <div>
          <Incidents kept={history.value?.incidents} latest={incident} timeWindow={timeWindow} />
          <LatencyPlot buckets={buckets} timeWindow={timeWindow} />
          {isAdmin && <RecentCalls calls={history.value?.calls ?? []} />}
        </div>
        {isAdmin && <Tools status={status} api={api} isLive={isLive} />}
      </div>
      {isAdmin && <Logs lines={lines} />}
    </>
  );
}

function facts(server: ServerOverview, { now, isLive }: TimeWindow): string {
  const { status, incident } = server;
  const trouble = troubleOf(status);
  const downSince = !trouble && isDown(server) && incident?.outcome === "open" ? incident.startedAt : undefined;
  const { transport, protocolVersion, pid, since, instances, inFlight, queued } = status;
  if (!isLive) return transport ?? "";
  const all = [
    `${downSince ? "Down" : labelOfServer(server)} for ${span(now - Date.parse(downSince ?? trouble?.since ?? since))}`,
    transport,
    protocolVersion && `MCP ${protocolVersion}`,
    pid && `pid ${pid}`,
    instances.length > 1 && `${instances.filter(({ state }) => state === "ready").length} of ${instances.length} ready`,
    inFlight > 0 && `${inFlight} in flight`,
    queued > 0 && `${queued} waiting`,
  ];
  return all.filter(Boolean).join(" · ");
}

function BackLink() {
  return (
    <a class="back" href="#/">
      <Icon name="back" />
      All servers
    </a>
  );
}

export function MissingServer({ name }: { name: string }) {
  return (
    <section class="card welcome">
      <h1>No such server</h1>
      <p>This upkeep process has no server named “{printable(name)}”. It may have been taken out of the config.</p>
      <BackLink />
    </section>
  );
}
