import { IssuerMismatchError, OAuthError } from "@modelcontextprotocol/client";
import type { Redact } from "../../base/redact.ts";
import { type Fault, FaultError } from "../../lifecycle/cause.ts";
import { quote } from "../../transports/http/faults.ts";
import { malformedError } from "./answer.ts";

const TRANSIENT_CODES = new Set(["server_error", "temporarily_unavailable", "too_many_requests", "slow_down"]);
/** RFC 8707's error, Entra's two, and other servers' words for the same. */
const REFUSED_RESOURCE =
  /invalid_target|AADSTS(9010010|901002)\b|resource\W+(request )?parameter|parameter\W+resource/i;
const RESOURCE_HINT = 'If it takes no "resource" parameter, set oauth.resource to false, or use --no-resource.';

export const isTransient = ({ code }: OAuthError): boolean => TRANSIENT_CODES.has(code);

export const oauthCodeOf = (error: unknown): string | undefined =>
  error instanceof OAuthError ? error.code : undefined;

/**
 * Converts an error from any OAuth step into a fault. The SDK's errors are not attached, because they may quote a
 * token.
 */
export function oauthFault(error: unknown, redact: Redact): Fault {
  if (error instanceof FaultError) return error.fault;
  const text = quote(error instanceof Error ? error.message : String(error), redact);
  if (error instanceof OAuthError && !isTransient(error)) {
    const code = quote(error.code, redact);
    const message = `The authorization server refused with ${code}${text === code ? "" : `: ${text}`}`;
    const isAboutResource = REFUSED_RESOURCE.test(`${code} ${text}`);
    return { kind: "unauthorized", message, ...(isAboutResource && { hint: RESOURCE_HINT }) };
  }
  if (error instanceof IssuerMismatchError) {
    return {
      kind: "unauthorized",
      message: text,
      hint: "One server may be posing as another. Tell whoever runs them.",
    };
  }
  if (error instanceof Error && "syscall" in error) {
    return { kind: "internal", message: text, hint: "Check that UPKEEP_HOME can be written, and has room." };
  }
  // A parser's error is left out, since it quotes a piece of its input.
  const isParsers = error instanceof SyntaxError || (error instanceof Error && "issues" in error);
  const { fault } = malformedError();
  return isParsers ? fault : { ...fault, message: `OAuth failed: ${text}` };
}
