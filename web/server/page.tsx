import { shownCause, troubleOf } from "../../src/admin/presentation.ts";
import { printable } from "../../src/base/text.ts";
import type { NumberedLine } from "../../src/daemon/dashboard/fleet-view.ts";
import type { ServerHistory, ServerOverview } from "../../src/history/shapes.ts";
import { serverPath } from "../data/api.ts";
import { amount, latency, memory, NONE, percent, roughly, span } from "../data/format.ts";
import { useLoaded, useSessionOf } from "../data/hooks.ts";
import type { MachineView, ServerRow } from "../data/machine-view.ts";
import type { Session } from "../data/session.ts";
import { isDown, labelOfServer, toneOfServer } from "../data/states.ts";
import { timeWindowFor } from "../data/time-windows.ts";
import { availability, latestP95, recentBuckets, type TimeWindow } from "../data/timeline.ts";
import { Figures, Panel, Problem, StateBadge } from "../parts/basics.tsx";
import { EndedProcess, SilentProcess } from "../parts/connection.tsx";
import { Countdown, Diagnosis } from "../parts/diagnosis.tsx";
import { Icon } from "../parts/icon.tsx";
import { clientsOf, processText, projectsOf } from "../parts/origin.tsx";
import { Replicas } from "../parts/replicas.tsx";
import { UptimeStrip } from "../parts/strips.tsx";
import { Approval } from "./approval/panel.tsx";
import { RecentCalls } from "./calls.tsx";
import { Controls, RecoveryAction } from "./controls.tsx";
import { Incidents } from "./incidents.tsx";
import { LatencyPlot } from "./latency.tsx";
import { LoginNotice } from "./log-in.tsx";
import { Logs } from "./logs.tsx";
import { Callers, CodeNotices, SameName } from "./notices.tsx";
import { Tools } from "./tools/panel.tsx";

interface Props {
  readonly server: ServerRow;
  /** The servers of the same name in other processes. */
  readonly others: readonly ServerRow[];
  readonly hasEnded: boolean;
  readonly timeWindow: TimeWindow;
  readonly session: Session;
}

const NO_LINES: readonly NumberedLine[] = [];

export function ServerPage({ server, others, hasEnded, ...context }: Props) {
  const { status, totals, incident, process } = server;
  const timeWindow = timeWindowFor(process, context.timeWindow, hasEnded);
  const session = useSessionOf(context.session, process);
  const logs = process.fleet?.logs;
  const lines = logs?.server === status.name ? logs.lines : NO_LINES;
  const replication = process.details?.replication;
  const isPageLive = context.timeWindow.isLive;
  const { api, isAdmin } = session;
  const { isLive } = timeWindow;
  const cause = isDown(server) ? shownCause(status) : undefined;
  const news = [totals.calls, incident?.id, isLive].join();
  const history = useLoaded<ServerHistory>(api, serverPath(status.name, "/history?scope=own"), news);
  const buckets = recentBuckets(server.buckets, timeWindow);
  // Saved logs, and an earlier release's history, hold those of the other running servers of this name too.
  const otherPids = replication ? [] : others.map((other) => other.process.pid).filter((pid) => pid !== process.pid);
  const incidents = history.value?.incidents.filter(({ pid }) => !otherPids.includes(pid));
  return (
    <div class={isLive ? "server-page" : "server-page stale"}>
      {isPageLive && hasEnded && <EndedProcess process={process} />}
      {isPageLive && !hasEnded && process.state === "silent" && <SilentProcess process={process} />}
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
          <p class="muted">{printable(origin(server))}</p>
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
      {isAdmin && isLive && <LoginNotice status={status} api={api} isDown={Boolean(cause)} now={timeWindow.now} />}
      <Callers status={status} />
      {isAdmin && Boolean(status.catalog.held?.length) && <Approval status={status} api={api} isLive={isLive} />}
      <CodeNotices status={status} />
      {replication && <Replicas replication={replication} timeWindow={timeWindow} only={status.name} />}
      <section class="card stats" aria-label="Uptime and calls">
        <Figures
          figures={{
            Uptime: percent(availability(server.segments, timeWindow)),
            Calls: amount(totals.calls),
            Errors: amount(totals.errors),
            "Calls saved": amount(totals.saved),
            "Latest p95": latency(latestP95(buckets)),
            Restarts: amount(status.restarts),
            Memory: memory(status.memoryBytes),
            "Tokens to list": server.tokens === undefined ? NONE : roughly(server.tokens),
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
          <Incidents kept={incidents} latest={incident} timeWindow={timeWindow} />
          <LatencyPlot buckets={buckets} timeWindow={timeWindow} />
          {isAdmin && <RecentCalls calls={history.value?.calls ?? []} name={status.name} api={api} />}
        </div>
        {isAdmin && <Tools status={status} api={api} isLive={isLive} />}
      </div>
      {isAdmin && <Logs key={process.id} lines={lines} otherPids={otherPids} name={status.name} api={api} />}
      {others.length > 0 && (
        <Panel title="Other servers of this name">
          <SameName servers={others} isLive={isPageLive} />
        </Panel>
      )}
    </div>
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
    status.package && printable(`${status.package.name} ${status.package.version}`),
    transport,
    protocolVersion && `MCP ${protocolVersion}`,
    pid && `pid ${pid}`,
    instances.length > 1 && `${instances.filter(({ state }) => state === "ready").length} of ${instances.length} ready`,
    inFlight > 0 && `${inFlight} in flight`,
    queued > 0 && `${queued} waiting`,
  ];
  return all.filter(Boolean).join(" · ");
}

function origin(server: ServerRow): string {
  const all = [clientsOf(server).join(", "), projectsOf(server).join(", "), processText(server)];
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

/** The page of a server whose process has never answered, so that only its name is known. */
export function UnreportedServer({ server, isLive }: { server: ServerRow; isLive: boolean }) {
  return (
    <div class="server-page stale">
      {isLive && <SilentProcess process={server.process} />}
      <BackLink />
      <div class="title">
        <h1>{printable(server.status.name)}</h1>
        <StateBadge server={server} isLive={false} />
      </div>
    </div>
  );
}

export function MissingServer(props: {
  name: string;
  others: readonly ServerRow[];
  view: MachineView;
  isLive: boolean;
}) {
  const { others, view, isLive } = props;
  const name = `“${printable(props.name)}”`;
  const silent = view.processes.filter(({ state, fleet }) => state === "silent" && !fleet);
  const absence = view.showsAll
    ? `No upkeep process that answers has a server named ${name}. This page carries on when one has.`
    : `This upkeep process has no server named ${name}. It may have been taken out of the config.`;
  return (
    <>
      {isLive && silent.map((process) => <SilentProcess key={process.id} process={process} />)}
      <section class="card welcome">
        <h1>{others.length > 0 ? "Which server?" : "No such server"}</h1>
        <p>{others.length > 0 ? `This address names no server that is running. These are named ${name}:` : absence}</p>
        {others.length > 0 && <SameName servers={others} isLive={isLive} />}
        <BackLink />
      </section>
    </>
  );
}
