import type { Grant } from "../../auth/grant.ts";
import type { Body } from "../../protocol/body.ts";
import type { Entry } from "../../protocol/entries/entry.ts";
import type { Era } from "../../protocol/eras.ts";
import type { Json } from "../../protocol/json.ts";
import type { Kind } from "../../protocol/listings.ts";
import type { ResponseBody } from "../../protocol/message.ts";
import type { ClientIdentity } from "../../supervisor/client.ts";
import type { Server } from "../../supervisor/server/server.ts";

/** What a view needs to know of a client. */
export interface ClientRef extends ClientIdentity {
  readonly key: string;
}

/** A request on its way to a server, in that server's own names. */
export interface Route {
  readonly server: Server;
  readonly params: Body;
  readonly instance?: number;
  /** What the client puts before this server's URIs, where it used an alias. */
  readonly uriPrefix?: string;
  /** The call is refused unless the tool is listed as read-only when the call is sent. */
  readonly readOnly?: boolean;
  /** The client called another tool, and so sent no headers for this one's arguments. */
  readonly indirect?: boolean;
  /** Once it is answered, the client may be showing an MCP App of this server. */
  readonly opensApp?: boolean;
  /** The tool was called by its own name, as only an MCP App does where servers are merged. */
  readonly fromApp?: boolean;
}

export interface Description {
  readonly capabilities: Json;
  readonly instructions: string | undefined;
}

/** A tool of a merged view. */
export interface ShownTool {
  readonly name: string;
  readonly server: Server;
  readonly entry: Entry;
  /** The tool as it is listed. */
  json(): Json;
}

/** What one endpoint serves: one server under its own names, or all of them merged. */
export interface View {
  /** The one server's name; undefined for the merged view. */
  readonly name: string | undefined;
  /** The view shows one server as it is, so methods and capabilities that upkeep doesn't know can pass through. */
  readonly direct: boolean;
  readonly servers: readonly Server[];
  /** Set where the view is limited to what a token may use. */
  readonly grant?: Grant;
  /** The `serverInfo` that a client sees. */
  info(client: ClientRef): Json;
  describe(client: ClientRef, era: Era): Promise<Description>;
  list(kind: Kind, client: ClientRef, era: Era): Promise<ResponseBody>;
  /** What `list` would show of tools, without making the listing. Only merged views have it. */
  tools?(client: ClientRef): Promise<readonly ShownTool[]>;
  /** A route, or the error that the client gets. */
  route(method: string, params: Body, client: ClientRef, era: Era): Route | ResponseBody;
  /** For a request that found no route, returns a promise if a listing under way may yet provide one. */
  catchUp(method: string, client: ClientRef): Promise<unknown> | undefined;
  /** A server's result, in the client's names. */
  resulted(method: string, route: Route, result: Body, client: ClientRef): Body;
  taskId(server: string, id: string): string;
  /**
   * Whether the view passes on a server's notification that belongs to no call. Without this method, all are passed on.
   */
  carries?(server: string, method: string): boolean;
  /** Returns the handler for a request that the view answers itself, without a server. */
  localHandler?(method: string, params: Body, client: ClientRef): (() => Promise<ResponseBody>) | undefined;
}

/** How long a client's listing waits for a newer one that is under way. */
export const REFRESH_WAIT_MS = 1_000;
