import type { ClientRef, Route } from "./view.ts";

/** Returns undefined unless the tool is listed as read-only. That is checked again when the call is sent. */
export function readOnlyRoute(route: Route, client: ClientRef): Route | undefined {
  const { catalog } = route.server.poolSeenBy(client);
  const name = route.params.name ?? "";
  // An unapproved tool is routed too, so that its caller is told why the call is not sent.
  const mayOnlyRead = !catalog.listing("tools") || (catalog.tool(name) ?? catalog.unapprovedTool(name))?.readOnly;
  return mayOnlyRead ? { ...route, readOnly: true } : undefined;
}
