// Reads what an authorization server answers. Many bend the schemas, so whatever has a clear meaning is accepted.
import { OAuthError } from "@modelcontextprotocol/client";
import type { Redact } from "../../base/redact.ts";
import { FaultError } from "../../lifecycle/cause.ts";
import { isObject } from "../../protocol/json.ts";
import { quote } from "../../transports/http/faults.ts";

export type Members = Readonly<Record<string, unknown>>;

const FORM = /^[\w.-]+=\S*$/;

/** The members of a JSON object or a form, without those that are null. Content types are too often wrong to go by. */
export function membersOf(body: string): Members | undefined {
  const text = body.trim();
  if (!text.startsWith("{")) {
    // A space in a form is often left unescaped.
    return FORM.test(text.replaceAll(" ", "+")) ? Object.fromEntries(new URLSearchParams(text)) : undefined;
  }
  try {
    const parsed: unknown = JSON.parse(text);
    return isObject(parsed) ? Object.fromEntries(Object.entries(parsed).filter(([, is]) => is !== null)) : undefined;
  } catch {
    return undefined;
  }
}

/** Returns the members of a success, which may have none. Throws an OAuth error, whatever status it came with. */
export async function readAnswer(response: Response, redact: Redact): Promise<Members> {
  const body = await response.text();
  const members = membersOf(body) ?? {};
  const code = textIn(members.error);
  const hasToken = response.ok && textIn(members.access_token) !== undefined;
  if (code !== undefined && !hasToken) throw new OAuthError(code, listIn(members.error_description)?.join(" ") ?? code);
  if (response.ok) return members;
  const malformed = malformedError(quote(`HTTP ${response.status}: ${body}`, redact));
  throw response.status === 400 || response.status === 422 ? new BadRequestError(malformed.fault) : malformed;
}

/** The server has refused what was in the request, in words that are not OAuth's. */
export class BadRequestError extends FaultError {}

/** `detail` must not quote a 2xx, which may hold new tokens. */
export function malformedError(detail?: string): FaultError {
  return new FaultError({
    kind: "protocol",
    message: `The authorization server's answer is not valid OAuth${detail ? ` (${detail})` : ""}`,
    hint: "Check the authorization server, and any proxy on the way to it.",
  });
}

/** An empty string counts as absent. Codes and ids are sometimes written as numbers. */
export function textIn(value: unknown): string | undefined {
  return (typeof value === "string" || Number.isSafeInteger(value) ? String(value).trim() : "") || undefined;
}

/** Takes an array, or one string of words. An empty list counts as absent. */
export function listIn(value: unknown): string[] | undefined {
  const words = [value].flat().flatMap((item) => textIn(item)?.split(/\s+/) ?? []);
  return words.length > 0 ? words : undefined;
}

/** Takes a number, or a string that holds one. */
export function secondsIn(value: unknown): number | undefined {
  const seconds = typeof value === "number" ? value : Number(textIn(value));
  return Number.isFinite(seconds) ? seconds : undefined;
}
