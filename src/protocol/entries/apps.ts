// What a tool's `_meta` says in the MCP Apps extension.
import { asObject, decode, type Json } from "../json.ts";
import { membersOf } from "../scanner.ts";

const APPS_EXTENSION = "io.modelcontextprotocol/ui";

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

export const appTraitsIn = (tool: Json): AppTraits | undefined => appTraitsOf(decode(membersOf(tool).get("_meta")));

/** Whether a client with these capabilities shows apps, and so keeps their own tools from its model. */
export function showsApps(capabilities: Json | undefined): boolean {
  return membersOf(membersOf(capabilities).get("extensions")).has(APPS_EXTENSION);
}
