import { Body } from "../../../protocol/body.ts";
import { showsApps } from "../../../protocol/entries/apps.ts";
import type { Era } from "../../../protocol/eras.ts";
import {
  decodeString,
  EMPTY_OBJECT,
  encode,
  type Json,
  joinItems,
  joinMembers,
  textOf,
} from "../../../protocol/json.ts";
import { type Kind, listChangedMethod } from "../../../protocol/listings.ts";
import { type ResponseBody, readError } from "../../../protocol/message.ts";
import type { Server } from "../../../supervisor/server/server.ts";
import { AMBIGUOUS_APP_CALL, mentionsApps } from "../apps.ts";
import { ForwardingView } from "../forwarding.ts";
import { listingResult } from "../listing-result.ts";
import { readOnlyRoute } from "../read-only.ts";
import { unknownName } from "../single.ts";
import type { ClientRef, Description, Route, View } from "../view.ts";
import type { Ranking } from "./ranking.ts";
import { CALL, CALL_READ_ONLY, DEFAULT_LIMIT, FIXED_TOOLS, INSTRUCTIONS, MAX_LIMIT, SEARCH } from "./tools.ts";

/** Bad input is a result, not an error, so that the model reads it and can fix its call. */
const toolError = (text: string): ResponseBody => ({
  result: Body.of({ content: [{ type: "text", text }], isError: true }),
});

/**
 * `toolSearch`: three fixed tools in place of another view's. A call through them is routed as the call that it
 * carries, so all that holds for a direct call holds for it.
 */
export class SearchView extends ForwardingView {
  readonly #ranking: () => Promise<Ranking>;

  constructor(inner: View, ranking: () => Promise<Ranking>) {
    super(inner);
    this.#ranking = ranking;
  }

  override async describe(client: ClientRef, era: Era): Promise<Description> {
    const { capabilities, instructions } = await this.inner.describe(client, era);
    return { capabilities, instructions: instructions ? `${INSTRUCTIONS}\n\n${instructions}` : INSTRUCTIONS };
  }

  override async list(kind: Kind, client: ClientRef, era: Era): Promise<ResponseBody> {
    if (kind !== "tools") return this.inner.list(kind, client, era);
    // A host shows an app only for a tool that is listed and called by its own name.
    const shown = showsApps(client.profile.capabilities) ? await this.inner.tools?.(client) : undefined;
    const appTools = shown?.filter(({ entry }) => entry.app).map(({ json }) => json()) ?? [];
    return { result: await listingResult(kind, [...FIXED_TOOLS, ...appTools], era) };
  }

  override carries(server: string, method: string): boolean {
    const hasApps = (each: Server) => each.name === server && each.pools.some(({ catalog }) => mentionsApps(catalog));
    return (method !== listChangedMethod("tools") || this.servers.some(hasApps)) && super.carries(server, method);
  }

  localHandler(method: string, params: Body, client: ClientRef): (() => Promise<ResponseBody>) | undefined {
    return method === "tools/call" && params.name === SEARCH ? () => this.#search(params, client) : undefined;
  }

  override route(method: string, params: Body, client: ClientRef, era: Era): Route | ResponseBody {
    const via = method === "tools/call" ? params.name : undefined;
    if (via !== CALL && via !== CALL_READ_ONLY) return this.inner.route(method, params, client, era);
    const given = params.arguments();
    const name = decodeString(given.get("name"));
    const args = unlessNull(given.get("arguments")) ?? EMPTY_OBJECT;
    if (name === undefined) return toolError(`${via} needs "name": a tool's name, as ${SEARCH} gives it.`);
    if (args[0] !== "{") return toolError(`"arguments" must be a JSON object, not text or a list.`);
    // Dropping unknown keys would run the tool without what the model meant to give it.
    if ([...given.keys()].some((key) => key !== "name" && key !== "arguments"))
      return toolError(`${via} takes only "name" and "arguments". Put the tool's own arguments inside "arguments".`);

    const found = this.inner.route(method, params.with({ name: encode(name), arguments: args }), client, era);
    const route = isOnlyForApps(found, client) ? unknownName("tool", name) : found;
    if (!("server" in route))
      return route.error
        ? toolError(`${readError(route.error).message}. Nothing was run. ${SEARCH} finds tools.`)
        : route;
    const allowed = via === CALL ? route : readOnlyRoute(route, client);
    if (allowed) return { ...allowed, indirect: true };
    return toolError(`${name.slice(0, 200)} is not known to be read-only, so it was not run. Use ${CALL} for it.`);
  }

  async #search(params: Body, client: ClientRef): Promise<ResponseBody> {
    const given = params.arguments();
    const query = decodeString(given.get("query"));
    const limit = Number(unlessNull(given.get("limit")) ?? DEFAULT_LIMIT);
    if (!query?.trim()) return toolError(`${SEARCH} needs "query": some words for the task.`);
    if (!Number.isInteger(limit) || limit < 1)
      return toolError(`"limit" must be a whole number from 1 to ${MAX_LIMIT}.`);

    const [ranking, shown = []] = await Promise.all([this.#ranking(), this.inner.tools?.(client)]);
    const { tools, matches } = await ranking.search(shown, query, Math.min(limit, MAX_LIMIT));
    const found = joinMembers(Object.entries({ tools: joinItems(tools), matches: encode(matches) }));
    return { result: Body.of({ content: [{ type: "text", text: textOf(found) }] }).with({ structuredContent: found }) };
  }
}

function isOnlyForApps(route: Route | ResponseBody, client: ClientRef): boolean {
  if (!("server" in route)) return route === AMBIGUOUS_APP_CALL;
  const tool = route.server.poolSeenBy(client).catalog.tool(route.params.name ?? "");
  return route.fromApp === true || tool?.app?.forModel === false;
}

const unlessNull = (json: Json | undefined) => (json === "null" ? undefined : json);
