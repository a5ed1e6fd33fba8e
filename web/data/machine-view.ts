// What the page knows of every upkeep process that it shows. A process's own page shows just that one.
import type { ConnectedClient, Details } from "../../src/admin/details.ts";
import type { MachineEvents, ProcessEntry } from "../../src/daemon/dashboard/shapes.ts";
import type { ServerOverview } from "../../src/history/shapes.ts";
import { applyEvent, type FleetEvent, type FleetView } from "./fleet-view.ts";

type ProcessEvent = FleetEvent | { name: "details"; data: Details };
export type PageEvent =
  | ProcessEvent
  | { name: "processes"; data: MachineEvents["processes"] }
  | { name: "relayed"; data: MachineEvents["relayed"] };

export interface ProcessView extends ProcessEntry {
  /** Undefined until the process has answered. */
  readonly fleet?: FleetView;
  /** An earlier release sends none. */
  readonly details?: Details;
}

export interface MachineView {
  /** False on a process's own page. */
  readonly showsAll: boolean;
  readonly version: string;
  readonly heartbeatMs: number;
  readonly processes: readonly ProcessView[];
}

/** A server, and the process that runs it. */
export interface ServerRow extends ServerOverview {
  readonly process: ProcessView;
  readonly clients: readonly ConnectedClient[];
  readonly tokens: number | undefined;
}

/** The id of the process that served the page, on its own page. */
export const OWN_PROCESS = "";

/** `now` is on upkeep's clock. */
export function applyPageEvent(view: MachineView | undefined, event: PageEvent, now: number): MachineView | undefined {
  if (event.name === "processes") {
    const { version, heartbeatMs, processes } = event.data;
    const known = new Map(view?.processes.map((process) => [process.id, process]));
    const merged = processes.map((entry) => withEntry(known.get(entry.id), entry));
    return { showsAll: true, version, heartbeatMs, processes: merged };
  }
  if (event.name === "snapshot") {
    const { version, heartbeatMs, pid } = event.data;
    const own = { command: "upkeep", ...view?.processes[0], id: OWN_PROCESS, pid, state: "live" } as const;
    return { showsAll: false, version, heartbeatMs, processes: [withEvent(own, event, now)] };
  }
  const [id, inner] =
    event.name === "relayed" ? [event.data.process, event.data as ProcessEvent] : [OWN_PROCESS, event];
  return (
    view && { ...view, processes: view.processes.map((each) => (each.id === id ? withEvent(each, inner, now) : each)) }
  );
}

/** Moving between pages opens a new stream, and a process that was live a moment ago should not flicker meanwhile. */
function withEntry(known: ProcessView | undefined, entry: ProcessEntry): ProcessView {
  return { ...known, ...entry, state: entry.state === "connecting" && known?.state === "live" ? "live" : entry.state };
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

export function rowsOf({ processes }: MachineView): ServerRow[] {
  return processes.flatMap((process) => {
    const details = new Map(process.details?.servers.map((server) => [server.name, server]));
    return (process.fleet?.servers ?? []).map((server) => {
      const { clients = [], tokens } = details.get(server.status.name) ?? {};
      return { ...server, process, clients, tokens };
    });
  });
}

/** Whether some process may yet turn out to have servers. */
export const isLoading = ({ processes }: MachineView): boolean =>
  processes.some(({ state, fleet }) => state === "connecting" && !fleet);

/** As `upkeep status` names a process, such as "wrap 4242". */
export const labelOfProcess = ({ command, pid }: ProcessView): string => `${command} ${pid}`;
