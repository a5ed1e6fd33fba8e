import { type Entry, readEntry } from "../../protocol/entries/entry.ts";
import { SchemaIds } from "../../protocol/entries/schema-ids.ts";
import type { Json } from "../../protocol/json.ts";
import type { Kind } from "../../protocol/listings.ts";

export interface ReadItems {
  readonly entries: Map<string, Entry>;
  /** The keys that `allows` kept out of `entries`. */
  readonly excluded: ReadonlySet<string>;
  readonly mentionsApps: boolean;
  /** The entries that were skipped, and then those that were repaired. */
  readonly problems: readonly string[];
}

/** Of two entries with the same key, the first counts. */
export function readItems(
  kind: Kind,
  items: readonly Json[],
  usesHeaderParams: boolean,
  allows: (key: string) => boolean,
): ReadItems {
  const entries = new Map<string, Entry>();
  const excluded = new Set<string>();
  const skipped: string[] = [];
  const ids = kind === "tools" ? new SchemaIds() : undefined;
  let mentionsApps = false;
  for (const item of items) {
    const entry = readEntry(kind, item, usesHeaderParams);
    mentionsApps ||= typeof entry !== "string" && entry.app !== undefined;
    if (typeof entry === "string") skipped.push(entry);
    else if (!allows(entry.key)) excluded.add(entry.key);
    else if (!entries.has(entry.key)) entries.set(entry.key, ids?.claim(entry) ?? entry);
  }
  const repaired = [...entries.values()].flatMap(({ problem }) => problem ?? []);
  return {
    entries,
    excluded,
    mentionsApps,
    problems: [...skipped, ...repaired].map((problem) => `${kind}: ${problem}`),
  };
}
