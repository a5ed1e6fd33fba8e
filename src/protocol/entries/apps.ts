// What a tool's `_meta` says in the MCP Apps extension.
import { asObject } from "../json.ts";

export const APPS_EXTENSION = "io.modelcontextprotocol/ui";

export interface AppTraits {
  /** The host shows an app with the tool's result. */
  readonly opensApp: boolean;
  readonly forModel: boolean;
  readonly forApp: boolean;
}

/** Undefined for a tool that says nothing of apps. Both the model and its server's apps may call such a tool. */
export function appTraitsOf(meta: unknown): AppTraits | undefined {
  const { ui, "ui/resourceUri": deprecatedUri } = asObject(meta);
  const { resourceUri = deprecatedUri, visibility = null } = asObject(ui);
  const opensApp = typeof resourceUri === "string";
  if (!opensApp && visibility === null) return undefined;
  const callers: unknown[] = [visibility ?? ["model", "app"]].flat();
  return { opensApp, forModel: callers.includes("model"), forApp: callers.includes("app") };
}
