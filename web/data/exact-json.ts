// TypeScript doesn't declare these parts of JSON yet. A browser that lacks them rounds numbers as usual.
const { rawJSON } = JSON as { rawJSON?(text: string): object };

function keepDigits(_key: string, value: unknown, context?: { source?: string }): unknown {
  const source = typeof value === "number" ? context?.source : undefined;
  return source === undefined || source === String(value) ? value : (rawJSON?.(source) ?? value);
}

/** Like `JSON.parse`, but a number that it would alter, such as a 64-bit id, is stringified again as it was written. */
export const parseExactly = (json: string): unknown => JSON.parse(json, keepDigits);
