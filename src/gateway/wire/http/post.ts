import type { ServerResponse } from "node:http";
import type { ActiveToken } from "../../../auth/active-token.ts";
import { ErrorCode, NULL_ID } from "../../../protocol/message.ts";
import type { Gateway } from "../../gateway.ts";
import { describeRequest } from "../../routing/audit.ts";
import type { Input } from "../batch.ts";
import { readInput } from "../input.ts";
import { readBody } from "./body.ts";
import { callerIn, type HttpContext, refuse, refuseAsUnavailable } from "./context.ts";
import { describeRefusal } from "./refusals.ts";
import { writeJson } from "./responses.ts";
import { whyEnded } from "./token-scope.ts";

export const STOPPING = "upkeep is stopping";
const JSON_TYPE = /^application\/json\s*(?:[;,]|$)/i;

/** Reads the messages of a POST, and passes them on if they are well formed and within the token's limits. */
export function readPost(
  gateway: Gateway,
  http: HttpContext,
  accept: (http: HttpContext, input: Input, size: number) => void,
): void {
  const { request, response, scope } = http;
  const { settings, quota } = gateway.fleet;
  // A web page can send other content types without a CORS preflight.
  if (!JSON_TYPE.test(request.headers["content-type"] ?? "")) {
    refuse(response, 415, "The Content-Type must be application/json");
    return;
  }
  readBody(request, settings.maxMessageSize, quota, {
    read(body, outline) {
      const input = readInput(body, outline);
      if (gateway.isClosed) refuseAsUnavailable(response, STOPPING);
      else if (!input) refuse(response, 400, "Malformed JSON: the body is empty", NULL_ID, ErrorCode.parse);
      else if (input.refusal !== undefined) writeJson(response, 400, input.refusal);
      else if (!scope || admits(scope.token, input, response)) return accept(http, input, body.length);
      describeRefused(gateway, http, input?.refusal === undefined ? input : undefined);
    },
    refused(status, why) {
      refuse(response, status, why);
      describeRefused(gateway, http, undefined);
    },
  });
}

function describeRefused({ fleet }: Gateway, http: HttpContext, input: Input | undefined): void {
  if (!fleet.runtime.audit) return;
  const caller = callerIn(http);
  const requests = input?.messages.filter((message) => message.kind === "request") ?? [];
  const items = requests.map((request) => ({ caller, ...describeRequest(fleet, http.view, request) }));
  describeRefusal(http.response, items.length > 0 ? items : [{ caller }]);
}

/**
 * Responses and cancellations don't count against the rate limit, so that a client at its limit can still end its
 * calls.
 */
function admits(token: ActiveToken, { messages, batch }: Input, response: ServerResponse): boolean {
  const requests = messages.filter((message) => message.kind === "request");
  const id = batch ? undefined : requests[0]?.id;
  // The token may have been revoked, or have expired, while the body was on its way.
  if (token.isRevoked || token.isSuspended) {
    const why = whyEnded(token);
    refuse(response.setHeader("www-authenticate", 'Bearer realm="upkeep", error="invalid_token"'), 401, why, id);
    return false;
  }
  const throttle = token.spend(requests.length);
  if (throttle) refuse(response.setHeader("retry-after", throttle.seconds), 429, throttle.why, id);
  return !throttle;
}
