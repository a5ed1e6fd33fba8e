import { IssuerMismatchError, OAuthError, RegistrationRejectedError } from "@modelcontextprotocol/client";
import type { Redact } from "../../base/redact.ts";
import { type Fault, FaultError } from "../../lifecycle/cause.ts";
import { quote } from "../../transports/http/faults.ts";

/** The SDK also reports `server_error` for an error response that is not OAuth at all, such as a firewall's page. */
const TRANSIENT_CODES = new Set(["server_error", "temporarily_unavailable", "too_many_requests", "slow_down"]);
/** Matches the SDK's message for a non-OAuth error response: the status, a parser's error, and then the body. */
const NON_OAUTH_ERROR = /^(HTTP \d+: )?Invalid OAuth error response: .*?\. Raw body: /s;

export const oauthCodeOf = (error: unknown): string | undefined =>
  error instanceof OAuthError ? error.code : undefined;

/**
 * Converts an error from any OAuth step into a fault. The SDK's errors are not attached, because they may quote a
 * token.
 */
export function oauthFault(error: unknown, redact: Redact): Fault {
  if (error instanceof FaultError) return error.fault;
  const text = quote(error instanceof Error ? error.message : String(error), redact);
  if (error instanceof OAuthError && !TRANSIENT_CODES.has(error.code)) {
    const code = quote(error.code, redact);
    const message = `The authorization server refused with ${code}${text === code ? "" : `: ${text}`}`;
    return { kind: "unauthorized", message };
  }
  if (error instanceof IssuerMismatchError) {
    return {
      kind: "unauthorized",
      message: text,
      hint: "One server may be posing as another. Tell whoever runs them.",
    };
  }
  if (error instanceof RegistrationRejectedError) {
    const hint = "Register a client with it yourself, and give its id as oauth.clientId or --client-id.";
    return { kind: "unauthorized", message: text, hint };
  }
  if (error instanceof Error && "syscall" in error) {
    return { kind: "internal", message: text, hint: "Check that UPKEEP_HOME can be written, and has room." };
  }
  const message = describeMalformed(error, text, redact);
  return { kind: "protocol", message, hint: "Check the authorization server, and any proxy on the way to it." };
}

/** Leaves out parser errors, which quote a piece of their input, and the body of a 2xx, which may hold new tokens. */
function describeMalformed(error: unknown, text: string, redact: Redact): string {
  const malformed = "The authorization server's answer is not valid OAuth";
  if (error instanceof SyntaxError || (error instanceof Error && "issues" in error)) return malformed;
  const message = error instanceof OAuthError ? error.message : "";
  const [opening, status] = NON_OAUTH_ERROR.exec(message) ?? [];
  if (opening === undefined) return `OAuth failed: ${text}`;
  return status ? `${malformed} (${quote(status + message.slice(opening.length), redact)})` : malformed;
}
