// What the dashboard's own process sends to its page. The two come from one package, so this is no public format.
import type { Events } from "../../history/shapes.ts";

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
}

/** `GET /api/events`. With `?process=ID&logs=NAME` it carries that server's log lines too. */
export interface MachineEvents extends Pick<Events, "heartbeat" | "end"> {
  /** The first event, and then whenever the list changes. */
  processes: { now: string; version: string; heartbeatMs: number; processes: ProcessEntry[] };
  /** An event from one process's own stream. */
  relayed: { process: string; name: string; data: unknown };
}
