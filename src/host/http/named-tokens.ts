// The way in for requests whose token is not the admin's.
import type { IncomingMessage, ServerResponse } from "node:http";
import { sendJson } from "../../admin/respond.ts";
import { mayMonitor } from "../../admin/roles.ts";
import type { ActiveToken } from "../../auth/active-token.ts";
import type { Keyring } from "../../auth/keyring.ts";

const UNREADABLE = "upkeep can't read its named tokens, and so accepts none. Its log has the details.";

function refuseToken(request: IncomingMessage, response: ServerResponse): void {
  const wasOffered = request.headers.authorization !== undefined;
  const mend =
    'Send "Authorization: Bearer TOKEN", with one from `upkeep token create`, UPKEEP_TOKEN, or the file "token" in UPKEEP_HOME.';
  const error = `${wasOffered ? "The token is wrong, or has been revoked." : "A token is needed."} ${mend}`;
  const challenge = `Bearer realm="upkeep"${wasOffered ? ', error="invalid_token"' : ""}`;
  sendJson(response, 401, { error }, { "www-authenticate": challenge });
}

/** Calls `admit` if the request has a good named token, and otherwise answers it. */
export function withPass(
  keyring: Keyring | undefined,
  request: IncomingMessage,
  response: ServerResponse,
  admit: (pass: ActiveToken) => void,
): void {
  const { authorization } = request.headers;
  if (!keyring || authorization === undefined) {
    refuseToken(request, response);
    return;
  }
  void keyring.check(authorization).then((pass) => {
    // Its "close" has gone by, so nothing that was opened for it now would ever end.
    if (response.destroyed) return;
    if (pass === "unreadable") sendJson(response, 503, { error: UNREADABLE });
    else if (pass === "wrong" || pass.isRevoked) refuseToken(request, response);
    else admit(pass);
  });
}

/** No `insufficient_scope` challenge, which would send an MCP client looking for an OAuth server. */
export function forbid({ monitor }: ActiveToken, response: ServerResponse): void {
  const reach = monitor ? "A monitor token only reads status, events and metrics." : "This token reaches only /mcp.";
  sendJson(response, 403, { error: `${reach} Use the admin token, or make another with \`upkeep token create\`.` });
}

/** Returns whether the request may go on to the admin routes. If not, it has been answered. */
export function admitMonitor(
  pass: ActiveToken,
  path: string,
  request: IncomingMessage,
  response: ServerResponse,
): boolean {
  if (!pass.monitor || !mayMonitor(request.method, path)) {
    forbid(pass, response);
    return false;
  }
  const throttle = pass.spend(1);
  if (throttle) {
    sendJson(response, 429, { error: throttle.why }, { "retry-after": String(throttle.seconds) });
    return false;
  }
  const forget = pass.revocation.add(() => response.destroy());
  response.on("close", forget);
  return true;
}
