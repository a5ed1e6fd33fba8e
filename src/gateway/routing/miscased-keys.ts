// Go's JSON parser ignores the case of keys. A server that uses it could act on another tool, task or state than the
// one that upkeep has checked.
import { type Json, textOf } from "../../protocol/json.ts";
import type { Request } from "../../protocol/message.ts";

const OF_CALLS = ["name", "arguments", "requestState"];
const OF_TASKS = ["taskId"];
const OF_OTHERS = ["requestState"];

/** Converts to upper case first, which turns a long s into an S, as Go does. Keys are held as bytes, like values. */
const folded = (key: string) =>
  textOf(key as Json)
    .toUpperCase()
    .toLowerCase();

/** Returns a key that upkeep routes by, if the request spells that key in another case. */
export function miscasedKey({ method, params }: Request): string | undefined {
  const routingKeys = method === "tools/call" ? OF_CALLS : method.startsWith("tasks/") ? OF_TASKS : OF_OTHERS;
  for (const key of params.fields.keys()) {
    if (routingKeys.includes(key)) continue;
    const spelling = folded(key);
    const match = routingKeys.find((each) => each.toLowerCase() === spelling);
    if (match) return match;
  }
  return undefined;
}
