// Converts clients' durations and booleans. To a client, a timeout of zero means no timeout or its own default. In both
// cases upkeep's default applies.
import { DURATION } from "../units.ts";
import type { Convert } from "./draft.ts";

function inUnit(unit: "s" | "ms", expected: string): Convert {
  return (value, refuse) => {
    const isPlain = typeof value === "number" || (typeof value === "string" && /^[\d.]+$/.test(value));
    return (DURATION.parse(isPlain ? `${value}${unit}` : value) ?? refuse(expected)) || undefined;
  };
}

export const seconds = inUnit("s", "a number of seconds");
export const milliseconds = inUnit("ms", "a number of milliseconds");

/** Parses Go's durations, which may have several parts, as in `1m30s`. */
export const goDuration: Convert = (value, refuse) => {
  const parts = typeof value === "string" ? value.split(/(?<=[a-z])(?=\d)/) : [];
  const amounts = parts.map((part) => (/^0$|[a-z]$/.test(part) ? (DURATION.parse(part) ?? Number.NaN) : Number.NaN));
  const total = amounts.reduce((sum, amount) => sum + amount, 0);
  return parts.length === 0 || Number.isNaN(total) ? refuse('a duration such as "90s" or "1m30s"') : total || undefined;
};

/** Accepts YAML 1.1's words for true and false, as Python's parser does. */
export const yesOrNo: Convert = (value) => {
  if (/^(?:true|yes|on|1)$/i.test(String(value))) return true;
  return /^(?:false|no|off|0)$/i.test(String(value)) ? false : value;
};

/** Drops an empty list, for clients that treat an empty filter as no filter. */
export const unlessEmpty: Convert = (value) => (Array.isArray(value) && value.length === 0 ? undefined : value);
