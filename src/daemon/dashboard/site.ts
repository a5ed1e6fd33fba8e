import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { Dashboard } from "../../admin/dashboard/dashboard.ts";
import type { SignInLink } from "../../admin/dashboard/shapes.ts";
import { sendJson } from "../../admin/respond.ts";
import { bearerCheck } from "../../auth/admin-token.ts";
import { type Clock, within } from "../../base/clock.ts";
import { NAMED_TOKEN_PREFIX } from "../../base/redact.ts";
import { HostOriginCheck } from "../../host/http/host-origin-check.ts";
import { MachineApi } from "./api.ts";
import { HOST, listenOnOwnPort } from "./port.ts";
import { restoreTotals } from "./saved-totals.ts";

/** The port of the page that shows every process. */
export interface Site {
  newLink(): SignInLink;
  /** How long no page has had a request open or made one, and no link has been made. */
  idleMs(): number;
  close(): Promise<void>;
}

const LAST_WRITES_MS = 1_000;
const SIGN_IN = "Run `upkeep dashboard` for a link that signs this browser in.";
const LOCAL_ONLY = `This dashboard answers only its own page, at ${HOST} or localhost.`;

export async function openSite(home: string, token: string, clock: Clock): Promise<Site> {
  const restored = await restoreTotals(home, clock.date());
  const server = createServer();
  const url = `http://${HOST}:${await listenOnOwnPort(server, home)}`;
  const hostOriginCheck = new HostOriginCheck(HOST, { allowedHosts: [], allowedOrigins: [] });
  const isAdmin = bearerCheck(token);
  const machine = new MachineApi(home, clock, restored);
  const dashboard = new Dashboard({ url, token, clock, isAdmin, api });
  let openRequests = 0;
  let usedAt = clock.now();

  function api(request: IncomingMessage, response: ServerResponse): void {
    openRequests++;
    response.on("close", () => {
      openRequests--;
      usedAt = clock.now();
    });
    machine.handle(request, response).catch(() => response.destroy());
  }

  function route(request: IncomingMessage, response: ServerResponse): void {
    const { authorization } = request.headers;
    const [path = ""] = (request.url ?? "").split("?");
    if (hostOriginCheck.refusal(request) !== undefined) sendJson(response, 403, { error: LOCAL_ONLY });
    else if (dashboard.handle(path, request, response)) usedAt = clock.now();
    else if (isAdmin(authorization)) api(request, response);
    // A named token is given out for the servers of one config, and not for all that this user runs.
    else if (authorization?.includes(NAMED_TOKEN_PREFIX))
      sendJson(response, 403, { error: `A named token works only on the page of \`upkeep serve\`. ${SIGN_IN}` });
    else sendJson(response, 401, { error: SIGN_IN }, { "www-authenticate": 'Bearer realm="upkeep"' });
  }

  // A browser whose connection could not be accepted tries again.
  server.on("request", route).on("error", () => {});
  return {
    newLink() {
      usedAt = clock.now();
      return dashboard.newLink();
    },
    idleMs: () => (openRequests > 0 ? 0 : clock.now() - usedAt),
    async close() {
      await within(clock, LAST_WRITES_MS, machine.close());
      // A connection counts as idle only once its last response has been written out.
      await new Promise(setImmediate);
      await within(clock, LAST_WRITES_MS, new Promise((resolve) => server.close(resolve)));
      server.closeAllConnections();
    },
  };
}
