// Checks requests whose token is not the admin token.

import type { IncomingMessage, ServerResponse } from "node:http";
import { sendJson } from "../../admin/respond.ts";
import { mayMonitor } from "../../admin/roles.ts";
import type { ActiveToken } from "../../auth/active-token.ts";
import type { Keyring } from "../../auth/keyring.ts";
import { describeRefusal } from "../../gateway/wire/http/refusals.ts";
import { tokenCaller } from "../../supervisor/audit.ts";

const UNREADABLE = "upkeep can't read its named tokens, and so accepts none. Its log has the details.";

function refuseToken(
  request: IncomingMessage,
  response: ServerResponse,
  signIn: string | undefined,
  why = "The token is wrong, or has been revoked.",
): void {
  const wasOffered = request.headers.authorization !== undefined;
  const fix =
    'Send "Authorization: Bearer TOKEN", with one from `upkeep token create`, UPKEEP_TOKEN, or the file "token" in UPKEEP_HOME.';
  const notJwt = signIn ? " Of the identity provider's tokens, only JWTs are accepted." : "";
  const error = `${wasOffered ? why : "A token is needed."} ${fix}${notJwt}`;
  const challenge = `Bearer realm="upkeep"${wasOffered ? ', error="invalid_token"' : ""}${signIn ?? ""}`;
  sendJson(response, 401, { error }, { "www-authenticate": challenge });
}

/** Calls `admit` if the request has a valid named token, and otherwise answers it. `signIn` adds to the challenge. */
export function withNamedToken(
  keyring: Keyring | undefined,
  request: IncomingMessage,
  response: ServerResponse,
  admit: (token: ActiveToken) => void,
  signIn?: () => string,
): void {
  const { authorization } = request.headers;
  if (!keyring || authorization === undefined) {
    refuseToken(request, response, signIn?.());
    return;
  }
  void keyring.check(authorization).then((token) => {
    // The response's "close" event has already fired, so nothing that was opened for it now would ever end.
    if (response.destroyed) return;
    if (token === "unreadable") {
      describeRefusal(response, [{}]);
      sendJson(response, 503, { error: UNREADABLE });
    } else if (token !== "wrong" && "expiredAt" in token) {
      describeRefusal(response, [{ caller: tokenCaller(token.name) }]);
      refuseToken(request, response, signIn?.(), `The token expired at ${token.expiredAt}.`);
    } else if (token === "wrong" || token.isRevoked) refuseToken(request, response, signIn?.());
    else admit(token);
  });
}

/** It sends no `insufficient_scope` challenge, which would make an MCP client look for an OAuth server. */
export function forbid({ monitor, name }: ActiveToken, response: ServerResponse): void {
  describeRefusal(response, [{ caller: tokenCaller(name) }]);
  const scope = monitor ? "A monitor token only reads status, events and metrics." : "This token reaches only /mcp.";
  sendJson(response, 403, { error: `${scope} Use the admin token, or make another with \`upkeep token create\`.` });
}

/** Returns whether the request may go on to the admin routes. If not, it has been answered. */
export function admitMonitor(
  token: ActiveToken,
  path: string,
  request: IncomingMessage,
  response: ServerResponse,
): boolean {
  if (!token.monitor || !mayMonitor(request.method, path)) {
    forbid(token, response);
    return false;
  }
  const throttle = token.spend(1);
  if (throttle) {
    describeRefusal(response, [{ caller: tokenCaller(token.name) }]);
    sendJson(response, 429, { error: throttle.why }, { "retry-after": String(throttle.seconds) });
    return false;
  }
  const forget = token.revocation.add(() => response.destroy());
  response.on("close", forget);
  return true;
}
