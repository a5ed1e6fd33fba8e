import { Listeners } from "../base/listeners.ts";
import type { Workspace } from "../config/settings.ts";
import { type Request, writeResponse } from "../protocol/message.ts";
import type { Fleet } from "../supervisor/fleet.ts";
import { BETWEEN_CALLS, readTerms, serveModern } from "./eras/modern.ts";
import { Exchange } from "./exchange.ts";
import type { Peers } from "./peers.ts";
import { Router } from "./routing/router.ts";
import { Broadcaster } from "./session/broadcast.ts";
import { Session } from "./session/session.ts";
import type { Inbound } from "./types.ts";
import { MergedView } from "./views/merged.ts";
import { SearchView } from "./views/search/view.ts";
import { SingleView } from "./views/single.ts";
import type { View } from "./views/view.ts";

/** Counted over all gateways, since several may share a fleet. */
let lastClient = 0;

const keyOf = (principal: string) => `token ${principal}`;

/** MCP towards clients, for one fleet, whatever they come by. */
export class Gateway {
  readonly fleet: Fleet;
  readonly peers: Peers | undefined;
  /** Emitted once, for those who hold connections to clients. */
  readonly closing = new Listeners();
  readonly #router: Router;
  readonly #audience: Broadcaster;
  readonly #merged: View;
  readonly #singles = new Map<string, SingleView>();

  constructor(fleet: Fleet, peers?: Peers) {
    this.fleet = fleet;
    this.peers = peers;
    this.#router = new Router(fleet, peers);
    this.#audience = new Broadcaster(fleet);
    this.#merged = this.withToolSearch(new MergedView(fleet));
    this.closing.add(fleet.relistings.add((pool, kind, clientId) => this.#audience.relisted(pool, kind, clientId)));
    this.closing.add(fleet.notices.add((pool, notice) => this.#audience.announce(pool, notice)));
  }

  /** One server's view, if there is such a server; without a name, the merged one. */
  view(name: string | undefined): View | undefined {
    if (name === undefined) return this.#merged;
    const server = this.fleet.get(name);
    if (!server) return undefined;
    const view =
      this.#singles.get(name) ?? new SingleView(server, this.fleet.runtime.clock, () => this.fleet.get(name));
    this.#singles.set(name, view);
    return view;
  }

  /** A merged view as clients are shown it. */
  withToolSearch(merged: View): View {
    return this.fleet.settings.toolSearch ? new SearchView(merged) : merged;
  }

  /** Where knowing the id is enough to use the session, as over HTTP, give one that can't be guessed. */
  openSession(view: View, id = `session ${++lastClient}`, place?: Workspace): Session {
    return new Session(id, view, this.#router, this.#audience, place);
  }

  /** Serves a modern request that comes with no session. `principal` tells its token from every other. */
  serveStateless(
    request: Request,
    view: View,
    principal: string | undefined,
    arrival: Inbound,
    tokenName?: string,
  ): Exchange | undefined {
    const stated = readTerms(request, arrival.headers);
    if (!("profile" in stated)) {
      arrival.sink.end(writeResponse(request.id, stated), 400);
      return undefined;
    }
    const anonymous = principal === undefined;
    const key = anonymous ? "anonymous" : keyOf(principal);
    const id = anonymous ? `${key} ${++lastClient}` : key;
    const client = { id, key, anonymous, tokenName, profile: stated.profile, ...BETWEEN_CALLS };
    const exchange = new Exchange(request, { era: "modern", client, view, logLevel: stated.logLevel }, arrival);
    try {
      serveModern(exchange, this.#router, this.#audience);
    } catch (error) {
      this.#router.crashed(exchange, error);
    }
    return exchange;
  }

  /** Ends what a token's requests without a session have left behind: held calls, tasks and its own instances. */
  release(principal: string, reason: string): void {
    const key = keyOf(principal);
    this.#router.holds.cancel(reason, key);
    this.#router.tasks.forget(key);
    for (const server of this.fleet.servers) server.release(key);
  }

  /** Ends every session, stream and held call. The servers are the fleet's to close. */
  close(): void {
    this.#audience.close();
    this.#router.holds.cancel("upkeep is stopping");
    this.closing.emit();
  }
}
