// What commands ask of the dashboard's process. Every release sends these two requests, so they never change.
import { LINKS_ROUTE, type SignInLink } from "../../admin/dashboard/shapes.ts";
import type { Clock } from "../../base/clock.ts";
import { VERSION } from "../../base/version.ts";
import { removeSocket } from "../../host/control/records.ts";
import { type SpawnOptions, spawnDaemon } from "../client/spawn.ts";
import { type Claim, liveClaim } from "../election/claims.ts";
import { isNewer } from "../election/versions.ts";
import { isGoneSoon, killDaemon } from "../stop.ts";
import { ask } from "./ask.ts";

export const STOP_ROUTE = "/api/dashboard/stop";

/** An attempt fails where the process has frozen, or is just leaving. */
const MAX_ATTEMPTS = 3;

/** Gets a link from the dashboard's process, which is first started if there is none, or only an older or frozen one. */
export async function dashboardLink(options: SpawnOptions): Promise<SignInLink & { readonly pid: number }> {
  const { home, clock } = options;
  for (let attempt = 1; ; attempt++) {
    const running = await liveClaim(home, "dashboard");
    if (!running || isNewer(VERSION, running.version)) await spawnDaemon(options, undefined, "dashboard");
    const claim = await liveClaim(home, "dashboard");
    try {
      if (!claim) throw new Error("it ended as it started");
      const { url, expiresAt } = await ask(claim.socket, "POST", LINKS_ROUTE);
      return { url: String(url), expiresAt: String(expiresAt), pid: claim.pid };
    } catch (error) {
      if (attempt === MAX_ATTEMPTS) throw error;
      if (claim) await killDaemon(claim, clock);
    }
  }
}

/** Resolves once the process has closed its port. One that does not answer is killed. */
export async function stopDashboard(claim: Claim, clock: Clock): Promise<void> {
  const answer = await ask(claim.socket, "POST", STOP_ROUTE).catch(() => undefined);
  if (!answer || !(await isGoneSoon(claim, clock))) await killDaemon(claim, clock);
  await removeSocket(claim);
}
