import { useLayoutEffect, useRef } from "preact/hooks";
import { troubleOf } from "../../src/admin/presentation.ts";
import type { Totals } from "../../src/history/shapes.ts";
import { amount, counted, span } from "../data/format.ts";
import { isLoading, type MachineView, rowsOf, type ServerRow, totalsOfAll } from "../data/machine-view.ts";
import type { Session } from "../data/session.ts";
import { isDown, labelOfServer, needsAttention, worstFirst } from "../data/states.ts";
import { watchedSince } from "../data/time-windows.ts";
import type { TimeWindow } from "../data/timeline.ts";
import { Figures, Nothing } from "../parts/basics.tsx";
import { SilentProcess } from "../parts/connection.tsx";
import { Icon } from "../parts/icon.tsx";
import { hasTrouble, Replicas, replicationsOf } from "../parts/replicas.tsx";
import { EmptyFleet } from "./empty.tsx";
import { matches } from "./filter.ts";
import { RemovedServers } from "./removed.tsx";
import { ServerTable } from "./table.tsx";

/** The filter is shown only for this many servers or more. */
const FILTER_FROM = 9;

interface Props {
  readonly view: MachineView;
  readonly timeWindow: TimeWindow;
  readonly session: Session;
  readonly filter: string;
  setFilter(text: string): void;
}

export function FleetPage(props: Props) {
  const { view, timeWindow } = props;
  const servers = rowsOf(view);
  const silent = view.processes.filter(({ state }) => state === "silent");
  return (
    <>
      {timeWindow.isLive && silent.map((process) => <SilentProcess key={process.id} process={process} />)}
      {servers.length > 0 && <ServerList servers={servers} {...props} />}
      {servers.length === 0 && silent.length === 0 && !isLoading(view) && <EmptyFleet view={view} />}
      <RemovedServers view={view} timeWindow={timeWindow} session={props.session} />
      {replicationsOf(view.processes).map((replication) => (
        <Replicas key={replication.store.address} replication={replication} timeWindow={timeWindow} />
      ))}
    </>
  );
}

function ServerList({ servers, view, timeWindow, session, filter, setFilter }: Props & { servers: ServerRow[] }) {
  const total = (key: keyof Totals) => amount(totalsOfAll(view)[key]);
  const shown = [...servers.filter(isUnknown), ...worstFirst(known(servers))].filter((each) => matches(each, filter));
  const age = span(timeWindow.now - watchedSince(view, timeWindow.now));
  const showsOrigins = view.showsAll || servers.some(({ clients }) => clients.length > 0);
  return (
    <>
      <div class="summary">
        <div>
          <h1 aria-live="polite">{timeWindow.isLive ? headline(servers, view) : "State unknown"}</h1>
          <p class="muted">
            {timeWindow.isLive ? `${stateCounts(servers)} · watched for ${age}` : counted(servers.length, "server")}
          </p>
        </div>
        <Figures
          figures={{
            Calls: total("calls"),
            Errors: total("errors"),
            "Calls saved": total("saved"),
            Incidents: total("incidents"),
          }}
        />
      </div>
      {(servers.length >= FILTER_FROM || filter !== "") && <Filter text={filter} onChange={setFilter} />}
      <div class="card">
        {shown.length > 0 ? (
          <ServerTable servers={shown} showsOrigins={showsOrigins} timeWindow={timeWindow} session={session} />
        ) : (
          <Nothing>No server matches “{filter}”.</Nothing>
        )}
      </div>
    </>
  );
}

const isUnknown = ({ process }: ServerRow) => process.state === "silent";
const known = (servers: readonly ServerRow[]) => servers.filter((server) => !isUnknown(server));

function headline(servers: readonly ServerRow[], { processes }: MachineView): string {
  const affected = servers.filter((server) => isUnknown(server) || needsAttention(server)).length;
  if (affected > 0) return `${counted(affected, "server")} ${affected === 1 ? "needs" : "need"} attention`;
  if (processes.some(({ state }) => state === "silent")) return "An upkeep process needs attention";
  if (processes.some(({ fleet }) => fleet?.configProblem)) return "The config needs attention";
  if (replicationsOf(processes).some(hasTrouble)) return "The replicas need attention";
  if (processes.some(({ state }) => state === "connecting")) return "Connecting";
  const starting = servers.filter(({ status }) => status.state === "starting").length;
  if (starting > 0) return `${counted(starting, "server")} ${starting === 1 ? "is" : "are"} starting`;
  if (servers.some(({ status }) => status.state !== "ready")) return "Nothing needs attention";
  return servers.length === 1 ? "The server is ready" : `All ${servers.length} servers are ready`;
}

function stateCounts(servers: readonly ServerRow[]): string {
  const unknown = servers.filter(isUnknown).length;
  const counts = new Map<string, number>(unknown > 0 ? [["unknown", unknown]] : []);
  for (const server of worstFirst(known(servers))) {
    const kind = isDown(server) && !troubleOf(server.status) ? "down" : labelOfServer(server).toLowerCase();
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
  }
  return [...counts].map(([kind, count]) => `${count} ${kind}`).join(" · ");
}

function Filter({ text, onChange }: { text: string; onChange(text: string): void }) {
  const input = useRef<HTMLInputElement>(null);
  // A plain effect runs after the paint, and would miss a key that is pressed at once.
  useLayoutEffect(() => {
    const focusOnSlash = (event: KeyboardEvent) => {
      if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      input.current?.focus();
    };
    addEventListener("keydown", focusOnSlash);
    return () => removeEventListener("keydown", focusOnSlash);
  }, []);
  return (
    <div class="filter">
      <Icon name="search" />
      <input
        ref={input}
        type="search"
        aria-label="Filter by name, state or client"
        aria-keyshortcuts="/"
        placeholder="Filter by name, state or client"
        value={text}
        onInput={(event) => onChange(event.currentTarget.value)}
      />
      {text === "" && <kbd>/</kbd>}
    </div>
  );
}
