import { setCapped } from "../../base/capped.ts";
import type { Body } from "../../protocol/body.ts";
import { ErrorCode, errorAnswer, type ResponseBody } from "../../protocol/message.ts";
import type { Catalog } from "../../supervisor/catalog/catalog.ts";
import type { Source } from "./table.ts";
import type { ClientRef, Route } from "./view.ts";

const MAX_OPENED = 10_000;

export const AMBIGUOUS_APP_CALL = errorAnswer(
  ErrorCode.invalidParams,
  "The apps of several servers may have a tool of that name, so it was not run. Connect the app's server at /mcp/NAME, or with `upkeep attach NAME`.",
);

/**
 * An MCP App calls its server's tools by their own names, and the call doesn't say which app made it. So the server is
 * deduced from the apps that the client has opened.
 */
export class AppRouter {
  readonly #opened = new Map<string, true>();

  /** The client has read an app of this server, or called a tool that shows one. */
  noteOpened(server: string, client: ClientRef): void {
    setCapped(this.#opened, openedKey(client, server), true, MAX_OPENED);
  }

  /** Returns undefined if no app may call a tool of that name. */
  route(name: string, params: Body, sources: readonly Source[], client: ClientRef): Route | ResponseBody | undefined {
    const opened = sources.filter(({ server }) => this.#opened.has(openedKey(client, server.name)));
    // A host may show an app from its own cache, and then any server's may be open.
    const suspects = opened.length > 0 ? opened : sources.filter(({ catalog }) => hasApp(catalog));
    // A server that hides the tool counts too, so that its app's call is refused rather than sent to another server.
    const candidates = suspects.filter(({ catalog }) => listsTool(catalog, name));
    const callable = candidates.find(({ catalog }) => {
      const tool = catalog.tool(name) ?? catalog.unapprovedTool(name);
      return tool && tool.app?.forApp !== false;
    });
    if (!callable) return undefined;
    const isUnlisted = ({ server }: Source) =>
      server !== callable.server && server.poolSeenBy(client).catalogLoader.isExpected("tools");
    const isCertain = candidates.length === 1 && !(opened.length > 0 ? opened : sources).some(isUnlisted);
    return isCertain ? { server: callable.server, params, fromApp: true } : AMBIGUOUS_APP_CALL;
  }
}

const listsTool = (catalog: Catalog, name: string) =>
  catalog.tool(name) ?? catalog.unapprovedTool(name) ?? catalog.listing("tools")?.excluded.has(name);

const openedKey = ({ key }: ClientRef, server: string) => JSON.stringify([key, server]);

export const isAppUri = (uri: string | undefined): boolean => uri?.startsWith("ui://") ?? false;

export function hasApp(catalog: Catalog): boolean {
  return mentionsApps(catalog) || [...(catalog.listing("resources")?.entries.keys() ?? [])].some(isAppUri);
}

export const mentionsApps = (catalog: Catalog): boolean => catalog.listing("tools")?.mentionsApps ?? false;
