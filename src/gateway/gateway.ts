import { Listeners } from "../base/listeners.ts";
import type { Workspace } from "../config/settings.ts";
import { type Request, writeResponse } from "../protocol/message.ts";
import type { CallerToken } from "../supervisor/client.ts";
import type { Fleet } from "../supervisor/fleet.ts";
import { readRequestMeta, serveModern } from "./eras/modern.ts";
import { Exchange } from "./exchange.ts";
import type { Peers } from "./peers.ts";
import { Router } from "./routing/router.ts";
import { Broadcaster, type Listener } from "./session/broadcast.ts";
import { ModernClients, modernKeyOf } from "./session/modern-clients.ts";
import { Session } from "./session/session.ts";
import { StatelessClients } from "./session/stateless.ts";
import type { Inbound } from "./types.ts";
import { MergedView } from "./views/merged.ts";
import type { Ranking } from "./views/search/ranking.ts";
import { SearchView } from "./views/search/view.ts";
import { SingleView } from "./views/single.ts";
import type { View } from "./views/view.ts";

/** Session ids are counted over all gateways, since several gateways may share a fleet. */
let lastSession = 0;

/** Serves one fleet to MCP clients, over any transport. */
export class Gateway {
  readonly fleet: Fleet;
  readonly peers: Peers | undefined;
  /** Emitted once on close, so that each transport can end its connections to clients. */
  readonly closing = new Listeners();
  readonly statelessClients: StatelessClients;
  isClosed = false;
  readonly #router: Router;
  readonly #broadcaster: Broadcaster;
  readonly #modernClients = new ModernClients();
  readonly #merged: View;
  readonly #singles = new Map<string, SingleView>();
  #ranking: Promise<Ranking> | undefined;

  constructor(fleet: Fleet, peers?: Peers) {
    this.fleet = fleet;
    this.peers = peers;
    this.#router = new Router(fleet, peers);
    this.statelessClients = new StatelessClients(this.#router);
    this.#broadcaster = new Broadcaster(fleet);
    const merged = new MergedView(fleet);
    this.#merged = this.withToolSearch(merged);
    this.closing.add(() => merged.close());
    this.closing.add(fleet.listChanges.add((pool, kind, clientId) => this.#broadcaster.relisted(pool, kind, clientId)));
    this.closing.add(fleet.notifications.add((pool, notification) => this.#broadcaster.broadcast(pool, notification)));
  }

  /** The clients that have a session or a listen stream. */
  get clients(): ReadonlySet<Listener> {
    return this.#broadcaster.listeners;
  }

  /** One server's view, if there is such a server; without a name, the merged one. */
  view(): View;
  view(name: string | undefined): View | undefined;
  view(name?: string): View | undefined {
    if (name === undefined) return this.#merged;
    const server = this.fleet.get(name);
    if (!server) return undefined;
    const view =
      this.#singles.get(name) ?? new SingleView(server, this.fleet.runtime.clock, () => this.fleet.get(name));
    this.#singles.set(name, view);
    return view;
  }

  /** Wraps a merged view in the search tools, if `toolSearch` is on. */
  withToolSearch(merged: View): View {
    return this.fleet.settings.toolSearch ? new SearchView(merged, () => this.#sharedRanking()) : merged;
  }

  #sharedRanking(): Promise<Ranking> {
    const catalogs = () => this.fleet.servers.flatMap(({ pools }) => pools.map(({ catalog }) => catalog));
    const countListed = () => catalogs().reduce((sum, each) => sum + (each.listing("tools")?.entries.size ?? 0), 0);
    this.#ranking ??= import("./views/search/ranking.ts").then(({ Ranking }) => new Ranking(countListed));
    return this.#ranking;
  }

  /** Over HTTP, knowing the id is enough to use the session, so pass an `id` that can't be guessed. */
  openSession(view: View, id = `session ${++lastSession}`, workspace?: Workspace): Session {
    return new Session(id, view, this.#router, this.#broadcaster, workspace);
  }

  /** Serves a modern request that comes with no session. `principal` identifies the caller's token. */
  serveStateless(
    request: Request,
    view: View,
    principal: string | undefined,
    inbound: Inbound,
    token?: CallerToken,
  ): Exchange | undefined {
    const meta = readRequestMeta(request, inbound.headers);
    if (!("profile" in meta)) {
      inbound.sink.end(writeResponse(request.id, meta), 400);
      return undefined;
    }
    const client = this.#modernClients.of(principal, token, meta.profile, inbound.size);
    const exchange = new Exchange(request, { era: "modern", client, view, logLevel: meta.logLevel }, inbound);
    try {
      serveModern(exchange, this.#router, this.#broadcaster);
    } catch (error) {
      this.#router.crashed(exchange, error);
    }
    return exchange;
  }

  /** Ends what a token's stateless requests have left behind: suspended calls, tasks and its own instances. */
  release(principal: string, reason: string): void {
    const key = modernKeyOf(principal);
    this.#router.suspendedCalls.cancel(reason, key);
    this.#router.tasks.forget(key);
    for (const server of this.fleet.servers) server.release(key);
    this.#modernClients.forget(principal);
    this.statelessClients.release(principal);
  }

  /** Ends every session, stream and suspended call. The fleet closes the servers. */
  close(): void {
    this.isClosed = true;
    this.#broadcaster.close();
    this.#router.suspendedCalls.cancel("upkeep is stopping");
    this.closing.emit();
  }
}
