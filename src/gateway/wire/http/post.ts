import type { ActiveToken } from "../../../auth/active-token.ts";
import { ErrorCode, type Message, NULL_ID } from "../../../protocol/message.ts";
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
    refuse(http, 415, "The Content-Type must be application/json");
    return;
  }
  readBody(request, settings.maxMessageSize, quota, {
    read(body, outline) {
      const input = readInput(body, outline);
      if (gateway.isClosed) refuseAsUnavailable(http, STOPPING);
      else if (!input) refuse(http, 400, "Malformed JSON: the body is empty", NULL_ID, ErrorCode.parse);
      else if (input.refusal !== undefined) writeJson(response, 400, input.refusal);
      else if (!scope || admits(http, scope.token, input)) return accept(http, input, body.length);
      describeRefused(gateway, http, input?.refusal === undefined ? input?.messages : []);
    },
    refused: (status, why) => refuse(http, status, why),
  });
}

export function describeRefused({ fleet }: Gateway, http: HttpContext, messages: readonly Message[] = []): void {
  if (!fleet.runtime.audit) return;
  const caller = callerIn(http);
  const requests = messages.filter((message) => message.kind === "request");
  const items = requests.map((request) => ({ caller, ...describeRequest(fleet, http.view, request) }));
  describeRefusal(http.response, items.length > 0 ? items : [{ caller }]);
}

/**
 * Responses and cancellations don't count against the rate limit, so that a client at its limit can still end its
 * calls.
 */
function admits(http: HttpContext, token: ActiveToken, { messages, batch }: Input): boolean {
  const requests = messages.filter((message) => message.kind === "request");
  const id = batch ? undefined : requests[0]?.id;
  // The token may have been revoked, or have expired, while the body was on its way.
  if (token.isRevoked || token.isSuspended) {
    http.response.setHeader("www-authenticate", 'Bearer realm="upkeep", error="invalid_token"');
    refuse(http, 401, whyEnded(token), id);
    return false;
  }
  const throttle = token.spend(requests.length);
  if (!throttle) return true;
  http.response.setHeader("retry-after", throttle.seconds);
  refuse(http, 429, throttle.why, id);
  return false;
}
