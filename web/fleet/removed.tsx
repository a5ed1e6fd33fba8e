import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { printable } from "../../src/base/text.ts";
import type { EndedServer } from "../../src/daemon/dashboard/shapes.ts";
import type { ServerHistory, ServerOverview } from "../../src/history/shapes.ts";
import { serverPath } from "../data/api.ts";
import { counted, day, percent, span } from "../data/format.ts";
import { useLoaded, useSessionOf } from "../data/hooks.ts";
import { labelOfProcess, type MachineView, type ProcessView } from "../data/machine-view.ts";
import type { Session } from "../data/session.ts";
import { availability, type TimeWindow } from "../data/timeline.ts";
import { Panel, Problem, Prose } from "../parts/basics.tsx";
import { clientsOf } from "../parts/origin.tsx";
import { UptimeStrip } from "../parts/strips.tsx";
import { IncidentList } from "../server/incidents.tsx";

interface Context {
  readonly timeWindow: TimeWindow;
  readonly session: Session;
}

/** The servers that no longer run, but whose calls and incidents are still in the totals. */
export function RemovedServers({ view, timeWindow, session }: Context & { view: MachineView }) {
  const removed = view.processes.flatMap((process) =>
    (process.fleet?.removed ?? [])
      .filter(({ totals }) => totals.calls + totals.incidents > 0)
      .reverse()
      .map((server) => (
        <Row key={`${process.id} ${server.status.name}`} server={server} timeWindow={timeWindow}>
          <PastIncidents {...{ server, process, timeWindow, session }} />
        </Row>
      )),
  );
  const ended = (view.ended?.servers ?? []).toReversed().map((server) => (
    <Row
      key={`${server.process.id} ${server.status.name}`}
      server={server}
      origin={[...clientsOf(server), labelOfProcess(server.process)]}
      timeWindow={timeWindow}
    >
      <IncidentList kept={[]} latest={server.incident} timeWindow={timeWindow} />
      {server.totals.incidents > 1 && (
        <p class="remark muted small">
          <Prose text="`upkeep why NAME` lists the earlier ones." />
        </p>
      )}
    </Row>
  ));
  const since = view.ended?.since;
  return (
    <>
      {removed.length > 0 && <Panel title="Removed or renamed">{removed}</Panel>}
      {ended.length > 0 && (
        <Panel
          title="In processes that have ended"
          aside={since && <span class="muted small">In the totals since {day(since)}</span>}
        >
          {ended}
        </Panel>
      )}
    </>
  );
}

interface RowProps {
  readonly server: Pick<EndedServer, "status" | "totals" | "segments">;
  readonly origin?: readonly string[];
  readonly timeWindow: TimeWindow;
  /** Rendered only once the row is opened. */
  readonly children: ComponentChildren;
}

function Row({ server, origin = [], timeWindow, children }: RowProps) {
  const [isOpen, setOpen] = useState(false);
  const { status, totals, segments } = server;
  const facts = [
    ...origin.map(printable),
    `${span(timeWindow.now - Date.parse(status.since))} ago`,
    counted(totals.calls, "call"),
    counted(totals.errors, "error"),
    counted(totals.incidents, "incident"),
  ];
  return (
    <details class="removed" onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <strong>{printable(status.name)}</strong>
        <span class="muted small">{facts.join(" · ")}</span>
        <span class="measure">
          <UptimeStrip segments={segments} timeWindow={timeWindow} count={60} />
          <span>{percent(availability(segments, timeWindow))}</span>
        </span>
      </summary>
      {isOpen && children}
    </details>
  );
}

function PastIncidents({
  server,
  process,
  session,
  timeWindow,
}: Context & { server: ServerOverview; process: ProcessView }) {
  const { api } = useSessionOf(session, process);
  const { value, problem } = useLoaded<ServerHistory>(api, serverPath(server.status.name, "/history?scope=own"), "");
  return (
    <>
      <Problem text={problem} />
      <IncidentList kept={value?.incidents} latest={server.incident} timeWindow={timeWindow} />
    </>
  );
}
