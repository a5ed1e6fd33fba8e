// Where history outlives a process. Several upkeeps may share a store, and each writes only records of its own.
import type { CallRecord, Incident } from "./shapes.ts";

export interface IncidentStore {
  /** Replaces the one with the same id, and may drop the server's oldest. */
  save(incident: Incident): Promise<void>;
  /** In any order. One that is open, and whose upkeep has gone, reads as `interrupted`. */
  list(server: string): Promise<Incident[]>;
}

export interface CallStore {
  /** Replaces what this upkeep saved for the server before. */
  save(server: string, calls: readonly CallRecord[]): Promise<void>;
  /** What other upkeeps have saved, in any order. */
  listOthers(server: string): Promise<CallRecord[]>;
}

export interface HistoryStores {
  readonly incidents: IncidentStore;
  readonly calls: CallStore;
}
