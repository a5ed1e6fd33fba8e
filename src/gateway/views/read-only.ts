import type { ClientRef, Route } from "./view.ts";

/** Undefined unless the tool says that it only reads. It is judged again when the call is sent, by the listing then. */
export function readOnlyRoute(route: Route, viewer: ClientRef): Route | undefined {
  const { catalog } = route.server.seenBy(viewer);
  const name = route.params.string("name") ?? "";
  // One that is held back goes on too, so that its caller is told why it is not sent.
  const mayOnlyRead = !catalog.listing("tools") || (catalog.tool(name) ?? catalog.heldTool(name))?.readOnly;
  return mayOnlyRead ? { ...route, readOnly: true } : undefined;
}
