// What the parts of the MCP endpoint know of an HTTP request, and how they refuse one.

import type { IncomingMessage, ServerResponse } from "node:http";
import { LEGACY_VERSIONS } from "../../../protocol/eras.ts";
import type { Json } from "../../../protocol/json.ts";
import { ErrorCode, errorAnswer, NULL_ID, writeResponse } from "../../../protocol/message.ts";
import { callerOf } from "../../../supervisor/calls/audit.ts";
import type { Binding } from "../../peers.ts";
import type { View } from "../../views/view.ts";
import { describeRefusal } from "./refusals.ts";
import { writeJson } from "./responses.ts";
import type { TokenScope } from "./token-scope.ts";

export interface HttpContext extends Binding {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  readonly view: View;
  readonly scope: TokenScope | undefined;
  /** The Mcp-Session-Id header, unless it is absent or empty. */
  readonly sessionId: string | undefined;
}

/** Every refusal gets an audit line. For a POST whose messages are known, `describeRefusal` can then say more. */
export function refuse(
  http: Pick<HttpContext, "response" | "scope" | "principal">,
  status: number,
  why: string,
  id = NULL_ID,
  code: number = ErrorCode.invalidRequest,
): undefined {
  describeRefusal(http.response, [{ caller: callerIn(http) }]);
  writeJson(http.response, status, writeResponse(id, errorAnswer(code, why)));
}

export function refuseAsUnavailable(http: HttpContext, why: string, id = NULL_ID): undefined {
  refuse(http, 503, why, id, ErrorCode.internal);
}

export const callerIn = ({ scope, principal }: Pick<HttpContext, "scope" | "principal">): string =>
  callerOf({ token: scope?.token, user: principal });

export function versionOf({ headers }: IncomingMessage): string | undefined {
  return headers["mcp-protocol-version"]?.toString() || undefined;
}

/** Refuses a legacy request whose MCP-Protocol-Version is no legacy one, and returns whether it may go on. */
export function admitsVersion(http: HttpContext, id?: Json): boolean {
  const version = versionOf(http.request);
  if (version === undefined || LEGACY_VERSIONS.includes(version)) return true;
  refuse(http, 400, `For this request, MCP-Protocol-Version must be one of: ${LEGACY_VERSIONS.join(", ")}`, id);
  return false;
}

export function acceptsStream({ headers: { accept } }: IncomingMessage): boolean {
  return accept === undefined || accept.includes("text/event-stream") || accept.includes("*/*");
}

/** The best guess at which program has sent a request. Programs can share it, so it must never grant access. */
export function senderOf({ request, principal, server }: HttpContext): string {
  const agent = request.headers["user-agent"]?.slice(0, 200);
  return JSON.stringify([principal, server, request.socket.remoteAddress, agent]);
}
