// Persistent history. Several upkeep processes may share a store, and each writes only its own records.
import type { CallRecord, Incident, SavedLog } from "./shapes.ts";

/**
 * `own` leaves out the other servers of the same name: those of processes that are still running, and those of another
 * client, project or config. Replicas run the same servers, so their store leaves out nothing.
 */
export type HistoryScope = "all" | "own";

export interface IncidentStore {
  /** Replaces the one with the same id, and may drop the server's oldest. `origin` is what a killed process recorded. */
  save(incident: Incident, origin?: unknown): Promise<void>;
  /** Lists in any order. An open incident whose upkeep process has gone reads as `interrupted`. */
  list(server: string, scope?: HistoryScope): Promise<Incident[]>;
}

export interface CallStore {
  /** Replaces what this process saved for the server before. */
  save(server: string, calls: readonly CallRecord[]): Promise<void>;
  /** The calls that other upkeep processes have saved, in any order. */
  listOthers(server: string, scope?: HistoryScope): Promise<CallRecord[]>;
}

/** Reads the end of a server's log files, or what precedes `before`, the `earlier` of a previous reading. */
export type ReadSavedLog = (server: string, before?: string) => Promise<SavedLog>;

export interface HistoryStores {
  readonly incidents: IncidentStore;
  readonly calls: CallStore;
}
