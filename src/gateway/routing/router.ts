import type { Quota } from "../../base/quota.ts";
import { type Failure, faultOf } from "../../lifecycle/cause.ts";
import type { Body } from "../../protocol/body.ts";
import { argumentMismatch } from "../../protocol/header-params.ts";
import { KINDS, type Kind, LISTINGS } from "../../protocol/listings.ts";
import { ErrorCode, type ResponseBody } from "../../protocol/message.ts";
import type { Fleet } from "../../supervisor/fleet.ts";
import type { Pool } from "../../supervisor/pool/pool.ts";
import type { Server } from "../../supervisor/server/server.ts";
import { SuspendedCalls } from "../eras/suspended-calls.ts";
import type { Exchange } from "../exchange.ts";
import { AFFINITY_HINT, type Peers } from "../peers.ts";
import { requestRootsInCall } from "../session/roots.ts";
import type { GatewayClient, RequestContext } from "../types.ts";
import type { Route } from "../views/view.ts";
import { OVERLOADED } from "./failure-answer.ts";
import { misspeltKey } from "./miscased-keys.ts";
import { Relay, type RelayServices } from "./relay.ts";
import { Tasks } from "./tasks.ts";

const LISTING_METHODS = new Map<string, Kind>(KINDS.map((kind) => [LISTINGS[kind].method, kind]));
/** What a request that waits at the gateway is taken to weigh, beside its bytes, so that their number is capped too. */
const WAITING_WEIGHT = 16_384;

/** Serves the requests that both eras have: answers listings from the catalog, and relays the rest. */
export class Router implements RelayServices {
  readonly holds: SuspendedCalls;
  readonly tasks: Tasks;
  readonly quota: Quota;
  readonly fleet: Fleet;
  readonly peers: Peers | undefined;

  constructor(fleet: Fleet, peers?: Peers) {
    this.fleet = fleet;
    this.peers = peers;
    this.tasks = new Tasks(peers !== undefined);
    this.quota = fleet.quota;
    this.holds = new SuspendedCalls(fleet.runtime.clock, fleet.quota, fleet.runtime.random, peers !== undefined);
  }

