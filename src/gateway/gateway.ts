import { Listeners } from "../base/listeners.ts";
import { type Request, writeResponse } from "../protocol/message.ts";
import type { Fleet } from "../supervisor/fleet.ts";
import type { Server } from "../supervisor/server.ts";
import { Audience } from "./audience.ts";
import { type Arrival, Exchange } from "./exchange.ts";
import { BETWEEN_CALLS, readTerms, serveModern } from "./modern.ts";
import { Router } from "./router.ts";
import { Session } from "./session.ts";
import { MergedView } from "./views/merged.ts";
import { SingleView } from "./views/single.ts";
import type { View } from "./views/view.ts";

/** Counted over all gateways, since several may share a fleet. */
let lastClient = 0;

/** MCP towards clients, for one fleet, whatever they come by. */
export class Gateway {
  readonly fleet: Fleet;
  /** Emitted once, for those who hold connections to clients. */
  readonly closing = new Listeners();
  readonly #router: Router;
  readonly #audience: Audience;
  readonly #merged: MergedView;
  readonly #singles = new WeakMap<Server, SingleView>();

  constructor(fleet: Fleet) {
    this.fleet = fleet;
    this.#router = new Router(fleet);
    this.#audience = new Audience(fleet.runtime.clock);
    this.#merged = new MergedView(fleet);
    this.closing.add(fleet.relistings.add((pool, kind) => this.#audience.relisted(pool, kind)));
    this.closing.add(fleet.notices.add((pool, notice) => this.#audience.announce(pool, notice)));
  }

  /** One server's view, if there is such a server; without a name, the merged one. */
  view(name: string | undefined): View | undefined {
    if (name === undefined) return this.#merged;
    const server = this.fleet.get(name);
    if (!server) return undefined;
    const view = this.#singles.get(server) ?? new SingleView(server, this.fleet.runtime.clock);
    this.#singles.set(server, view);
    return view;
  }

  /** Where knowing the id is enough to use the session, as over HTTP, give one that can't be guessed. */
  openSession(view: View, id = `session ${++lastClient}`): Session {
    return new Session(id, view, this.#router, this.#audience);
  }

  /** Serves a modern request that comes with no session. `principal` names its token. */
  serveAlone(request: Request, view: View, principal: string | undefined, arrival: Arrival): Exchange | undefined {
    const stated = readTerms(request, arrival.headers);
    if (!("profile" in stated)) {
      arrival.outlet.end(writeResponse(request.id, stated), 400);
      return undefined;
    }
    const anonymous = principal === undefined;
    const key = anonymous ? "anonymous" : `token ${principal}`;
    const id = anonymous ? `${key} ${++lastClient}` : key;
    const client = { id, key, anonymous, profile: stated.profile, ...BETWEEN_CALLS };
    const exchange = new Exchange(request, { era: "modern", client, view, logLevel: stated.logLevel }, arrival);
    try {
      serveModern(exchange, this.#router, this.#audience);
    } catch (error) {
      this.#router.crashed(exchange, error);
    }
    return exchange;
  }

  /** Ends every session, stream and held call. The servers are the fleet's to close. */
  close(): void {
    this.#audience.close();
    this.#router.holds.cancel("upkeep is stopping");
    this.closing.emit();
  }
}
