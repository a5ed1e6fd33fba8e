import { decodeObject, isObject, type Json, joinMembers } from "../json.ts";
import { membersOf } from "../scanner.ts";
import { obstacleIn } from "./compilable.ts";
import type { Entry } from "./entry.ts";
import { mapSubschemas } from "./keywords.ts";
import { References } from "./references.ts";
import { mapMembers, rewrite } from "./rewrite.ts";

/** A validator has its dialects' own schemas under these ids from the start. */
const RESERVED = /^https?:\/\/json-schema\.org\//;

interface Ids {
  /** The output schema. */
  readonly json: Json;
  readonly rootId: string | undefined;
  readonly innerIds: readonly string[];
  /** The tool without these ids, once that has been needed. */
  repaired?: Entry;
}

/** A tool is claimed again for each listing that it is part of, and is parsed only the first time. */
const KNOWN_IDS = new WeakMap<Entry, Ids | undefined>();

/**
 * The `$id`s in the output schemas of one listing. An SDK client compiles them all into one validator. If two schemas
 * share an id, it rejects the listing, or checks one tool's results against the other's schema.
 */
export class SchemaIds {
  readonly #roots = new Map<string, Json>();
  readonly #inner = new Set<string>();

  /** Returns the same entry unless an earlier one has taken one of its ids. */
  claim(tool: Entry): Entry {
    const ids = idsOf(tool);
    if (!ids) return tool;
    const { json, rootId, innerIds } = ids;
    const isTaken = (id: string) => RESERVED.test(id) || this.#roots.has(id);
    const isRepeat = rootId !== undefined && this.#roots.get(rootId) === json;
    const clashes = innerIds.some(isTaken) || (rootId !== undefined && (isTaken(rootId) || this.#inner.has(rootId)));
    if (isRepeat || !clashes) {
      if (rootId !== undefined) this.#roots.set(rootId, json);
      for (const id of innerIds) this.#inner.add(id);
      return tool;
    }
    ids.repaired ??= repaired(tool, ids);
    return ids.repaired;
  }
}

function idsOf(tool: Entry): Ids | undefined {
  if (KNOWN_IDS.has(tool)) return KNOWN_IDS.get(tool);
  const json = tool.json.includes('"$id"') ? membersOf(tool.json).get("outputSchema") : undefined;
  const found = json && new References(decodeObject(json));
  const ids = json && found ? { json, rootId: found.rootId, innerIds: found.innerIds } : undefined;
  KNOWN_IDS.set(tool, ids);
  return ids;
}

function repaired(tool: Entry, { json, innerIds }: Ids): Entry {
  const members = membersOf(tool.json);
  const schema = decodeObject(json);
  const anonymous = withoutIds(schema);
  // Inner ids decide what the references beneath them mean.
  const keepsMeaning = (innerIds.length === 0 || !json.includes('"$ref"')) && isAnonymous(anonymous);
  if (keepsMeaning) members.set("outputSchema", rewrite(json, schema, anonymous));
  else members.delete("outputSchema");
  const part = keepsMeaning ? "outputSchema's $id" : "outputSchema";
  const problem = `"${tool.key}": ${part} is left out, as another tool's outputSchema has the same $id`;
  return { ...tool, json: joinMembers(members), problem };
}

function withoutIds(schema: unknown): unknown {
  if (!isObject(schema)) return schema;
  const own = mapMembers(schema, (value, keyword) => (keyword === "$id" ? undefined : value));
  return mapSubschemas(own, withoutIds);
}

function isAnonymous(schema: unknown): boolean {
  return isObject(schema) && !obstacleIn(schema) && new References(schema).innerIds.length === 0;
}
