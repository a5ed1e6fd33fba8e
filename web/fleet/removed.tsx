import { useState } from "preact/hooks";
import { printable } from "../../src/base/text.ts";
import type { ServerHistory, ServerOverview } from "../../src/history/shapes.ts";
import { serverPath } from "../data/api.ts";
import { counted, percent, span } from "../data/format.ts";
import { useLoaded, useSessionOf } from "../data/hooks.ts";
import type { MachineView, ProcessView } from "../data/machine-view.ts";
import type { Session } from "../data/session.ts";
import { availability, type TimeWindow } from "../data/timeline.ts";
import { Panel, Problem } from "../parts/basics.tsx";
import { UptimeStrip } from "../parts/strips.tsx";
import { IncidentList } from "../server/incidents.tsx";

interface Context {
  readonly timeWindow: TimeWindow;
  readonly session: Session;
}

type Props = Context & { readonly server: ServerOverview; readonly process: ProcessView };

/** The servers that are no longer in the config, but whose calls and incidents are still in the totals. */
export function RemovedServers({ view, ...context }: Context & { view: MachineView }) {
  const rows = view.processes.flatMap((process) =>
    (process.fleet?.removed ?? [])
      .filter(({ totals }) => totals.calls + totals.incidents > 0)
      .reverse()
      .map((server) => <Row key={`${process.id} ${server.status.name}`} {...{ server, process, ...context }} />),
  );
  return rows.length > 0 ? <Panel title="Removed or renamed">{rows}</Panel> : null;
}

function Row(props: Props) {
  const [isOpen, setOpen] = useState(false);
  const { server, timeWindow } = props;
  const { status, totals, segments } = server;
  const facts = [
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
      {isOpen && <PastIncidents {...props} />}
    </details>
  );
}

function PastIncidents({ server, process, session, timeWindow }: Props) {
  const { api } = useSessionOf(session, process);
  const { value, problem } = useLoaded<ServerHistory>(api, serverPath(server.status.name, "/history"), "");
  return (
    <>
      <Problem text={problem} />
      <IncidentList kept={value?.incidents} latest={server.incident} timeWindow={timeWindow} />
    </>
  );
}
