import { type Clock, within } from "../../base/clock.ts";
import { VERSION } from "../../base/version.ts";
import type { Body } from "../../protocol/body.ts";
import type { Era } from "../../protocol/eras.ts";
import { decodeString, encode, type Json } from "../../protocol/json.ts";
import { type Kind, LISTINGS, nameTooLong } from "../../protocol/listings.ts";
import { ErrorCode, errorAnswer, type ResponseBody } from "../../protocol/message.ts";
import { membersOf } from "../../protocol/scanner.ts";
import type { Server } from "../../supervisor/server/server.ts";
import { failureAnswer } from "../routing/failure-answer.ts";
import { ownCapabilities } from "./capabilities.ts";
import { listingResult } from "./listing-result.ts";
import { type ClientRef, type Description, REFRESH_WAIT_MS, type Route, type View } from "./view.ts";

/** A server that announces no changes is listed again for a client, but not more often than this. */
const MAX_AGE_MS = 1_000;

/** One server under its own names, as on `/mcp/NAME` and behind `wrap`. */
export class SingleView implements View {
  readonly name: string;
  readonly direct = true;
  readonly #clock: Clock;
  readonly #lookUp: (() => Server | undefined) | undefined;
  #last: Server;
  readonly #defaultInfo: Json;

  /**
   * `lookUp` finds the current server of that name, so that clients outlast a server that is removed and added again.
   */
  constructor(server: Server, clock: Clock, lookUp?: () => Server | undefined) {
    this.name = server.name;
    this.#last = server;
    this.#clock = clock;
    this.#lookUp = lookUp;
    this.#defaultInfo = encode({ name: server.name, version: VERSION });
  }

  get servers(): readonly Server[] {
    return [this.#server];
  }

  get #server(): Server {
    this.#last = this.#lookUp?.() ?? this.#last;
    return this.#last;
  }

  info(client: ClientRef): Json {
    const server = this.#server;
    if (server.isPerCaller) return server.poolSeenBy(client).catalog.identity?.info ?? this.#defaultInfo;
    const identity =
      server.defaultPool.catalog.identity ?? server.pools.find(({ catalog }) => catalog.identity)?.catalog.identity;
    return identity?.info ?? this.#defaultInfo;
  }

  async describe(client: ClientRef, era: Era): Promise<Description> {
    const pool = this.#server.poolSeenBy(client);
    await pool.catalogLoader.identified(this.#server.settings.startTimeout);
    return { capabilities: ownCapabilities(pool.catalog, era), instructions: pool.catalog.identity?.instructions };
  }

  async list(kind: Kind, client: ClientRef, era: Era): Promise<ResponseBody> {
    const pool = this.#server.poolSeenBy(client);
    const { startTimeout } = this.#server.settings;
    // An editor shows a server that lists its tools as connected, so a cached listing would hide the failure.
    if (
      client.workspace?.attached &&
      hasFailingPool(this.#server) &&
      (await pool.catalogLoader.failsToStart(kind, startTimeout))
    )
      return failureAnswer(LISTINGS[kind].method, pool.explain());
    await pool.catalogLoader.listed(kind, startTimeout);
    // The client's roots may have arrived meanwhile, and given it another pool.
    if (this.#server.poolSeenBy(client) !== pool) return this.list(kind, client, era);
    const refreshing = pool.catalogLoader.freshen(kind, MAX_AGE_MS);
    if (refreshing)
      await within(
        this.#clock,
        pool.catalog.listing(kind) ? REFRESH_WAIT_MS : this.#server.settings.waitTimeout,
        refreshing,
      );
    const listing = pool.catalog.listing(kind);
    // A listing that failed must not read as an empty one.
    if (!listing) return failureAnswer(LISTINGS[kind].method, this.#server.refusalOf(client) ?? pool.whyUnlisted(kind));
    const result = await listingResult(
      kind,
      [...listing.entries.values()].map(({ json }) => json),
      era,
    );
    const { ttlMs = 0, isPublic } = listing.raw;
    return {
      result:
        era === "legacy"
          ? result
          : result.with({ ttlMs: encode(ttlMs), cacheScope: encode(isPublic ? "public" : "private") }),
    };
  }

  route(method: string, params: Body, client: ClientRef): Route | ResponseBody {
    const server = this.#server;
    if (method !== "tools/call") return overlongName("prompt", promptOf(method, params)) ?? { server, params };
    const name = params.name;
    const refusal = overlongName("tool", name);
    if (refusal) return refusal;
    const allowed = name !== undefined && server.poolSeenBy(client).catalog.allowsTool(name);
    return allowed ? { server, params } : unknownName("tool", name);
  }

  catchUp(): undefined {
    return undefined;
  }

  resulted(_method: string, _route: Route, result: Body): Body {
    return result;
  }

  taskId(_server: string, id: string): string {
    return id;
  }
}

/** A broken launch does not count, since it may only lack variables that another client has. */
export const hasFailingPool = ({ pools }: Server): boolean =>
  pools.some(({ context, catalogLoader }) => context.launch.kind !== "broken" && catalogLoader.isFailing);

/** The prompt that a request names, if it names one. */
function promptOf(method: string, params: Body): string | undefined {
  if (method === "completion/complete") return decodeString(membersOf(params.fields.get("ref")).get("name"));
  return method === "prompts/get" ? params.name : undefined;
}

/** The refusal of a name that is too long. It comes before any pattern is matched against the name. */
export function overlongName(what: "tool" | "prompt", name: string | undefined): ResponseBody | undefined {
  const why = nameTooLong(what, name);
  return why === undefined ? undefined : errorAnswer(ErrorCode.invalidParams, why);
}

export function unknownName(what: "tool" | "prompt", name: string | undefined): ResponseBody {
  return errorAnswer(
    ErrorCode.invalidParams,
    name === undefined ? `The request names no ${what}` : `Unknown ${what}: ${name.slice(0, 200)}`,
  );
}
