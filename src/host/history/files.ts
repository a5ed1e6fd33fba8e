// History in UPKEEP_HOME. Each server has one file per incident, and one file of calls per upkeep process.

import { basename, join } from "node:path";
import { endOf, INCIDENTS_KEPT, runOf } from "../../history/incidents.ts";
import type { CallRecord, Incident } from "../../history/shapes.ts";
import type { HistoryScope, HistoryStores } from "../../history/stores.ts";
import type { Cause } from "../../lifecycle/cause.ts";
import { asObject, type JsonObject } from "../../protocol/json.ts";
import { accepts, liveRecords } from "../control/records.ts";
import { logFolder } from "../logs/files.ts";
import { mayBeFrom, type Origin } from "./origin.ts";
import { readRecords, writeRecord } from "./record-folder.ts";

const RUNS_KEPT = 8;

export const historyFolder = (home: string, server: string): string =>
  join(home, "history", basename(logFolder(home, server)));

/** `run` is the id of this process's control record. A caller that only reads needs neither it nor `origin`. */
export function historyFiles(home: string, run = "reader", origin?: () => Origin): HistoryStores {
  const folder = (server: string, kind: "incidents" | "calls") => join(historyFolder(home, server), kind);

  async function filterFor(scope: HistoryScope | undefined): Promise<(writer: string, record: JsonObject) => boolean> {
    if (scope !== "own") return () => true;
    const running = new Set((await liveRecords(home, { tidy: false })).map(({ id }) => id));
    const own = origin?.();
    return (writer, record) => writer === run || (!running.has(writer) && mayBeFrom(own, record.origin));
  }

  return {
    incidents: {
      save(incident, originOfKilled) {
        const record = { incident, origin: runOf(incident) === run ? origin?.() : originOfKilled };
        return writeRecord(folder(incident.server, "incidents"), incident.id, record, INCIDENTS_KEPT);
      },
      async list(server, scope) {
        const [records, isWanted] = await Promise.all([readRecords(folder(server, "incidents")), filterFor(scope)]);
        const incidents = [...records.values()].flatMap((record) =>
          isIncident(record.incident) && isWanted(runOf(record.incident), record) ? record.incident : [],
        );
        return Promise.all(incidents.map((incident) => withCurrentOutcome(incident, home)));
      },
    },
    calls: {
      save: (server, calls) => writeRecord(folder(server, "calls"), run, { calls, origin: origin?.() }, RUNS_KEPT),
      async listOthers(server, scope) {
        const [records, isWanted] = await Promise.all([readRecords(folder(server, "calls")), filterFor(scope)]);
        records.delete(run);
        return [...records].flatMap(([writer, record]) =>
          Array.isArray(record.calls) && isWanted(writer, record) ? record.calls.filter(isCall) : [],
        );
      },
    },
  };
}

/**
 * Only the writer's socket shows that it is alive, because its pid may have been reused, as in a restarted container.
 */
async function withCurrentOutcome(incident: Incident, home: string): Promise<Incident> {
  if (incident.outcome !== "open") return incident;
  const writer = (await liveRecords(home, { tidy: false })).find(({ id }) => id === runOf(incident));
  return asOfNow(incident, writer !== undefined && (await accepts(writer.socket)));
}

/** An open incident continues while the process that recorded it is alive. Otherwise it was interrupted. */
export function asOfNow(incident: Incident, isWriterAlive: boolean): Incident {
  if (incident.outcome !== "open") return incident;
  if (isWriterAlive)
    return { ...incident, durationMs: Math.max(Date.now() - Date.parse(incident.startedAt), incident.durationMs) };
  return { ...incident, outcome: "interrupted", endedAt: endOf(incident) };
}

const isTime = (value: unknown) => typeof value === "string" && !Number.isNaN(Date.parse(value));
const has = (record: JsonObject, type: "string" | "number", keys: readonly string[]) =>
  keys.every((key) => typeof record[key] === type);

export const isCause = (value: unknown): value is Cause =>
  has(asObject(value), "string", ["kind", "phase", "at", "message", "hint"]);

export function isIncident(value: unknown): value is Incident {
  const record = asObject(value);
  const { failedCalls = [] } = record;
  const counts = ["durationMs", "faults", "attempts", "callsFailed", "callsSavedByWaiting", "callsSavedByReplay"];
  return (
    has(record, "string", ["id", "server", "outcome"]) &&
    has(record, "number", counts) &&
    isTime(record.startedAt) &&
    isCause(record.cause) &&
    isCause(record.lastCause ?? record.cause) &&
    Array.isArray(failedCalls) &&
    failedCalls.every(isCall)
  );
}

export function isCall(value: unknown): value is CallRecord {
  const record = asObject(value);
  return has(record, "string", ["method", "outcome"]) && has(record, "number", ["durationMs"]) && isTime(record.at);
}
