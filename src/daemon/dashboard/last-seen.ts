import type { Clock } from "../../base/clock.ts";
import { coalesced } from "../../base/coalesce.ts";
import { DeadlineTimer } from "../../base/deadline-timer.ts";
import type { ServerOverview } from "../../history/shapes.ts";
import type { ControlRecord } from "../../host/control/records.ts";
import { applyEvent, type FleetEvent, totalsOfFleet } from "./fleet-view.ts";
import { FollowedProcess } from "./followed-process.ts";
import { FollowedProcesses } from "./followed-processes.ts";
import { mergeEnded, type RestoredTotals, type SavedTotals, saveTotals } from "./saved-totals.ts";
import type { Ended, EndedServer, ProcessEntry } from "./shapes.ts";

const SAVE_DELAY_MS = 5_000;
/** These replace what was known, so they may come from several streams. */
const REPEATABLE = ["details", "snapshot", "activity"];

type Reports = Pick<ProcessEntry, "fleet" | "details">;

/**
 * What every process last reported, for when it freezes or ends. It has streams of its own, because a hidden page has
 * none. They ask for no details, since those make a process measure its servers' memory.
 */
export class LastSeen {
  /** Its totals only grow. */
  ended: Ended;
  readonly #clock: Clock;
  readonly #reports = new Map<string, Reports>();
  /** What the dashboard's previous process had counted of those that were still running. */
  readonly #restored = new Map<string, Ended>();
  readonly #processes: FollowedProcesses;
  readonly #save: () => Promise<void>;
  readonly #saveDue: DeadlineTimer;

  /** `changed` is called when a process changes its state. */
  constructor(home: string, clock: Clock, restored: RestoredTotals, changed: () => void) {
    this.ended = restored.ended;
    this.#clock = clock;
    this.#save = coalesced(() => saveTotals(home, this.#toSave(), clock.date()));
    this.#saveDue = new DeadlineTimer(clock, () => void this.#save());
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
    for (const { record, counted } of restored.running) {
      this.#restored.set(record.id, counted);
      this.follow(record);
    }
  }

  of(id: string): Reports & Pick<ProcessEntry, "savedTotals"> & Partial<Pick<FollowedProcess, "state" | "heardAt">> {
    const { state, heardAt } = this.#processes.get(id) ?? {};
    const reports = this.#reports.get(id);
    return { ...reports, savedTotals: reports?.fleet ? undefined : this.#restored.get(id)?.totals, state, heardAt };
  }

  /** Call it before a page follows a process, which it may have found first. */
  follow(record: ControlRecord): void {
    this.#processes.follow(record);
  }

  /** Takes an event from a page's stream, so that the totals of an ended process are no lower than that page showed. */
  note(id: string, name: string, json: string): void {
    if (REPEATABLE.includes(name)) this.#apply(id, name, json);
  }

  close(): Promise<void> {
    this.#processes.close();
    this.#saveDue.clear();
    return this.#save();
  }

  #apply(id: string, name: string, json: string): void {
    const reports = this.#reports.get(id);
    if (!reports) return;
    const data = JSON.parse(json);
    const fleet = applyEvent(reports.fleet, { name, data } as FleetEvent, this.#clock.date());
    this.#reports.set(id, { fleet, details: name === "details" ? data : reports.details });
    this.#saveDue.scheduleBy(this.#clock.now() + SAVE_DELAY_MS);
  }

  #addToEnded(record: ControlRecord): void {
    const counted = this.#countedOf(record, this.#clock.date());
    this.#reports.delete(record.id);
    this.#restored.delete(record.id);
    if (!counted) return;
    this.ended = mergeEnded(this.ended, counted);
    this.#saveDue.scheduleBy(this.#clock.now());
  }

  /** What a process adds to the ended ones if it ends at this time. */
  #countedOf({ id, pid, command }: ControlRecord, date: number): Ended | undefined {
    const { fleet, details } = this.#reports.get(id) ?? {};
    if (!fleet) return this.#restored.get(id);
    const endedAt = new Date(date).toISOString();
    const servers = [...(fleet.removed ?? []), ...fleet.servers.map((server) => stoppedAt(endedAt, server))]
      .filter(({ totals }) => totals.calls + totals.incidents > 0)
      .map(({ status: { name, state, since }, totals, segments, incident }): EndedServer => {
        const clients = details?.servers.find((server) => server.name === name)?.clients ?? [];
        return { status: { name, state, since }, totals, segments, incident, process: { id, pid, command }, clients };
      });
    return mergeEnded({ since: fleet.startedAt, totals: totalsOfFleet(fleet), servers });
  }

  /** Running processes are saved too, because they may end before the dashboard runs again. */
  #toSave(): SavedTotals {
    const running = this.#processes.all.flatMap(({ record, heardAt }) => {
      const counted = this.#countedOf(record, heardAt ?? this.#clock.date());
      return counted ? [[record.id, counted] as const] : [];
    });
    return { ended: this.ended, running: Object.fromEntries(running) };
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