  serve(exchange: Exchange): void {
    const { request, terms } = exchange;
    const { method, params } = request;
    const { view, client, era } = terms;
    const kind = LISTING_METHODS.get(method);
    const ownWork = view.ownWork?.(method, params, client);
    const misspelt = misspeltKey(request);
    if (kind) {
      if (params.string("cursor"))
        exchange.refuse(ErrorCode.invalidParams, "Unknown cursor: upkeep lists everything on the first page");
      else this.later(exchange, () => view.list(kind, client, era));
    } else if (misspelt) {
      exchange.refuse(ErrorCode.invalidParams, `params has a key that differs from "${misspelt}" only in case`);
    } else if (ownWork) {
      this.later(exchange, ownWork);
    } else if (method.startsWith("tasks/") && !knowsOwnTasks(terms)) {
      if (method === "tasks/list" && era === "legacy") this.later(exchange, () => this.tasks.list(terms));
      else this.#follow(exchange, this.tasks.route(exchange));
    } else if (era === "legacy" || !this.holds.resume(exchange, true)) {
      const route = view.route(method, params, client, era);
      if ("server" in route) this.#follow(exchange, route);
      else this.later(exchange, async () => void this.#follow(exchange, await this.find(terms, method, params)));
    }
  }

  /** A route, after giving a catalog that is behind the time to catch up. */
  async find({ view, client, era }: RequestContext, method: string, params: Body): Promise<Route | ResponseBody> {
    const route = view.route(method, params, client, era);
    if ("server" in route) return route;
    await view.catchUp(method, client);
    return view.route(method, params, client, era);
  }

  /** Runs work that has to wait, within the memory quota, and replies with its answer if it has one. */
  later(exchange: Exchange, work: () => Promise<ResponseBody | undefined>): void {
    const { quota } = this;
    const weight = Math.min(exchange.arrival.size + WAITING_WEIGHT, Math.max(exchange.arrival.size, quota.limit / 64));
    if (!quota.take(weight)) {
      exchange.reply(OVERLOADED);
      return;
    }
    work()
      .then((answer) => answer && exchange.reply(answer))
      .catch((error) => this.crashed(exchange, error))
      .finally(() => quota.release(weight));
  }

  /** A bug in upkeep costs one request, not the process. */
  crashed(exchange: Exchange, error: unknown): void {
    const { message } = faultOf(error);
    const stack = error instanceof Error ? error.stack : undefined;
    this.fleet.runtime.logger.error(message, { method: exchange.request.method.slice(0, 100), error: stack });
    exchange.refuse(ErrorCode.internal, message);
  }

  poolFor(server: Server, client: GatewayClient): Pool | Failure {
    if (!server.isolated) return server.poolFor(client);
    if (!client.anonymous) {
      const holder = this.peers?.claim(server, client.id);
      if (holder === undefined) return server.poolFor(client);
      const message = `This client's own instance runs in another replica, ${holder}`;
      return server.pool.explain({ kind: "config", message, hint: AFFINITY_HINT });
    }
    const message =
      'The server has isolation: "client", and a caller with neither session nor token is no client in particular';
    return server.pool.explain({ kind: "config", message, hint: "Send a token with each request." });
  }

  resulted(exchange: Exchange, route: Route, result: Body, instance: number | undefined): Body {
    const { view, client } = exchange.terms;
    return view.resulted(
      exchange.request.method,
      route,
      this.tasks.resulted(exchange, route, result, instance),
      client,
    );
  }

  #follow(exchange: Exchange, route: Route | ResponseBody): void {
    if (!("server" in route)) {
      exchange.reply(route);
      return;
    }
    const { era, client } = exchange.terms;
    if (exchange.done || (era === "modern" && this.#refusedAsModern(exchange, route))) return;
    const { workspace: place } = client;
    if (!place?.lacksRoots(route.server, client)) this.#relay(exchange, route);
    else if (era === "modern") requestRootsInCall(exchange, this.holds, (sequel) => this.#relay(sequel, route));
    else this.later(exchange, () => place.loadRoots().then(() => void this.#relay(exchange, route)));
  }

  #relay(exchange: Exchange, route: Route): void {
    const { client, logLevel } = exchange.terms;
    if (exchange.done) return;
    const pool = this.poolFor(route.server, client);
    if ("cause" in pool) {
      exchange.fail(pool);
      return;
    }
    const vetted = knowsOwnTasks(exchange.terms) ? route : this.tasks.related(exchange, route);
    const relay = new Relay(exchange, vetted, pool, this);
    const levelSet = logLevel === undefined ? undefined : pool.wantLogs(logLevel);
    if (levelSet) this.later(exchange, () => levelSet.then(() => void relay.start()));
    else relay.start();
  }

  #refusedAsModern(exchange: Exchange, { server, params, indirect }: Route): boolean {
    const { catalog } = server.seenBy(exchange.terms.client);
    // A legacy server would ignore a `requestState`, and run the call a second time.
    if (catalog.identity?.era === "legacy" && this.holds.resume(exchange, false)) return true;
    const { headers } = exchange.arrival;
    const mirrors =
      exchange.request.method === "tools/call" && !indirect
        ? catalog.tool(params.string("name") ?? "")?.headerParams
        : undefined;
    const mismatch = headers && mirrors && argumentMismatch(headers, params, mirrors);
    if (mismatch) exchange.refuse(ErrorCode.headerMismatch, mismatch);
    return Boolean(mismatch);
  }
}

/** A server that has only this client, and only one instance, knows itself whose its tasks are. */
function knowsOwnTasks({ view, client }: RequestContext): boolean {
  const pool = view.direct ? view.servers[0]?.seenBy(client) : undefined;
  return pool?.owner?.id === client.id && pool.instances.length === 1;
}
