import { isDeepStrictEqual } from "node:util";
import type { ResolvedConfig } from "./context.ts";

/** A connection is given these once, as it opens. Every other setting is read at each use. */
const connectionOf = ({ launch, settings: { era, roots, maxMessageSize } }: ResolvedConfig) => [
  launch,
  era,
  roots,
  maxMessageSize,
];

/** What it takes to go from one reading of an entry to another. */
export function changeBetween(before: ResolvedConfig, after: ResolvedConfig): "none" | "settings" | "connection" {
  if (!isDeepStrictEqual(connectionOf(before), connectionOf(after))) return "connection";
  return isDeepStrictEqual(before.settings, after.settings) ? "none" : "settings";
}
