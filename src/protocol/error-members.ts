// An error is read at several steps on its way. Its `data` may be huge, so nothing but its code and message is read.
import { decode, type Json, joinMembers } from "./json.ts";
import { Scanner } from "./scanner.ts";

/** Past this size an error's `data` is only passed on. */
export const MAX_READ_ERROR_SIZE = 2 ** 16;

const isHead = (key: string) => key === "code" || key === "message";

/** Reads an error object, and puts its code and message first. */
export function scanLargeError(scanner: Scanner): Json {
  const members = [...scanner.collect()];
  return joinMembers([...members.filter(([key]) => isHead(key)), ...members.filter(([key]) => !isHead(key))]);
}

/** An error's code and message. What follows them is not read. */
export function headOf(error: Json): { code?: Json; message?: Json } {
  const head: { code?: Json; message?: Json } = {};
  if (error[0] !== "{") return head;
  for (const [key, value] of new Scanner(error).members()) {
    if (isHead(key)) head[key] = value;
    if (head.code && head.message) break;
  }
  return head;
}

export function decodeHead(error: Json): { code: unknown; message: unknown; data?: undefined } {
  const { code, message } = headOf(error);
  const scalar = (json: Json | undefined) => (json?.[0] === "{" || json?.[0] === "[" ? undefined : decode(json));
  return { code: scalar(code), message: scalar(message) };
}
