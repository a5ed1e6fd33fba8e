// Clients' units and switches. A timeout of zero means none, or the client's default; either way upkeep's applies.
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

/** Go's durations, which add up: `1m30s`. */
export const goDuration: Convert = (value, refuse) => {
  const parts = typeof value === "string" ? value.split(/(?<=[a-z])(?=\d)/) : [];
  const amounts = parts.map((part) => (/^0$|[a-z]$/.test(part) ? (DURATION.parse(part) ?? Number.NaN) : Number.NaN));
  const total = amounts.reduce((sum, amount) => sum + amount, 0);
  return parts.length === 0 || Number.isNaN(total) ? refuse('a duration such as "90s" or "1m30s"') : total || undefined;
};

/** YAML 1.1's words for true and false, which Python reads. */
export const yesOrNo: Convert = (value) => {
  if (/^(?:true|yes|on|1)$/i.test(String(value))) return true;
  return /^(?:false|no|off|0)$/i.test(String(value)) ? false : value;
};

/** For a client to which an empty filter is no filter. */
export const unlessEmpty: Convert = (value) => (Array.isArray(value) && value.length === 0 ? undefined : value);

export const isListed = (list: unknown, name: string): boolean => Array.isArray(list) && list.includes(name);
