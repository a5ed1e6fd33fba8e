import { printable } from "../../src/base/text.ts";
import type { ServerHistory, ServerOverview } from "../../src/history/shapes.ts";
import { serverPath } from "../data/api.ts";
import { amount, latency, percent, span } from "../data/format.ts";
import { useLoaded } from "../data/hooks.ts";
import type { NumberedLine } from "../data/picture.ts";
import type { Session } from "../data/session.ts";
import { isSick, labelOf, toneOfServer } from "../data/states.ts";
import { availability, type Frame, latestP95, recentBuckets } from "../data/timeline.ts";
import { Figures, Problem, StateBadge } from "../parts/basics.tsx";
import { Countdown, Diagnosis } from "../parts/diagnosis.tsx";
import { Icon } from "../parts/icon.tsx";
import { UptimeStrip } from "../parts/strips.tsx";
import { Approval } from "./approval.tsx";
import { RecentCalls } from "./calls.tsx";
import { Controls, Remedy } from "./controls.tsx";
import { Incidents } from "./incidents.tsx";
import { LatencyPlot } from "./latency.tsx";
import { Logs } from "./logs.tsx";
import { Tools } from "./tools.tsx";

interface Props {
  readonly server: ServerOverview;
  readonly lines: readonly NumberedLine[];
  readonly frame: Frame;
  readonly session: Session;
}

export function ServerPage({ server, lines, frame, session }: Props) {
  const { status, totals, incident } = server;
  const { api, isAdmin } = session;
  const { isLive } = frame;
  const news = [totals.calls, incident?.id, isLive].join();
  const history = useLoaded<ServerHistory>(api, serverPath(status.name, "/history"), news);
  const buckets = recentBuckets(server.buckets, frame);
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
          <p class="muted">{facts(server, frame)}</p>
        </div>
        {isAdmin && <Controls status={status} api={api} isLive={isLive} />}
      </div>
      {isSick(server) && status.cause && (
        <section class={`card trouble sick ${toneOfServer(server)}`} aria-label="Why it is down">
          <Diagnosis cause={status.cause} stderrLines={6} />
          <div class="next">
            <Countdown status={status} frame={frame} />
            <Remedy status={status} session={session} isLive={isLive} />
          </div>
        </section>
      )}
      {isAdmin && Boolean(status.catalog.held?.length) && <Approval status={status} api={api} isLive={isLive} />}
      <section class="card vitals" aria-label="Uptime and calls">
        <Figures
          figures={{
            Uptime: percent(availability(server.segments, frame)),
            Calls: amount(totals.calls),
            Errors: amount(totals.errors),
            "Calls saved": amount(totals.saved),
            "Latest p95": latency(latestP95(buckets)),
            Restarts: amount(status.restarts),
          }}
        />
        <UptimeStrip segments={server.segments} frame={frame} count={120} />
        <p class="axis">
          <span>{span(frame.uptimeMs)} ago</span>
          <span>{isLive ? "now" : "last heard"}</span>
        </p>
      </section>
      {isLive && <Problem text={history.problem} />}
      <div class="columns">
        <div>
          <Incidents kept={history.value?.incidents} latest={incident} frame={frame} />
          <LatencyPlot buckets={buckets} frame={frame} />
          {isAdmin && <RecentCalls calls={history.value?.calls ?? []} />}
        </div>
        {isAdmin && <Tools status={status} api={api} isLive={isLive} />}
      </div>
      {isAdmin && <Logs lines={lines} />}
    </>
  );
}

function facts(server: ServerOverview, { now, isLive }: Frame): string {
  const { status, incident } = server;
  const downSince = isSick(server) && incident?.outcome === "open" ? incident.startedAt : undefined;
  const { transport, protocolVersion, pid, since, instances, inFlight, queued } = status;
  if (!isLive) return transport ?? "";
  const all = [
    `${downSince ? "Down" : labelOf(status.state)} for ${span(now - Date.parse(downSince ?? since))}`,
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
      <p>This upkeep has no server named “{printable(name)}”. It may have been taken out of the config.</p>
      <BackLink />
    </section>
  );
}
