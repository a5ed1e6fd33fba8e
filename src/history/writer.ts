import { setCapped } from "../base/capped.ts";
import { type Clock, within } from "../base/clock.ts";
import { DeadlineTimer } from "../base/deadline-timer.ts";
import type { Logger } from "../base/logger.ts";
import { errorCode } from "../store/home.ts";
import { INCIDENTS_KEPT } from "./incidents.ts";
import { CALLS_KEPT } from "./recent-calls.ts";
import type { ServerHistoryRecorder } from "./server-recorder.ts";
import type { CallRecord, Incident, ServerHistory } from "./shapes.ts";
import type { HistoryScope, HistoryStores } from "./stores.ts";

/** A change of an incident is saved at once, and then no more often than this. */
const INCIDENT_INTERVAL_MS = 500;
const CALLS_DELAY_MS = 5_000;
/** Each server's calls are a write of their own, so a large batch is followed by a longer delay. */
const DELAY_A_SERVER_MS = 50;
/** The deadline for the store, which may hang. */
const STORE_LIMIT_MS = 3_000;
const MAX_UNSAVED_INCIDENTS = 4_096;

/** Saves history in batches. With nothing new, it has no timer. */
export class HistoryWriter {
  readonly #stores: HistoryStores;
  readonly #clock: Clock;
  readonly #logger: Logger;
  readonly #incidents = new Map<string, Incident>();
  /** Incidents that could not be saved. They are retried with the next batch, or on closing. */
  readonly #refused = new Map<string, Incident>();
  readonly #called = new Set<ServerHistoryRecorder>();
  readonly #incidentsDue: DeadlineTimer;
  readonly #callsDue: DeadlineTimer;
  /** Batches are written one after another, and at most one of each kind waits. */
  #writing = Promise.resolve();
  #incidentsSavedAt = -Infinity;
  #nextCallsAt = -Infinity;
  #isFailing = false;
  #closed = false;

  constructor(stores: HistoryStores, clock: Clock, logger: Logger) {
    this.#stores = stores;
    this.#clock = clock;
    this.#logger = logger;
    this.#incidentsDue = new DeadlineTimer(clock, () => this.#enqueue(() => this.#saveIncidents()));
    this.#callsDue = new DeadlineTimer(clock, () => this.#enqueue(() => this.#saveCalls()));
  }

  changed(incident: Incident): void {
    if (this.#closed) return;
    if (this.#incidents.size === 0)
      this.#incidentsDue.scheduleBy(Math.max(this.#incidentsSavedAt + INCIDENT_INTERVAL_MS, this.#clock.now()));
    setCapped(this.#incidents, incident.id, incident, MAX_UNSAVED_INCIDENTS);
  }

  called(recorder: ServerHistoryRecorder): void {
    if (this.#closed) return;
    if (this.#called.size === 0)
      this.#callsDue.scheduleBy(Math.max(this.#clock.now() + CALLS_DELAY_MS, this.#nextCallsAt));
    this.#called.add(recorder);
  }

  /** Whatever can't be read in time is left out, since this process still has its own history in memory. */
  async read(server: string, scope: HistoryScope): Promise<ServerHistory> {
    const orNone = async <T>(reading: Promise<T[]>) =>
      (await within(this.#clock, STORE_LIMIT_MS, reading).catch(() => undefined)) ?? [];
    const [incidents, calls] = await Promise.all([
      orNone(this.#stores.incidents.list(server, scope)),
      orNone(this.#stores.calls.listOthers(server, scope)),
    ]);
    return { incidents, calls };
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#incidentsDue.clear();
    this.#callsDue.clear();
    this.#enqueue(() => this.#saveIncidents());
    this.#enqueue(() => this.#saveCalls());
    await within(this.#clock, STORE_LIMIT_MS, this.#writing);
  }

  #enqueue(save: () => Promise<void>): void {
    this.#writing = this.#writing.then(save);
  }

  async #saveIncidents(): Promise<void> {
    const batch = new Map([...this.#refused, ...this.#incidents]);
    this.#incidents.clear();
    this.#refused.clear();
    this.#incidentsSavedAt = this.#clock.now();
    for (const [id, incident] of batch) {
      if (!(await this.#attempt(this.#stores.incidents.save(incident))))
        setCapped(this.#refused, id, incident, MAX_UNSAVED_INCIDENTS);
    }
    // The calls that led up to a fault help to explain it, so they are saved with its incident.
    const withIncidents = new Set([...batch.values()].map(({ server }) => server));
    await this.#saveCalls([...this.#called].filter(({ server }) => withIncidents.has(server.name)));
  }

  async #saveCalls(batch = [...this.#called]): Promise<void> {
    this.#nextCallsAt = Math.max(this.#nextCallsAt, this.#clock.now() + batch.length * DELAY_A_SERVER_MS);
    for (const recorder of batch) this.#called.delete(recorder);
    if (this.#called.size === 0) this.#callsDue.clear();
    for (const recorder of batch)
      await this.#attempt(this.#stores.calls.save(recorder.server.name, recorder.takeCalls()));
  }

  /** A full or read-only disk is no reason to stop serving, and is reported once. */
  async #attempt(saving: Promise<void>): Promise<boolean> {
    try {
      await saving;
      this.#isFailing = false;
    } catch (error) {
      if (!this.#isFailing) {
        this.#logger.warn(`History could not be saved (${errorCode(error) ?? String(error)})`, {
          hint: "It is kept in memory only, until UPKEEP_HOME can be written to.",
        });
      }
      this.#isFailing = true;
    }
    return !this.#isFailing;
  }
}

const newestFirst = (a: string, b: string) => Date.parse(b) - Date.parse(a);

/** Merges histories, and keeps the latest calls. */
export function mergeHistories(...parts: readonly ServerHistory[]): ServerHistory {
  const { incidents, calls } = mergeWithAllCalls(...parts);
  return { incidents, calls: calls.slice(0, CALLS_KEPT) };
}

/** If two incidents have the same id, the one from the later part wins. */
export function mergeWithAllCalls(...parts: readonly ServerHistory[]): ServerHistory {
  const incidents = new Map(parts.flatMap((part) => part.incidents).map((incident) => [incident.id, incident]));
  const calls = new Map<string, CallRecord>();
  for (const part of parts) {
    // Two parts may hold the same call, while within a part two calls may look the same.
    const seen = new Map<string, number>();
    for (const call of part.calls) {
      const key = JSON.stringify(call);
      seen.set(key, (seen.get(key) ?? 0) + 1);
      calls.set(`${seen.get(key)}${key}`, call);
    }
  }
  return {
    incidents: [...incidents.values()].sort((a, b) => newestFirst(a.startedAt, b.startedAt)).slice(0, INCIDENTS_KEPT),
    calls: [...calls.values()].sort((a, b) => newestFirst(a.at, b.at)),
  };
}
