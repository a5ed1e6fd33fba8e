// Faults for an answer that is malformed or too large, shared so that every transport words them alike.
import { formatSize } from "../base/text.ts";
import type { Fault } from "../lifecycle/cause.ts";
import { unreadableAnswerId } from "../protocol/server-output.ts";

/** How much of each end of an unreadable message is searched for its id. */
export const EDGE_SIZE = 512;

export const MALFORMED: Fault = {
  kind: "protocol",
  message: "The server's answer is not well-formed JSON-RPC",
  hint: "The server's log shows what it sent. Look for a value such as NaN, or other output mixed into the answer.",
};

/** Returns the id of the request that some unparseable output was meant to answer, if it has one. */
export function malformedAnswerId(noise: string): number | undefined {
  return noise === "" ? undefined : unreadableAnswerId(noise.slice(0, EDGE_SIZE), noise.slice(-EDGE_SIZE));
}

export const sizeLimit = (maxMessageSize: number): string => `maxMessageSize (${formatSize(maxMessageSize)})`;

export function tooLarge(maxMessageSize: number): Fault {
  return {
    kind: "too-large",
    message: `The server sent a message larger than ${sizeLimit(maxMessageSize)}`,
    hint: 'Ask for less at once, or raise "maxMessageSize" for this server.',
  };
}
