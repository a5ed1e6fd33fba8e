// What the page knows of every upkeep process that it shows. A process's own page shows just that one.
import type { ConnectedClient, Details } from "../../src/admin/details.ts";
import { applyEvent, type FleetEvent, totalsOfFleet } from "../../src/daemon/dashboard/fleet-view.ts";
import type { Ended, MachineEvents, ProcessEntry } from "../../src/daemon/dashboard/shapes.ts";
import type { ServerOverview, Totals } from "../../src/history/shapes.ts";
import { NO_TOTALS, sumOf } from "../../src/history/totals.ts";

type ProcessEvent = FleetEvent | { name: "details"; data: Details };
export type PageEvent =
  | ProcessEvent
  | { name: "processes"; data: MachineEvents["processes"] }
  | { name: "relayed"; data: MachineEvents["relayed"] };

/** Its `fleet` is undefined until the process has answered. */
export type ProcessView = ProcessEntry;

export interface MachineView {
  /** False on a process's own page. */
  readonly showsAll: boolean;
  readonly version: string;
  readonly heartbeatMs: number;
  /** The time of the last event, on upkeep's clock. It is at most a heartbeat behind. */
  readonly asOf: number;
  readonly processes: readonly ProcessView[];
  /** Absent on a process's own page. */
  readonly ended?: Ended;
}

/** A server, and the process that runs it. */
export interface ServerRow extends ServerOverview {
  readonly process: ProcessView;
  readonly clients: readonly ConnectedClient[];
  readonly tokens: number | undefined;
  readonly asOf: number;
}

/** The id of the process that served the page, on its own page. */
export const OWN_PROCESS = "";

/** `now` is on upkeep's clock. */
export function applyPageEvent(view: MachineView | undefined, event: PageEvent, now: number): MachineView | undefined {
  if (event.name === "processes") {
    const { version, heartbeatMs, processes, ended } = event.data;
    const known = new Map(view?.processes.map((process) => [process.id, process]));
    const merged = processes.map((entry) => withEntry(known.get(entry.id), entry));
    return { showsAll: true, asOf: now, version, heartbeatMs, processes: merged, ended };
  }
  if (event.name === "snapshot") {
    const { version, heartbeatMs, pid } = event.data;
    const own = { command: "upkeep", ...view?.processes[0], id: OWN_PROCESS, pid, state: "live" } as const;
    return { showsAll: false, asOf: now, version, heartbeatMs, processes: [withEvent(own, event, now)] };
  }
  const [id, inner] =
    event.name === "relayed" ? [event.data.process, event.data as ProcessEvent] : [OWN_PROCESS, event];
  if (!view) return undefined;
  const processes = view.processes.map((each) => (each.id === id ? withEvent(each, inner, now) : each));
  return { ...view, asOf: now, processes };
}

/** Moving between pages opens a new stream, and a process that was live a moment ago should not flicker meanwhile. */
function withEntry(known: ProcessView | undefined, entry: ProcessEntry): ProcessView {
  const state = entry.state === "connecting" && known?.state === "live" ? "live" : entry.state;
  const fleet = entry.fleet ? { ...entry.fleet, logs: known?.fleet?.logs } : known?.fleet;
  return { ...known, ...entry, state, fleet };
}

function withEvent(process: ProcessView, event: ProcessEvent, now: number): ProcessView {
  if (event.name !== "details") return { ...process, heardAt: now, fleet: applyEvent(process.fleet, event, now) };
  const { fleet } = process;
  const details = event.data;
  const readings = new Map(details.servers.map(({ name, memoryBytes, stale }) => [name, { memoryBytes, stale }]));
  const measured = (server: ServerOverview) => ({
    ...server,
    status: { ...server.status, ...readings.get(server.status.name) },
  });
  const command = details.command ?? process.command;
  return { ...process, command, details, fleet: fleet && { ...fleet, servers: fleet.servers.map(measured) } };
}

/** After a break in the stream, each process must be heard from again before it counts as live. */
export function disconnected(view: MachineView): MachineView {
  return { ...view, processes: view.processes.map((process) => ({ ...process, state: "connecting" })) };
}

export function rowsOf({ processes, asOf }: MachineView): ServerRow[] {
  return processes.flatMap((process) => {
    const details = new Map(process.details?.servers.map((server) => [server.name, server]));
    return (process.fleet?.servers ?? unreported(process, asOf)).map((server) => {
      const { clients = [], tokens } = details.get(server.status.name) ?? {};
      return { ...server, process, clients, tokens, asOf };
    });
  });
}

/** The servers of a process that has never answered. Only their names are true, so nothing else may be shown. */
function unreported({ state, serverNames = [] }: ProcessView, asOf: number): ServerOverview[] {
  if (state !== "silent") return [];
  const counts = { epoch: 0, failures: 0, restarts: 0, inFlight: 0, queued: 0, noise: 0 };
  const blank = { ...counts, since: new Date(asOf).toISOString(), instances: [], catalog: { problems: [] } };
  return serverNames.map((name) => ({
    status: { ...blank, name, state: "idle" },
    segments: [],
    buckets: [],
    totals: NO_TOTALS,
  }));
}

export function totalsOfAll({ processes, ended }: MachineView): Totals {
  const running = processes.flatMap(({ fleet, savedTotals }) => (fleet ? totalsOfFleet(fleet) : (savedTotals ?? [])));
  return sumOf([ended?.totals ?? NO_TOTALS, ...running]);
}

/** Whether some process may yet turn out to have servers. */
export const isLoading = ({ processes }: MachineView): boolean =>
  processes.some(({ state, fleet }) => state === "connecting" && !fleet);

/** As `upkeep status` names a process, such as "wrap 4242". */
export const labelOfProcess = ({ command, pid }: Pick<ProcessView, "command" | "pid">): string => `${command} ${pid}`;
