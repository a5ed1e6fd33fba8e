// What the dashboard has counted, kept for its next process, so that its totals don't fall when it leaves.
import { readFile } from "node:fs/promises";
import writeFileAtomic from "write-file-atomic";
import { NO_TOTALS, sumOf } from "../../history/totals.ts";
import { type ControlRecord, liveRecords } from "../../host/control/records.ts";
import { isIncident } from "../../host/history/files.ts";
import { asObject } from "../../protocol/json.ts";
import { dashboardTotalsFile, PRIVATE_FILE } from "../../store/home.ts";
import type { Ended, EndedServer } from "./shapes.ts";

const FORMAT = 1;
const SERVERS_KEPT = 20;
/** As long as unused history is kept. */
const KEPT_MS = 30 * 86_400_000;

export interface SavedTotals {
  readonly ended: Ended;
  /** What each running process would add to `ended`, by its id. */
  readonly running: Readonly<Record<string, Ended>>;
}

/** The processes that have gone since the totals were saved are in `ended`. */
export interface RestoredTotals {
  readonly ended: Ended;
  readonly running: readonly { readonly record: ControlRecord; readonly counted: Ended }[];
}

const NOTHING: SavedTotals = { ended: { totals: NO_TOTALS, servers: [] }, running: {} };

export function mergeEnded(...parts: readonly Ended[]): Ended {
  return {
    since: parts.flatMap(({ since }) => since ?? []).sort()[0],
    totals: sumOf(parts.map(({ totals }) => totals)),
    servers: parts.flatMap(({ servers }) => servers).slice(-SERVERS_KEPT),
  };
}

/** A full disk is no reason to stop showing the page, and a home that has been removed is not made again. */
export async function saveTotals(home: string, totals: SavedTotals, date: number): Promise<void> {
  const text = JSON.stringify({ version: FORMAT, savedAt: date, ...totals });
  await writeFileAtomic(dashboardTotalsFile(home), text, { mode: PRIVATE_FILE, fsync: false }).catch(() => {});
}

export async function restoreTotals(home: string, date: number): Promise<RestoredTotals> {
  const { ended, running } = await readTotals(home, date);
  const entries = Object.entries(running);
  const live = entries.length > 0 ? await liveRecords(home, { tidy: false }) : [];
  const seen = entries.map(([id, counted]) => ({ record: live.find((record) => record.id === id), counted }));
  return {
    ended: mergeEnded(ended, ...seen.flatMap(({ record, counted }) => (record ? [] : counted))),
    running: seen.flatMap(({ record, counted }) => (record ? { record, counted } : [])),
  };
}

/** The count starts afresh if the file is missing, damaged or old. */
async function readTotals(home: string, date: number): Promise<SavedTotals> {
  try {
    const { version, savedAt, ended, running } = JSON.parse((await readFile(dashboardTotalsFile(home), "utf8")).trim());
    const isValid = version === FORMAT && [ended, ...Object.values(running)].every(isEnded);
    return isValid && date - savedAt < KEPT_MS ? { ended, running } : NOTHING;
  } catch {
    return NOTHING;
  }
}

const isTotals = (value: unknown) => Object.keys(NO_TOTALS).every((key) => Number.isFinite(asObject(value)[key]));
const isTime = (value: unknown) => typeof value === "string" && !Number.isNaN(Date.parse(value));
const hasName = (value: unknown) => typeof asObject(value).name === "string";
const isListOf = (value: unknown, isItem: (item: unknown) => boolean) => Array.isArray(value) && value.every(isItem);

function isEnded(value: unknown): value is Ended {
  const { since, totals, servers } = asObject(value);
  return (since === undefined || isTime(since)) && isTotals(totals) && isListOf(servers, isEndedServer);
}

function isEndedServer(value: unknown): value is EndedServer {
  const { status, totals, segments, incident, process, clients } = asObject(value);
  return (
    hasName(status) &&
    isTime(asObject(status).since) &&
    isTotals(totals) &&
    isListOf(segments, (segment) => isTime(asObject(segment).from)) &&
    (incident === undefined || isIncident(incident)) &&
    typeof asObject(process).command === "string" &&
    isListOf(clients, hasName)
  );
}
