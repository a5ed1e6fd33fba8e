import type { Entry } from "../../protocol/entries/entry.ts";
import { readItems } from "../catalog/read-listing.ts";
import type { PoolContext } from "../pool/context.ts";

/** The tool that a health check calls, or why it must not be called. */
export function findCheckTool(name: string, context: PoolContext): Entry | string {
  const { catalog } = context;
  if (catalog.unapprovedTool(name)) return "is held back until `upkeep approve`";
  const tool = catalog.tool(name) ?? hiddenTool(name, context);
  if (!tool) return "is not among the server's tools. Name one that is";
  return tool.readOnly ? tool : "is not listed as read-only. Name a tool that has readOnlyHint";
}

/** The config may hide a tool from clients for the very reason that it is only for checks. */
function hiddenTool(name: string, { catalog, launch }: PoolContext): Entry | undefined {
  const listing = catalog.listing("tools");
  if (!listing?.excluded.has(name)) return undefined;
  const usesHeaderParams = launch.kind === "url" && catalog.identity?.era === "modern";
  return readItems("tools", listing.raw.items, usesHeaderParams, (key) => key === name).entries.get(name);
}
