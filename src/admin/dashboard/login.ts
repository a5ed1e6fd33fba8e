// POST /api/dashboard/logins/NAME: `upkeep login`, for the dashboard's user. The login lasts as long as its request.

import type { ServerResponse } from "node:http";
import type { OAuthContext } from "../../auth/oauth/context.ts";
import { logIn } from "../../auth/oauth/login.ts";
import type { LoginPrompt } from "../../auth/oauth/login-prompt.ts";
import { learningRedactor } from "../../base/redact.ts";
import { formatDuration, oneLine } from "../../base/text.ts";
import { loginObstacle } from "../../config/login-obstacle.ts";
import { FaultError, faultOf } from "../../lifecycle/cause.ts";
import type { Fleet } from "../../supervisor/fleet.ts";
import type { Server } from "../../supervisor/server/server.ts";
import { audited } from "../audit.ts";
import { sendJson } from "../respond.ts";
import type { LoginStep } from "./shapes.ts";

const TIMEOUT_MS = 10 * 60_000;

const abortReason = (message: string) => new FaultError({ kind: "unauthorized", message });

/** A server has one login at a time, which `inProgress` holds. A newer one takes over. */
export async function answerLogin(
  fleet: Fleet,
  name: string,
  response: ServerResponse,
  inProgress: WeakMap<Server, AbortController>,
): Promise<void> {
  const server = fleet.get(name);
  if (!server) return sendJson(response, 404, { error: "No server has that name. GET /api/servers lists them." });
  const context = contextOf(fleet, server);
  if (typeof context === "string") return sendJson(response, 409, { error: context });
  if (response.destroyed) return;

  const stop = new AbortController();
  inProgress.get(server)?.abort(abortReason("Another login to this server has begun"));
  inProgress.set(server, stop);
  response.on("close", () => stop.abort(abortReason("The page was closed")));
  const timer = context.clock.after(TIMEOUT_MS, () =>
    stop.abort(abortReason(`The login was not finished within ${formatDuration(TIMEOUT_MS)}`)),
  );
  const say = (step: LoginStep) => response.write(`${JSON.stringify(step)}\n`);
  // A note goes with the next step, since the page of an earlier release knows no other kind of line.
  let note: string | undefined;
  const sendTo = (url: URL) => {
    say({ visit: url.href, note });
    note = undefined;
    return () => {};
  };
  const prompt: LoginPrompt = {
    openUrl: sendTo,
    enterCode: sendTo,
    note(text) {
      note = oneLine(context.redact(text), 1_000);
    },
  };

  response.writeHead(200, { "content-type": "application/x-ndjson", "cache-control": "no-store" });
  try {
    const action = { request: response.req, action: "login", server: name };
    await audited(fleet.runtime, action, () => logIn(context, { prompt, device: false, signal: stop.signal }));
    say({ done: true, note });
  } catch (error) {
    const { message, hint = "" } = faultOf(error);
    say({ error: oneLine(context.redact(`${message.replace(/\.$/, "")}. ${hint}`), 1_000) });
  } finally {
    timer.cancel();
    response.end();
  }
}

/** Returns the server's OAuth context, or the reason why it can have no login. */
function contextOf({ runtime }: Fleet, { spec }: Server): OAuthContext | string {
  const { launch, secrets } = spec;
  if (!runtime.logins) return "This upkeep process stores no logins.";
  if (launch.kind !== "url") return 'Only a URL has a login. Give a command its keys under "env".';
  const obstacle = loginObstacle(launch);
  if (obstacle) return `The server ${obstacle.why}. ${obstacle.hint}`;
  const { redact, learn } = learningRedactor([...secrets, ...(runtime.secrets ?? [])]);
  return { launch, store: runtime.logins.store, clock: runtime.clock, redact, learn };
}
