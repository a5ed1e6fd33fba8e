import { formatDuration, formatSize } from "../../src/base/text.ts";

export const NONE = "–";

const COUNTS = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const CLOCK = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" } as const;
const TIME = new Intl.DateTimeFormat(undefined, CLOCK);
const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const DAY_AND_TIME = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", ...CLOCK });
const UNITS = Object.entries({ d: 86_400, h: 3_600, m: 60, s: 1 });

export const amount = (count: number): string => (count < 10_000 ? count.toLocaleString("en") : COUNTS.format(count));
export const counted = (count: number, noun: string, plural = `${noun}s`): string =>
  `${amount(count)} ${count === 1 ? noun : plural}`;
export const memory = (bytes: number | undefined): string => (bytes ? formatSize(bytes) : NONE);
/** For an estimate, where more digits would claim too much. */
export const roughly = (count: number): string => `~${amount(Number(count.toPrecision(2)))}`;
export const timeOfDay = (time: string | number): string => (time ? TIME.format(new Date(time)) : "");
export const day = (time: string | number): string => DAY.format(new Date(time));
export const dayAndTime = (time: string): string => DAY_AND_TIME.format(new Date(time));

export function latency(ms: number | undefined): string {
  if (ms === undefined) return NONE;
  return ms < 10 ? `${Number(ms.toFixed(1))}ms` : formatDuration(ms);
}

/** Formats a duration in its two largest units, such as "3m 20s". */
export function span(ms: number): string {
  const seconds = Math.max(Math.floor(ms / 1_000), 0);
  const [[unit, size] = ["s", 1], next] = UNITS.filter((each) => seconds >= each[1]);
  const rest = next ? Math.floor((seconds % size) / next[1]) : 0;
  return `${Math.floor(seconds / size)}${unit}${next && rest > 0 ? ` ${rest}${next[0]}` : ""}`;
}

/** Rounded down, so that only an unbroken record reads 100%. */
export function percent(share: number | undefined): string {
  return share === undefined ? NONE : `${Math.floor(share * 1_000) / 10}%`;
}
