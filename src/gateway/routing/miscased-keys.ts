// Go's JSON parser ignores the case of keys. A server that uses it could act on another tool, task or state than the one
// that upkeep has judged.
import { type Json, textOf } from "../../protocol/json.ts";
import type { Request } from "../../protocol/message.ts";

const OF_CALLS = ["name", "arguments", "requestState"];
const OF_TASKS = ["taskId"];
const OF_OTHERS = ["requestState"];

/** By way of upper case, which turns a long s into an S, as Go does. A key is bytes, like a value. */
const folded = (key: string) =>
  textOf(key as Json)
    .toUpperCase()
    .toLowerCase();

/** A key that upkeep goes by, if the request has another spelling of it. */
export function misspeltKey({ method, params }: Request): string | undefined {
  const judged = method === "tools/call" ? OF_CALLS : method.startsWith("tasks/") ? OF_TASKS : OF_OTHERS;
  for (const key of params.fields.keys()) {
    if (judged.includes(key)) continue;
    const spelling = folded(key);
    const lookalike = judged.find((each) => each.toLowerCase() === spelling);
    if (lookalike) return lookalike;
  }
  return undefined;
}
