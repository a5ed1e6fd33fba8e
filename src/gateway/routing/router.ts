import { within } from "../../base/clock.ts";
import type { Quota } from "../../base/quota.ts";
import { type Failure, faultOf } from "../../lifecycle/cause.ts";
import type { Body } from "../../protocol/body.ts";
import { argumentMismatch } from "../../protocol/header-params.ts";
import { KINDS, type Kind, LISTINGS } from "../../protocol/listings.ts";
import { ErrorCode, type ResponseBody } from "../../protocol/message.ts";
import { isAudited } from "../../supervisor/calls/audit.ts";
import type { Fleet } from "../../supervisor/fleet.ts";
import type { Pool } from "../../supervisor/pool/pool.ts";
import type { Server } from "../../supervisor/server/server.ts";
import { isSuspendable, SuspendedCalls } from "../eras/suspended-calls.ts";
import type { Exchange } from "../exchange.ts";
import { AFFINITY_HINT, type Peers } from "../peers.ts";
import { requestRootsInCall, rootsIn } from "../session/roots.ts";
import type { GatewayClient, RequestContext } from "../types.ts";
import type { Route } from "../views/view.ts";
import { auditUnlessRelayed } from "./audit.ts";
import { OVERLOADED } from "./failure-answer.ts";
import { miscasedKey } from "./miscased-keys.ts";
import { Relay, type RelayServices } from "./relay.ts";
import { Tasks } from "./tasks.ts";

const LISTING_METHODS = new Map<string, Kind>(KINDS.map((kind) => [LISTINGS[kind].method, kind]));
/** The bytes charged to the quota for each waiting request, beside its own size, so that their number is capped too. */
const WAITING_OVERHEAD = 16_384;

/** How long a client waits for upkeep to follow a server's cursors, before it is given the server's own pages. */
const PAGING_WAIT_MS = 1_000;

/** Serves the requests that both eras have: answers listings from the catalog, and relays the rest. */
export class Router implements RelayServices {
  readonly suspendedCalls: SuspendedCalls;
  readonly tasks: Tasks;
  readonly quota: Quota;
  readonly fleet: Fleet;
  readonly peers: Peers | undefined;

  constructor(fleet: Fleet, peers?: Peers) {
    this.fleet = fleet;
    this.peers = peers;
    this.tasks = new Tasks(peers !== undefined);
    this.quota = fleet.quota;
    this.suspendedCalls = new SuspendedCalls(
      fleet.runtime.clock,
      fleet.quota,
      fleet.runtime.random,
      peers !== undefined,
    );
  }

