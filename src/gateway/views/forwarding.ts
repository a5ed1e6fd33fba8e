import type { Body } from "../../protocol/body.ts";
import type { Era } from "../../protocol/eras.ts";
import type { Json } from "../../protocol/json.ts";
import type { Kind } from "../../protocol/listings.ts";
import type { Answer } from "../../protocol/message.ts";
import type { Server } from "../../supervisor/server/server.ts";
import type { Description, Route, View, Viewer } from "./view.ts";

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

  describe(viewer: Viewer, era: Era): Promise<Description> {
    return this.inner.describe(viewer, era);
  }

  list(kind: Kind, viewer: Viewer, era: Era): Promise<Answer> {
    return this.inner.list(kind, viewer, era);
  }

  route(method: string, params: Body, viewer: Viewer, era: Era): Route | Answer {
    return this.inner.route(method, params, viewer, era);
  }

  catchUp(method: string, viewer: Viewer): Promise<unknown> | undefined {
    return this.inner.catchUp(method, viewer);
  }

  resulted(method: string, route: Route, result: Body, viewer: Viewer): Body {
    return this.inner.resulted(method, route, result, viewer);
  }

  taskId(server: string, id: string): string {
    return this.inner.taskId(server, id);
  }

  carries(server: string, method: string): boolean {
    return this.inner.carries?.(server, method) ?? true;
  }
}
