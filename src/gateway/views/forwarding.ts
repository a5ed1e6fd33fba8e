import type { Grant } from "../../auth/grant.ts";
import type { Body } from "../../protocol/body.ts";
import type { Era } from "../../protocol/eras.ts";
import type { Json } from "../../protocol/json.ts";
import type { Kind } from "../../protocol/listings.ts";
import type { ResponseBody } from "../../protocol/message.ts";
import type { Server } from "../../supervisor/server/server.ts";
import type { ClientRef, Description, Route, View } from "./view.ts";

/** A view that delegates to another. A subclass overrides what it changes. */
export abstract class ForwardingView implements View {
  readonly name: string | undefined;
  protected readonly inner: View;

  constructor(inner: View) {
    this.name = inner.name;
    this.inner = inner;
  }

  get direct(): boolean {
    return this.inner.direct;
  }

  get servers(): readonly Server[] {
    return this.inner.servers;
  }

  get grant(): Grant | undefined {
    return this.inner.grant;
  }

  info(client: ClientRef): Json {
    return this.inner.info(client);
  }

  describe(client: ClientRef, era: Era): Promise<Description> {
    return this.inner.describe(client, era);
  }

  list(kind: Kind, client: ClientRef, era: Era): Promise<ResponseBody> {
    return this.inner.list(kind, client, era);
  }

  route(method: string, params: Body, client: ClientRef, era: Era): Route | ResponseBody {
    return this.inner.route(method, params, client, era);
  }

  catchUp(method: string, client: ClientRef): Promise<unknown> | undefined {
    return this.inner.catchUp(method, client);
  }

  resulted(method: string, route: Route, result: Body, client: ClientRef): Body {
    return this.inner.resulted(method, route, result, client);
  }

  taskId(server: string, id: string): string {
    return this.inner.taskId(server, id);
  }

  carries(server: string, method: string): boolean {
    return this.inner.carries?.(server, method) ?? true;
  }
}
