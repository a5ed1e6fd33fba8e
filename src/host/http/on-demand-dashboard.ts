// The control socket's part: it hands out sign-in links, and opens a port for an upkeep that has none.
import type { RequestListener } from "node:http";
import { LINKS_ROUTE, type SignInLink } from "../../admin/dashboard/shapes.ts";
import { sendJson } from "../../admin/respond.ts";
import type { Fleet } from "../../supervisor/fleet.ts";
import type { Listener } from "./listen.ts";

export class OnDemandDashboard {
  readonly #fleet: Fleet;
  readonly #ownLink: (() => SignInLink | undefined) | undefined;
  #listener: Promise<Listener> | undefined;

  /** `ownLink` gives a link where the process listens on a port already. */
  constructor(fleet: Fleet, ownLink?: () => SignInLink | undefined) {
    this.#fleet = fleet;
    this.#ownLink = ownLink;
  }

  /** Answers requests for a link, and leaves all others to `api`. */
  before(api: RequestListener): RequestListener {
    return (request, response) => {
      if (request.method !== "POST" || request.url !== LINKS_ROUTE) return api(request, response);
      this.#newLink().then(
        (link) => sendJson(response, 200, link),
        (error: Error) => sendJson(response, 500, { error: `No port could be opened: ${error.message}` }),
      );
    };
  }

  async close(): Promise<void> {
    const listener = await this.#listener?.catch(() => undefined);
    await listener?.close();
  }

  async #newLink(): Promise<SignInLink> {
    const own = this.#ownLink?.();
    if (own) return own;
    this.#listener ??= this.#listen().catch((error) => {
      this.#listener = undefined;
      throw error;
    });
    return (await this.#listener).newSignInLink();
  }

  /** Its admin token is made here and told to nobody. */
  async #listen(): Promise<Listener> {
    const [{ listen }, { newToken }] = await Promise.all([import("./listen.ts"), import("../../auth/admin-token.ts")]);
    const { clock, logger } = this.#fleet.runtime;
    const site = { host: "127.0.0.1", port: 0, allowedHosts: [], allowedOrigins: [] };
    const listener = await listen(this.#fleet, { ...site, token: newToken(), anonymous: false, clock, logger });
    logger.info(`Serving the dashboard at ${listener.url}`);
    return listener;
  }
}
