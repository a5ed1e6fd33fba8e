import { decodeObject, isObject, type Json, joinMembers } from "../json.ts";
import { membersOf } from "../scanner.ts";
import { obstacleIn } from "./compilable.ts";
import type { Entry } from "./entry.ts";
import { mapSubschemas } from "./keywords.ts";
import { References } from "./references.ts";
import { mapMembers, rewrite } from "./rewrite.ts";

/** A validator has its dialects' own schemas under these ids from the start. */
const RESERVED = /^https?:\/\/json-schema\.org\//;

/**
 * The `$id`s in the output schemas of one listing. An SDK client compiles them all into one validator. If two schemas
 * share an id, it rejects the listing, or checks one tool's results against the other's schema.
 */
export class SchemaIds {
  readonly #roots = new Map<string, Json>();
  readonly #inner = new Set<string>();

  /** Returns the same entry unless an earlier one has taken one of its ids. */
  claim(tool: Entry): Entry {
    const members = tool.json.includes('"$id"') ? membersOf(tool.json) : undefined;
    const json = members?.get("outputSchema");
    if (!members || json === undefined) return tool;
    const schema = decodeObject(json);
    const { rootId, innerIds } = new References(schema);
    const isTaken = (id: string) => RESERVED.test(id) || this.#roots.has(id);
    const isRepeat = rootId !== undefined && this.#roots.get(rootId) === json;
    const clashes = innerIds.some(isTaken) || (rootId !== undefined && (isTaken(rootId) || this.#inner.has(rootId)));
    if (isRepeat || !clashes) {
      if (rootId !== undefined) this.#roots.set(rootId, json);
      for (const id of innerIds) this.#inner.add(id);
      return tool;
    }
    const anonymous = withoutIds(schema);
    // Inner ids decide what the references beneath them mean.
    const keepsMeaning = (innerIds.length === 0 || !json.includes('"$ref"')) && isAnonymous(anonymous);
    if (keepsMeaning) members.set("outputSchema", rewrite(json, schema, anonymous));
    else members.delete("outputSchema");
    const part = keepsMeaning ? "outputSchema's $id" : "outputSchema";
    const problem = `"${tool.key}": ${part} is left out, as another tool's outputSchema has the same $id`;
    return { ...tool, json: joinMembers(members), problem };
  }
}

function withoutIds(schema: unknown): unknown {
  if (!isObject(schema)) return schema;
  const own = mapMembers(schema, (value, keyword) => (keyword === "$id" ? undefined : value));
  return mapSubschemas(own, withoutIds);
}

function isAnonymous(schema: unknown): boolean {
  return isObject(schema) && !obstacleIn(schema) && new References(schema).innerIds.length === 0;
}
