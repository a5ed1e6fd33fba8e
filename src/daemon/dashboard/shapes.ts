// What the dashboard's own process sends to its page. The two come from one package, so this is no public format.
import type { ConnectedClient, Details } from "../../admin/details.ts";
import type { Events, ServerOverview, Totals } from "../../history/shapes.ts";
import type { FleetView } from "./fleet-view.ts";

/** The routes of a process are under this path and its id. */
export const PROCESSES_ROUTE = "/api/processes/";

export interface ProcessEntry {
  readonly id: string;
  readonly pid: number;
  readonly command: string;
  /** A `silent` process holds its socket open but sends nothing, as a frozen one does. */
  readonly state: "connecting" | "live" | "silent";
  /** When a silent process last sent something, in milliseconds since 1970. */
  readonly heardAt?: number;
  /** An entry has this and `details` only while the process is silent. Otherwise its own events bring them. */
  readonly fleet?: FleetView;
  /** An earlier release sends none. */
  readonly details?: Details;
  /** The servers that a silent process has on record, which is all that is known if it has no `fleet`. */
  readonly serverNames?: readonly string[];
  /** What the dashboard's previous process had counted, while there is no `fleet`. */
  readonly savedTotals?: Totals;
}

export interface EndedServer extends Pick<ServerOverview, "totals" | "segments" | "incident"> {
  readonly status: Pick<ServerOverview["status"], "name" | "state" | "since">;
  readonly process: Pick<ProcessEntry, "id" | "pid" | "command">;
  readonly clients: readonly ConnectedClient[];
}

/** What is kept of the processes that have ended. `saved-totals.ts` stores it, so its fields are only ever added to. */
export interface Ended {
  /** When the first of them started. */
  readonly since?: string;
  readonly totals: Totals;
  /** The latest that had a call or an incident, oldest first. */
  readonly servers: readonly EndedServer[];
}

/** `GET /api/events`. With `?process=ID&logs=NAME` it carries that server's log lines too. */
export interface MachineEvents extends Pick<Events, "heartbeat" | "end"> {
  /** The first event, and then whenever the list changes. */
  processes: { now: string; version: string; heartbeatMs: number; processes: ProcessEntry[]; ended: Ended };
  /** An event from one process's own stream. */
  relayed: { process: string; name: string; data: unknown };
}
