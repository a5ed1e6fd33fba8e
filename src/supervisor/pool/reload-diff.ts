import { isDeepStrictEqual } from "node:util";
import type { Settings } from "../../config/settings.ts";
import type { ResolvedConfig } from "./context.ts";

/** A connection reads these once, as it opens. Every other setting is read at each use. */
const connectionSettings = ({ launch, commands, settings }: ResolvedConfig) => [
  launch,
  commands?.map(({ id }) => id),
  settings.era,
  settings.capabilities,
  settings.roots,
  settings.maxMessageSize,
];

/** How two versions of an entry differ: not at all, in settings that apply at once, or in what needs a restart. */
export function changeBetween(before: ResolvedConfig, after: ResolvedConfig): "none" | "settings" | "connection" {
  if (!isDeepStrictEqual(connectionSettings(before), connectionSettings(after))) return "connection";
  return isDeepStrictEqual(before.settings, after.settings) ? "none" : "settings";
}

/** A broken entry may have lost its settings. Where processes will outlive the reload, they keep the ones they had. */
export function whileServing(before: Settings, config: ResolvedConfig): ResolvedConfig {
  if (config.launch.kind !== "broken" || !(before.overlap || before.instances > 1)) return config;
  return { ...config, settings: { ...before, enabled: config.settings.enabled } };
}
