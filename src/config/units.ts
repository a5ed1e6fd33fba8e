const MILLISECONDS = new Map(Object.entries({ "": 1, ms: 1, s: 1_000, m: 60_000, h: 3_600_000, d: 86_400_000 }));
const BYTES = new Map(
  Object.entries({ "": 1, b: 1, kb: 2 ** 10, kib: 2 ** 10, mb: 2 ** 20, mib: 2 ** 20, gb: 2 ** 30, gib: 2 ** 30 }),
);

/** A kind of number that people write, in a config file or after a flag. */
export interface Quantity<Value = number> {
  /** Completes "it must be …". */
  readonly expected: string;
  parse(value: unknown): Value | undefined;
}

function quantity(expected: string, units: ReadonlyMap<string, number>, min: number, max: number): Quantity {
  return {
    expected,
    parse(value) {
      if (typeof value !== "string" && typeof value !== "number") return undefined;
      const [, digits, unit = ""] = /^(\d+(?:\.\d+)?) ?([a-z]*)$/.exec(String(value).trim().toLowerCase()) ?? [];
      const exact = Number(digits) * (units.get(unit) ?? Number.NaN);
      // A fraction with no unit is refused: "1.5" more likely means seconds or megabytes than milliseconds or bytes.
      const amount = unit === "" ? exact : Math.round(exact);
      return Number.isInteger(amount) && amount >= min && amount <= max ? amount : undefined;
    },
  };
}

const DURATION_FORMS = 'such as "500ms", "30s", "5m" or "1h", or whole milliseconds';
const SIZE_FORMS = 'such as "64MB", or bytes';

export const DURATION = quantity(`a duration ${DURATION_FORMS}`, MILLISECONDS, 0, Number.MAX_SAFE_INTEGER);
export const PERIOD = quantity(`a duration above zero, ${DURATION_FORMS}`, MILLISECONDS, 1, Number.MAX_SAFE_INTEGER);
export const SIZE = quantity(`a size above zero, ${SIZE_FORMS}`, BYTES, 1, Number.MAX_SAFE_INTEGER);
/** A message must fit in a string, and V8's strings end at 512 MB. */
export const MESSAGE_SIZE = quantity(`a size above zero and up to 256MB, ${SIZE_FORMS}`, BYTES, 1, 256 * 2 ** 20);

export function count(min: number, max?: number): Quantity {
  const range = max === undefined ? `of ${min} or more` : `from ${min} to ${max}`;
  return quantity(`a whole number ${range}`, new Map([["", 1]]), min, max ?? Number.MAX_SAFE_INTEGER);
}
