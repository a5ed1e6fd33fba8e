import { isDeepStrictEqual } from "node:util";
import type { ResolvedConfig } from "./context.ts";

/** A connection reads these once, as it opens. Every other setting is read at each use. */
const connectionSettings = ({ launch, settings: { era, capabilities, roots, maxMessageSize } }: ResolvedConfig) => [
  launch,
  era,
  capabilities,
  roots,
  maxMessageSize,
];

/** How two versions of an entry differ: not at all, in settings that apply at once, or in what needs a restart. */
export function changeBetween(before: ResolvedConfig, after: ResolvedConfig): "none" | "settings" | "connection" {
  if (!isDeepStrictEqual(connectionSettings(before), connectionSettings(after))) return "connection";
  return isDeepStrictEqual(before.settings, after.settings) ? "none" : "settings";
}