  serve(exchange: Exchange): void {
    const { request, context } = exchange;
    const { method, params } = request;
    const { view, client, era } = context;
    const kind = LISTING_METHODS.get(method);
    const localHandler = view.localHandler?.(method, params, client);
    const miscased = miscasedKey(request);
    if (this.fleet.runtime.audit && isAudited(method)) auditUnlessRelayed(this.fleet, exchange);
    if (kind) {
      this.#list(exchange, kind);
    } else if (miscased) {
      exchange.refuse(ErrorCode.invalidParams, `params has a key that differs from "${miscased}" only in case`);
    } else if (localHandler) {
      this.later(exchange, localHandler);
    } else if (method.startsWith("tasks/") && !hasExclusiveInstance(context)) {
      if (method === "tasks/list" && era === "legacy") this.later(exchange, () => this.tasks.list(context));
      else this.#dispatch(exchange, this.tasks.route(exchange));
    } else if (era === "legacy" || !this.suspendedCalls.resume(exchange, true)) {
      const route = view.route(method, params, client, era);
      if ("server" in route) this.#dispatch(exchange, route);
      else this.later(exchange, async () => void this.#dispatch(exchange, await this.find(context, method, params)));
    }
  }

  /** Settles which pools serve a client, so that its handshake and listings come from the instances that it will call. */
  async prepare({ view, client }: Pick<RequestContext, "view" | "client">): Promise<void> {
    for (const server of view.servers) if (server.wantsOwnPoolNow(client)) this.poolFor(server, client);
    await Promise.all(view.servers.flatMap((server) => server.learnEras(client) ?? []));
  }

  /** Finds a route. If there is none, it tries again once any outdated catalog has been refreshed. */
  async find({ view, client, era }: RequestContext, method: string, params: Body): Promise<Route | ResponseBody> {
    const route = view.route(method, params, client, era);
    if ("server" in route) return route;
    await view.catchUp(method, client);
    return view.route(method, params, client, era);
  }

  /** Runs work that has to wait, within the memory quota, and replies with its answer if it has one. */
  later(exchange: Exchange, work: () => Promise<ResponseBody | undefined>): void {
    const { quota } = this;
    const size = Math.min(exchange.inbound.size + WAITING_OVERHEAD, Math.max(exchange.inbound.size, quota.limit / 64));
    if (!quota.take(size)) {
      exchange.reply(OVERLOADED);
      return;
    }
    work()
      .then((answer) => answer && exchange.reply(answer))
      .catch((error) => this.crashed(exchange, error))
      .finally(() => quota.release(size));
  }

  /** Fails the request that met a bug in upkeep, so that the process survives. */
  crashed(exchange: Exchange, error: unknown): void {
    const { message } = faultOf(error);
    const stack = error instanceof Error ? error.stack : undefined;
    this.fleet.runtime.logger.error(message, { method: exchange.request.method.slice(0, 100), error: stack });
    exchange.refuse(ErrorCode.internal, message);
  }

  poolFor(server: Server, client: GatewayClient): Pool | Failure {
    if (!server.isolated || (server.isPerCaller && !client.token)) return server.poolFor(client);
    if (!client.anonymous) {
      const holder = this.peers?.claim(server, client.id);
      if (holder === undefined) return server.poolFor(client);
      const message = `This client's own instance runs in another replica, ${holder}`;
      return server.defaultPool.explain({ kind: "config", message, hint: AFFINITY_HINT });
    }
    const message =
      'The server has isolation: "client", and a caller with neither session nor token cannot be told from other clients';
    return server.defaultPool.explain({ kind: "config", message, hint: "Send a token with each request." });
  }

  resulted(exchange: Exchange, route: Route, result: Body, instance: number | undefined): Body {
    const { view, client } = exchange.context;
    return view.resulted(
      exchange.request.method,
      route,
      this.tasks.resulted(exchange, route, result, instance),
      client,
    );
  }

  /** Answers from the catalog. Where that can't answer as the one server would, the request goes to that server. */
  #list(exchange: Exchange, kind: Kind): void {
    const { request, context } = exchange;
    const { view, client, era } = context;
    // Tools always come from the catalog, which applies filters and pins.
    const server = view.direct && kind !== "tools" ? view.servers[0] : undefined;
    const relay = () => void (server && this.#dispatch(exchange, { server, params: request.params }));
    if (request.params.string("cursor")) {
      if (server) relay();
      else exchange.refuse(ErrorCode.invalidParams, "Unknown cursor: upkeep lists everything on the first page");
      return;
    }
    this.later(exchange, async () => {
      await this.prepare(context);
      const listing = view.list(kind, client, era);
      if (!server) return listing;
      const early = await within(this.fleet.runtime.clock, PAGING_WAIT_MS, listing);
      const pool = server.poolSeenBy(client);
      if (!early && pool.catalogLoader.isPaging(kind)) return relay();
      const answer = early ?? (await listing);
      return answer.error && pool.best.ready ? relay() : answer;
    });
  }

  #dispatch(exchange: Exchange, route: Route | ResponseBody): void {
    if (!("server" in route)) {
      exchange.reply(route);
      return;
    }
    const learning = exchange.context.era === "modern" ? route.server.learnEras(exchange.context.client) : undefined;
    if (learning) this.later(exchange, () => learning.then(() => void this.#dispatchToPool(exchange, route)));
    else this.#dispatchToPool(exchange, route);
  }

  #dispatchToPool(exchange: Exchange, route: Route): void {
    const { era, client } = exchange.context;
    if (exchange.done || (era === "modern" && this.#refusedAsModern(exchange, route))) return;
    const { workspace } = client;
    if (!workspace?.lacksRoots(route.server, client)) this.#relay(exchange, route);
    else if (era === "modern")
      requestRootsInCall(exchange, this.suspendedCalls, (continuation, answer) => {
        if (answer.result) workspace.acceptRoots(answer);
        this.#relay(continuation, route);
      });
    else this.later(exchange, () => workspace.loadRoots().then(() => void this.#relay(exchange, route)));
  }

  #relay(exchange: Exchange, route: Route): void {
    const { client } = exchange.context;
    if (exchange.done) return;
    const pool = this.poolFor(route.server, client);
    if ("cause" in pool) {
      exchange.fail(pool);
      return;
    }
    if (pool.mayLackRoots)
      this.later(exchange, () => pool.settled().then(() => void this.#supplyRoots(exchange, route, pool)));
    else this.#send(exchange, route, pool);
  }

  /** A legacy server asks for roots as it starts, but its modern client can be asked only within a call. */
  #supplyRoots(exchange: Exchange, route: Route, pool: Pool): void {
    if (exchange.done || !pool.context.traits.wantsRoots || !isSuspendable(exchange.request.method)) {
      this.#send(exchange, route, pool);
      return;
    }
    requestRootsInCall(exchange, this.suspendedCalls, (continuation, { result }) => {
      const provided = pool.provideRoots(rootsIn(result));
      this.later(continuation, () => provided.then(() => void this.#send(continuation, route, pool)));
    });
  }

  #send(exchange: Exchange, route: Route, pool: Pool): void {
    const { logLevel } = exchange.context;
    const checked = hasExclusiveInstance(exchange.context) ? route : this.tasks.related(exchange, route);
    const relay = new Relay(exchange, checked, pool, this);
    const levelSet = logLevel === undefined ? undefined : pool.logLevel.want(logLevel);
    if (levelSet) this.later(exchange, () => levelSet.then(() => void relay.start()));
    else relay.start();
  }

  #refusedAsModern(exchange: Exchange, { server, params, indirect }: Route): boolean {
    const { catalog } = server.poolSeenBy(exchange.context.client);
    // A legacy server would ignore a `requestState`, and run the call a second time.
    if (catalog.identity?.era === "legacy" && this.suspendedCalls.resume(exchange, false)) return true;
    const { headers } = exchange.inbound;
    const headerParams =
      exchange.request.method === "tools/call" && !indirect ? catalog.tool(params.name ?? "")?.headerParams : undefined;
    const mismatch = headers && headerParams && argumentMismatch(headers, params, headerParams);
    if (mismatch) exchange.refuse(ErrorCode.headerMismatch, mismatch);
    return Boolean(mismatch);
  }
}

/** An instance that is this client's only one, and serves no other client, needs no help to keep tasks apart. */
function hasExclusiveInstance({ view, client }: RequestContext): boolean {
  const pool = view.direct ? view.servers[0]?.poolSeenBy(client) : undefined;
  return pool?.owner?.id === client.id && pool.instances.length === 1;
}
