import type { Server as HttpServer } from "node:http";
import { Server as NetServer } from "node:net";
import type { Clock } from "../../base/clock.ts";
import type { Fleet } from "../../supervisor/fleet.ts";

/** A balancer that has sent nothing for this long is taken to have noticed. */
const QUIET_MS = 1_000;
const QUIET_LIMIT_MS = 10_000;
const POLL_MS = 50;
const MAX_ACCEPTING_TURNS = 1_000;

/**
 * Takes an unready listener out of a load balancer's rotation without failing a request. For `delayMs` it serves as
 * before, for balancers that check /readyz. Then it refuses new connections, which any balancer can safely retry
 * elsewhere, and closes each keep-alive connection after its next response. Closing an idle one could cut off a request
 * that is on its way.
 */
export async function leaveBalancer(server: HttpServer, fleet: Fleet, delayMs: number): Promise<void> {
  const { clock } = fleet.runtime;
  await pause(clock, delayMs);
  await acceptBacklog(server);
  // The HTTP server's own `close` would close the idle connections too.
  NetServer.prototype.close.call(server);
  let lastRequestAt = clock.now();
  const giveUpAt = lastRequestAt + QUIET_LIMIT_MS;
  server.prependListener("request", (_, response) => {
    lastRequestAt = clock.now();
    response.setHeader("connection", "close");
  });
  // A closing fleet fails new calls, and a keep-alive connection may bring one at any time. So running calls finish
  // here, before the fleet closes.
  const hasCalls = () => fleet.servers.some(({ status }) => status.queued + status.inFlight > 0);
  while ((hasCalls() || clock.now() - lastRequestAt < QUIET_MS) && clock.now() < giveUpAt) await pause(clock, POLL_MS);
  // The rest of the drain may be long, and would fail every request that came meanwhile.
  if (hasCalls()) server.closeIdleConnections();
}

const pause = (clock: Clock, delayMs: number) => new Promise<void>((resolve) => clock.after(delayMs, resolve));

/** Closing a port resets the connections that wait in its backlog, so this waits for a turn in which none came. */
async function acceptBacklog(server: HttpServer): Promise<void> {
  let hasAccepted = true;
  const accepted = () => {
    hasAccepted = true;
  };
  server.on("connection", accepted);
  for (let turn = 0; hasAccepted && turn < MAX_ACCEPTING_TURNS; turn++) {
    hasAccepted = false;
    await new Promise(setImmediate);
  }
  server.off("connection", accepted);
}
