import { Listeners } from "../base/listeners.ts";
import type { Request } from "../protocol/message.ts";
import { ErrorCode, errorAnswer, writeResponse } from "../protocol/message.ts";
import type { Fleet } from "../supervisor/fleet.ts";
import type { Server } from "../supervisor/server.ts";
import { Audience } from "./audience.ts";
import { type Arrival, Exchange, type Visitor } from "./exchange.ts";
import { readTerms, serveModern } from "./modern.ts";
import { Router } from "./router.ts";
import { Session } from "./session.ts";
import { MergedView } from "./views/merged.ts";
import { SingleView } from "./views/single.ts";
import type { View } from "./views/view.ts";

/** Between its requests, a modern HTTP client can't be reached. */
const UNREACHABLE: Pick<Visitor, "notified" | "asked"> = {
  notified: () => {},
  asked: (question) =>
    question.answer(errorAnswer(ErrorCode.methodNotFound, "A modern client can be asked only during one of its calls")),
};

/** MCP towards clients, for one fleet, whatever they come by. */
export class Gateway {
  readonly fleet: Fleet;
  /** Emitted once, for those who hold connections to clients. */
  readonly closing = new Listeners();
  readonly #router: Router;
  readonly #audience: Audience;
  readonly #merged: MergedView;
  readonly #singles = new WeakMap<Server, SingleView>();
  #lastClient = 0;

  constructor(fleet: Fleet) {
    this.fleet = fleet;
    this.#router = new Router(fleet);
    this.#audience = new Audience(fleet.runtime.clock);
    this.#merged = new MergedView(fleet);
    this.closing.add(
      fleet.relistings.add((pool, kind) => {
        this.#merged.invalidate();
        this.#audience.relisted(pool, kind);
      }),
    );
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

  openSession(view: View): Session {
    return new Session(crypto.randomUUID(), view, this.#router, this.#audience);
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
    const { notified, asked } = UNREACHABLE;
    const client = {
      id: anonymous ? `${key} ${++this.#lastClient}` : key,
      key,
      anonymous,
      profile: stated.profile,
      notified,
      asked,
    };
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
