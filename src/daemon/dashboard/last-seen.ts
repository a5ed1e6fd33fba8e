import { type Clock, isoTime } from "../../base/clock.ts";
import type { ServerOverview } from "../../history/shapes.ts";
import { NO_TOTALS, sumOf } from "../../history/totals.ts";
import type { ControlRecord } from "../../host/control/records.ts";
import { applyEvent, type FleetEvent, totalsOfFleet } from "./fleet-view.ts";
import { FollowedProcess } from "./followed-process.ts";
import { FollowedProcesses } from "./followed-processes.ts";
import type { Ended, EndedServer, ProcessEntry } from "./shapes.ts";

const ENDED_SERVERS_KEPT = 20;
/** These replace what was known, so they may come from several streams. */
const REPEATABLE = ["details", "snapshot", "activity"];

type Reports = Pick<ProcessEntry, "fleet" | "details">;

/**
 * What every process last reported, for when it freezes or ends. It has streams of its own, because a hidden page has
 * none. They ask for no details, since those make a process measure its servers' memory.
 */
export class LastSeen {
  /** Its totals only grow. */
  ended: Ended = { totals: NO_TOTALS, servers: [] };
  readonly #clock: Clock;
  readonly #reports = new Map<string, Reports>();
  readonly #processes: FollowedProcesses;

  /** `changed` is called when a process changes its state. */
  constructor(home: string, clock: Clock, changed: () => void) {
    this.#clock = clock;
    this.#processes = new FollowedProcesses(home, clock, {
      found: (record) => {
        this.#reports.set(record.id, {});
        return new FollowedProcess(record, { details: false }, clock, {
          event: (name, data) => this.#apply(record.id, name, data),
          stateChanged: ({ state }) => {
            if (state === "ended") this.#addToEnded(record);
            changed();
          },
        });
      },
    });
  }

  of(id: string): Reports & Partial<Pick<FollowedProcess, "state" | "heardAt">> {
    const { state, heardAt } = this.#processes.get(id) ?? {};
    return { ...this.#reports.get(id), state, heardAt };
  }

  /** Call it before a page follows a process, which it may have found first. */
  follow(record: ControlRecord): void {
    this.#processes.follow(record);
  }

  /** Takes an event from a page's stream, so that the totals of an ended process are no lower than that page showed. */
  note(id: string, name: string, json: string): void {
    if (REPEATABLE.includes(name)) this.#apply(id, name, json);
  }

  close(): void {
    this.#processes.close();
  }

  #apply(id: string, name: string, json: string): void {
    const reports = this.#reports.get(id);
    if (!reports) return;
    const data = JSON.parse(json);
    const fleet = applyEvent(reports.fleet, { name, data } as FleetEvent, this.#clock.date());
    this.#reports.set(id, { fleet, details: name === "details" ? data : reports.details });
  }

  #addToEnded({ id, pid, command }: ControlRecord): void {
    const { fleet, details } = this.#reports.get(id) ?? {};
    this.#reports.delete(id);
    if (!fleet) return;
    const endedAt = isoTime(this.#clock);
    const servers = [...(fleet.removed ?? []), ...fleet.servers.map((server) => stoppedAt(endedAt, server))]
      .filter(({ totals }) => totals.calls + totals.incidents > 0)
      .map((server): EndedServer => {
        const clients = details?.servers.find(({ name }) => name === server.status.name)?.clients ?? [];
        return { ...server, buckets: [], process: { id, pid, command }, clients };
      });
    this.ended = {
      totals: sumOf([this.ended.totals, totalsOfFleet(fleet)]),
      servers: [...this.ended.servers, ...servers].slice(-ENDED_SERVERS_KEPT),
    };
  }
}

/** A process that was killed could not report that its servers have stopped. */
function stoppedAt(time: string, { status, segments, incident, ...rest }: ServerOverview): ServerOverview {
  const durationMs = incident ? Math.max(Date.parse(time) - Date.parse(incident.startedAt), 0) : 0;
  return {
    ...rest,
    status: { ...status, state: "stopped", since: time },
    segments: [...segments, { state: "stopped", from: time }],
    incident: incident?.outcome === "open" ? { ...incident, outcome: "stopped", endedAt: time, durationMs } : incident,
  };
}
