export const MAX_RETRY_AFTER_MS = 3_600_000;

const SECONDS = /^\d+(?:\.\d+)?$/;
/** All three forms of HTTP date begin with the day's name. `Date.parse` alone would find a date even in "-5". */
const HTTP_DATE = /^(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? .* \d\d:\d\d:\d\d /;
const ZONE = /(?:GMT|UTC|[+-]\d{4})$/;

/** How many milliseconds a Retry-After header asks for, if it can be read. `date` is the present, as in `Date`. */
export function parseRetryAfter(header: string | undefined, date: number): number | undefined {
  const delayMs = delayOf(header?.trim() ?? "", date);
  return Number.isNaN(delayMs) ? undefined : Math.min(Math.max(delayMs, 0), MAX_RETRY_AFTER_MS);
}

function delayOf(value: string, date: number): number {
  if (SECONDS.test(value)) return Math.round(Number(value) * 1_000);
  if (!HTTP_DATE.test(value)) return Number.NaN;
  // The asctime form names no zone, and would be read as local time.
  return Date.parse(ZONE.test(value) ? value : `${value} GMT`) - date;
}
