// Gives out dashboard sign-in links on the control socket, and opens a port if the process has none.
import type { RequestListener } from "node:http";
import { LINKS_ROUTE, type SignInLink } from "../../admin/dashboard/shapes.ts";
import { sendJson } from "../../admin/respond.ts";
import type { AdminApi } from "../../admin/roles.ts";
import type { Gateway } from "../../gateway/gateway.ts";
import type { Listener } from "./listen.ts";

export class OnDemandDashboard {
  readonly #gateway: Gateway;
  readonly #api: AdminApi;
  readonly #existing: () => Listener | undefined;
  #listener: Promise<Listener> | undefined;

  /** `existing` returns the listener of a process that has a port already. */
  constructor(gateway: Gateway, api: AdminApi, existing: () => Listener | undefined) {
    this.#gateway = gateway;
    this.#api = api;
    this.#existing = existing;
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
    const existing = this.#existing();
    if (existing) return existing.newSignInLink();
    this.#listener ??= this.#listen().catch((error) => {
      this.#listener = undefined;
      throw error;
    });
    return (await this.#listener).newSignInLink();
  }

  /** The listener's admin token is generated here and never revealed, so only sign-in links give admin access. */
  async #listen(): Promise<Listener> {
    const [{ listen }, { newToken }] = await Promise.all([import("./listen.ts"), import("../../auth/admin-token.ts")]);
    const listener = await listen(this.#gateway, this.#api, {
      host: "127.0.0.1",
      port: 0,
      token: newToken(),
      anonymous: false,
      allowed: { allowedHosts: [], allowedOrigins: [] },
    });
    this.#gateway.fleet.runtime.logger.info(`Serving the dashboard at ${listener.url}`);
    return listener;
  }
}
