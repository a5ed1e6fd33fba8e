// The format of one value in Redis: `STAMP [space, key, value, expiresAt]`.
import { NAMESPACE } from "./commands.ts";
import { ANNOUNCE } from "./messages.ts";

export interface StampedRecord {
  /** Of two records for one key, the one with the greater stamp wins. All stamps have the same number of digits. */
  readonly stamp: string;
  readonly space: string;
  readonly key: string;
  /** Undefined for a deletion, which is kept for a while so that no older copy can bring the value back. */
  readonly value: string | undefined;
  /** Milliseconds since 1970, or Infinity for a record that never expires. */
  readonly expiresAt: number;
}

const TIME_DIGITS = 15;
const TIEBREAK_DIGITS = 6;
const STAMP_LENGTH = TIME_DIGITS + TIEBREAK_DIGITS;
const STAMPED = new RegExp(`^\\d{${STAMP_LENGTH}} `);

export const RECORD_PREFIX = `${NAMESPACE}record:`;

/** How many records one round trip handles. */
export const BATCH = 200;
/** Once escaped and published, a value must stay below the 32 MB at which Redis disconnects a subscriber. */
export const MAX_VALUE_SIZE = 8 * 1024 * 1024;

export const redisKey = (space: string, key: string): string => RECORD_PREFIX + JSON.stringify([space, key]);

/** Returns a stamp later than that of `earlier`, even if the writer of `earlier` has a faster clock. */
export function stampAfter(earlier: StampedRecord | undefined, date: number, random: number): string {
  const time = Math.max(Math.floor(date), Number(earlier?.stamp.slice(0, TIME_DIGITS) ?? 0) + 1);
  const tiebreak = Math.floor(random * 10 ** TIEBREAK_DIGITS);
  return String(time).padStart(TIME_DIGITS, "0") + String(tiebreak).padStart(TIEBREAK_DIGITS, "0");
}

/** The stamp grows by only one, so that a change or deletion that this process has not yet received still wins. */
export function renewed(record: StampedRecord, expiresAt: number): StampedRecord {
  return { ...record, stamp: String(BigInt(record.stamp) + 1n).padStart(STAMP_LENGTH, "0"), expiresAt };
}

const WRITE_IF_NEWER = `${ANNOUNCE}
if redis.call("GETRANGE", KEYS[1], 0, ${STAMP_LENGTH - 1}) >= string.sub(ARGV[1], 1, ${STAMP_LENGTH}) then return end
redis.call("SET", KEYS[1], ARGV[1])
if ARGV[2] ~= "" then redis.call("PEXPIRE", KEYS[1], ARGV[2]) end
announce(ARGV[3], "record " .. ARGV[1])`;

/** The command that stores and announces a record, unless Redis has a newer one. */
export function writeCommand({ stamp, space, key, value, expiresAt }: StampedRecord, channel: string, date: number) {
  const text = `${stamp} ${JSON.stringify([space, key, value, expiresAt])}`;
  const lifetime = expiresAt === Infinity ? "" : String(Math.max(Math.ceil(expiresAt - date), 1));
  return ["EVAL", WRITE_IF_NEWER, "1", redisKey(space, key), text, lifetime, channel];
}

const FORGET = `
for index, key in ipairs(KEYS) do
  if redis.call("GETRANGE", key, 0, ${STAMP_LENGTH - 1}) == ARGV[index] then redis.call("DEL", key) end
end`;

/** The command that deletes these records from Redis, unless they have been written again. It announces nothing. */
export function forgetCommand(records: readonly StampedRecord[]) {
  const keys = records.map(({ space, key }) => redisKey(space, key));
  return ["EVAL", FORGET, String(keys.length), ...keys, ...records.map(({ stamp }) => stamp)];
}

/** Returns undefined for a value that upkeep did not write. */
export function readRecord(text: unknown): StampedRecord | undefined {
  if (typeof text !== "string" || !STAMPED.test(text)) return undefined;
  const fields = parseOrNothing(text.slice(STAMP_LENGTH));
  const [space, key, value, expiresAt]: unknown[] = Array.isArray(fields) ? fields : [];
  if (typeof space !== "string" || typeof key !== "string") return undefined;
  return {
    stamp: text.slice(0, STAMP_LENGTH),
    space,
    key,
    value: typeof value === "string" ? value : undefined,
    expiresAt: typeof expiresAt === "number" ? expiresAt : Infinity,
  };
}

export function parseOrNothing(text: string | undefined): unknown {
  try {
    return text === undefined ? undefined : JSON.parse(text);
  } catch {
    return undefined;
  }
}
