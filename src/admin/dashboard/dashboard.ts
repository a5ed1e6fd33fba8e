import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import type { Clock } from "../../base/clock.ts";
import { sendJson } from "../respond.ts";
import { isPageFile, sendPageFile } from "./files.ts";
import { ACCESS_ROUTE, LINKS_ROUTE, type SignInLink, TICKETS_ROUTE } from "./shapes.ts";
import { Tickets } from "./tickets.ts";

export interface DashboardOptions {
  /** The listener's base URL, without a path. */
  readonly url: string;
  readonly token: string;
  readonly clock: Clock;
  readonly isAdmin: (authorization: string | undefined) => boolean;
  readonly api: RequestListener;
}

const PRIVATE = { "cache-control": "no-store" };
const LINK_EXPIRED = "That sign-in link has been used, or has expired. Each works once, for ten minutes.";

/** One listener's page, and the browsers that are signed in to it. */
export class Dashboard {
  readonly #options: DashboardOptions;
  readonly #tickets: Tickets;

  constructor(options: DashboardOptions) {
    this.#options = options;
    this.#tickets = new Tickets(options.token, options.clock);
  }

  newLink(): SignInLink {
    const { code, expiresAt } = this.#tickets.newCode();
    return { url: `${this.#options.url}/#code=${code}`, expiresAt };
  }

  /** Answers the request if it is for the page or has a ticket. Otherwise it returns false, having done nothing. */
  handle(path: string, request: IncomingMessage, response: ServerResponse): boolean {
    const { authorization, host = "" } = request.headers;
    const bearer = /^bearer +(.*)$/i.exec(authorization ?? "")?.[1] ?? "";
    const route = `${request.method === "HEAD" ? "GET" : request.method} ${path}`;
    const hasTicket = path.startsWith("/api/") && this.#tickets.admits(bearer, host);
    const isAdmin = this.#options.isAdmin(authorization);

    if (route.startsWith("GET ") && isPageFile(path)) void sendPageFile(path, response);
    else if (route === `POST ${TICKETS_ROUTE}`) this.#redeem(bearer, host, response);
    // A ticket can't request a link, or it could renew itself for ever.
    else if (route === `POST ${LINKS_ROUTE}` && isAdmin) sendJson(response, 200, this.newLink(), PRIVATE);
    else if (!hasTicket && !isAdmin) return false;
    else if (route === `GET ${ACCESS_ROUTE}`) sendJson(response, 200, { access: "admin" }, PRIVATE);
    else if (hasTicket) this.#options.api(request, response);
    else return false;
    return true;
  }

  #redeem(code: string, host: string, response: ServerResponse): void {
    const ticket = this.#tickets.redeem(code, host);
    if (ticket) sendJson(response, 200, ticket, PRIVATE);
    else sendJson(response, 401, { error: LINK_EXPIRED }, { "www-authenticate": 'Bearer realm="upkeep"' });
  }
}
