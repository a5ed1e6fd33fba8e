// What the two parts of `eject` have in common.
import type { FileProblem } from "./find.ts";

export interface EjectedEntry {
  readonly file: string;
  readonly name: string;
  /**
   * `gone` means that the entry was removed or now runs something else, and was left alone. `missing` means that its
   * file does not exist.
   */
  readonly outcome: "restored" | "gone" | "missing";
  /** The flags, headers and variables that were added for `wrap` by hand, and no longer apply. */
  readonly dropped?: readonly string[];
  /** The keys, such as `env.API_KEY`, that have another value in upkeep's config than the one that comes back. */
  readonly changed?: readonly string[];
}

export interface EjectReport {
  readonly entries: readonly EjectedEntry[];
  readonly problems: readonly FileProblem[];
}

export interface EjectOptions {
  readonly home: string;
  /** By default, every file that upkeep changed is restored. */
  readonly files?: readonly string[];
  readonly dryRun?: boolean;
  /** Whether to drop the records of files that are missing. */
  readonly forget?: boolean;
}

export const mergeReports = (reports: readonly EjectReport[]): EjectReport => ({
  entries: reports.flatMap(({ entries }) => entries),
  problems: reports.flatMap(({ problems }) => problems),
});
