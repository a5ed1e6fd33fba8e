import { lengthOf, mapInSlices } from "../../base/slices.ts";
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

/** What each listing's items have been read as. A listing is judged again whenever its filter or its pins change. */
const PARSED = new WeakMap<readonly Json[], { usesHeaderParams: boolean; entries: readonly (Entry | string)[] }>();

/** Does the slow part of `readItems` ahead of it, in slices. `onTool` is for the caller's own such work. */
export async function parseItems(
  kind: Kind,
  items: readonly Json[],
  usesHeaderParams: boolean,
  onTool: (entry: Entry) => void,
): Promise<void> {
  const ids = new SchemaIds();
  const entries = await mapInSlices(items, lengthOf, (item) => {
    const entry = readEntry(kind, item, usesHeaderParams);
    if (typeof entry !== "string" && kind === "tools") onTool(ids.claim(entry));
    return entry;
  });
  PARSED.set(items, { usesHeaderParams, entries });
}

function parsed(kind: Kind, items: readonly Json[], usesHeaderParams: boolean): readonly (Entry | string)[] {
  const known = PARSED.get(items);
  if (known?.usesHeaderParams === usesHeaderParams) return known.entries;
  const entries = items.map((item) => readEntry(kind, item, usesHeaderParams));
  PARSED.set(items, { usesHeaderParams, entries });
  return entries;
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
  for (const entry of parsed(kind, items, usesHeaderParams)) {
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
