import type { Body } from "../../protocol/body.ts";
import type { Era } from "../../protocol/eras.ts";
import type { Json } from "../../protocol/json.ts";
import type { Kind } from "../../protocol/listings.ts";
import type { ResponseBody } from "../../protocol/message.ts";
import type { Server } from "../../supervisor/server/server.ts";
import type { ClientRef, Description, Route, View } from "./view.ts";

/** A view that shows another, but for what a subclass changes. */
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

  get info(): Json {
    return this.inner.info;
  }

  describe(viewer: ClientRef, era: Era): Promise<Description> {
    return this.inner.describe(viewer, era);
  }

  list(kind: Kind, viewer: ClientRef, era: Era): Promise<ResponseBody> {
    return this.inner.list(kind, viewer, era);
  }

  route(method: string, params: Body, viewer: ClientRef, era: Era): Route | ResponseBody {
    return this.inner.route(method, params, viewer, era);
  }

  catchUp(method: string, viewer: ClientRef): Promise<unknown> | undefined {
    return this.inner.catchUp(method, viewer);
  }

  resulted(method: string, route: Route, result: Body, viewer: ClientRef): Body {
    return this.inner.resulted(method, route, result, viewer);
  }

  taskId(server: string, id: string): string {
    return this.inner.taskId(server, id);
  }

  carries(server: string, method: string): boolean {
    return this.inner.carries?.(server, method) ?? true;
  }
}
