import type { Route, Viewer } from "./view.ts";

/** Undefined unless the tool says that it only reads. It is judged again when the call is sent, by the listing then. */
export function readOnlyRoute(route: Route, viewer: Viewer): Route | undefined {
  const { catalog } = route.server.seenBy(viewer);
  const mayOnlyRead = !catalog.listing("tools") || catalog.tool(route.params.string("name") ?? "")?.readOnly;
  return mayOnlyRead ? { ...route, readOnly: true } : undefined;
}
