// Valid JSON that the Python client's parser refuses, and with it the whole message.
import type { Json, JsonObject } from "../json.ts";
import { mapMembers } from "./rewrite.ts";
import type { Report } from "./tool-schemas.ts";

/** The parser takes 200 levels, and the message around an entry's member uses four. */
const MAX_NESTING = 195;

const SURROGATE = /\\ud[89a-f]/i;
/** Matches every escape, so that an escaped backslash never seems to begin one. Only a lone surrogate is captured. */
const ESCAPE = /\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f]..)|.)/gi;

/** Half a character is what remains when a server cuts a description in the middle of an emoji. */
export function withoutLoneSurrogates(json: Json, report: Report): Json {
  if (!SURROGATE.test(json)) return json;
  const repaired = json.replace(ESCAPE, (match, lone) => (lone ? String.raw`\ufffd` : match)) as Json;
  if (repaired !== json) report("half of a surrogate pair is changed to U+FFFD");
  return repaired;
}

export function withoutDeepMembers(entry: JsonObject, report: Report): JsonObject {
  return mapMembers(entry, (value, key) => {
    if (!isDeeperThan(MAX_NESTING, value)) return value;
    report(`${key.slice(0, 100)} is left out, as it is nested over ${MAX_NESTING} levels deep`);
    return undefined;
  });
}

function isDeeperThan(levels: number, value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  if (levels === 0) return true;
  for (const inner of Object.values(value))
    if (typeof inner === "object" && isDeeperThan(levels - 1, inner)) return true;
  return false;
}
