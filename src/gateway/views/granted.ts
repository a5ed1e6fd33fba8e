import type { ActiveToken } from "../../auth/active-token.ts";
import type { Grant } from "../../auth/grant.ts";
import { lengthOf, mapInSlices } from "../../base/slices.ts";
import { Body } from "../../protocol/body.ts";
import type { Era } from "../../protocol/eras.ts";
import { encode, type Json, joinItems, joinMembers } from "../../protocol/json.ts";
import type { Kind } from "../../protocol/listings.ts";
import { ErrorCode, errorAnswer, type ResponseBody } from "../../protocol/message.ts";
import { eachItem, membersOf } from "../../protocol/scanner.ts";
import { AMBIGUOUS_APP_CALL } from "./apps.ts";
import { ForwardingView } from "./forwarding.ts";
import { listingResult } from "./listing-result.ts";
import { readOnlyRoute } from "./read-only.ts";
import { signState, verifyState } from "./signed-state.ts";
import { unknownName } from "./single.ts";
import type { ClientRef, Description, Route, ShownTool, View } from "./view.ts";

const READS = new Set(["prompts/get", "resources/read", "resources/subscribe", "completion/complete"]);
const READ_NOTIFICATIONS = new Set(["notifications/prompts/list_changed", "notifications/resources/list_changed"]);
const READ_CAPABILITIES = ["prompts", "resources", "completions"];
const PRIVATE = encode("private");
const FOREIGN_STATE = errorAnswer(ErrorCode.invalidParams, "That requestState was not given to this token");

/** What one named token sees of an endpoint. What it may not use looks just like what does not exist. */
export class GrantedView extends ForwardingView {
  readonly #grant: Grant;
  readonly #signingKey: string;
  readonly #readable: View | undefined;

  /**
   * `reached` has the servers whose tools the token may call, and `readable` those whose prompts and resources it may
   * read.
   */
  constructor({ grant, signingKey }: ActiveToken, reached: View, readable: View | undefined) {
    super(reached);
    this.#grant = grant;
    this.#signingKey = signingKey;
    this.#readable = readable;
  }

  override get grant(): Grant {
    return this.#grant;
  }

  override get direct(): boolean {
    return this.inner.direct && this.name !== undefined && this.#grant.isUnlimitedOn(this.name);
  }

  override async describe(client: ClientRef, era: Era): Promise<Description> {
    const description = await this.inner.describe(client, era);
    if (this.#readable) return description;
    const declared = [...membersOf(description.capabilities)];
    return { ...description, capabilities: joinMembers(declared.filter(([key]) => !READ_CAPABILITIES.includes(key))) };
  }

  override async list(kind: Kind, client: ClientRef, era: Era): Promise<ResponseBody> {
    const view = kind === "tools" ? this.inner : this.#readable;
    if (!view) return { result: await listingResult(kind, [], era) };
    const answer = await view.list(kind, client, era);
    if (!answer.result) return answer;
    const result = privately(answer.result);
    if (kind !== "tools") return { result };
    const tools = await mapInSlices(eachItem(result.fields.get("tools")), lengthOf, (tool) =>
      this.#mayCall(membersOf(tool).get("name"), client, era) ? [tool] : [],
    );
    return { result: result.with({ tools: joinItems(tools.flat()) }) };
  }

  async tools(client: ClientRef): Promise<readonly ShownTool[]> {
    const all = (await this.inner.tools?.(client)) ?? [];
    const granted = (tool: ShownTool) => (this.#mayCall(encode(tool.name), client, "modern") ? [tool] : []);
    return (await mapInSlices(all, ({ name }) => name.length, granted)).flat();
  }

  override route(method: string, given: Body, client: ClientRef, era: Era): Route | ResponseBody {
    const params = verifyState(given, this.#signingKey);
    if (!params) return FOREIGN_STATE;
    if (method === "tools/call") return this.#toolRoute(params, client, era);
    // Nobody can tell what an unknown method reads or changes, so only an unlimited grant passes one to a server.
    const isWithheld = !READS.has(method) && this.inner.direct && !this.direct;
    const view = isWithheld ? undefined : this.#readable;
    return (
      view?.route(method, params, client, era) ??
      errorAnswer(ErrorCode.methodNotFound, `The token is not granted ${method.slice(0, 200)} on this server`)
    );
  }

  override resulted(method: string, route: Route, result: Body, client: ClientRef): Body {
    // Links in a result are noted by the view that will be asked to read them.
    return signState(
      privately((this.#readable ?? this.inner).resulted(method, route, result, client)),
      this.#signingKey,
    );
  }

  override carries(server: string, method: string): boolean {
    if (method === "notifications/tools/list_changed") return this.#grant.canSee(server);
    // Logs, and whatever else a server says to nobody in particular, may be about any of its tools.
    return READ_NOTIFICATIONS.has(method) ? this.#grant.canRead(server) : this.#grant.isUnlimitedOn(server);
  }

  #mayCall(name: Json | undefined, client: ClientRef, era: Era): boolean {
    return "server" in this.#toolRoute(Body.EMPTY.with({ name }), client, era);
  }

  #toolRoute(params: Body, client: ClientRef, era: Era): Route | ResponseBody {
    const route = this.inner.route("tools/call", params, client, era);
    // That answer would reveal tools that the token may not see.
    if (route === AMBIGUOUS_APP_CALL && !this.servers.every(({ name }) => this.#grant.isUnlimitedOn(name)))
      return unknownName("tool", params.name);
    if (!("server" in route)) return route;
    const granted = this.#grant.allowsTool(route.server.name, route.params.name ?? "");
    const allowed = granted && (granted === "if read-only" ? readOnlyRoute(route, client) : route);
    return allowed || unknownName("tool", params.name);
  }
}

/** A shared cache would hand a public result to tokens with other grants. */
function privately(result: Body): Body {
  return result.fields.has("cacheScope") ? result.with({ cacheScope: PRIVATE }) : result;
}
