// How a call is described to the audit log.
import type { Cause } from "../../lifecycle/cause.ts";
import type { Body } from "../../protocol/body.ts";
import { isInputRequired } from "../../protocol/eras.ts";
import { KINDS, LISTINGS } from "../../protocol/listings.ts";
import type { ResponseBody } from "../../protocol/message.ts";
import { type AuditEntry, LOCAL_CALLER, tokenCaller } from "../audit.ts";
import type { Client } from "../client.ts";
import type { PoolContext } from "../pool/context.ts";
import type { Call } from "./call.ts";
import { withoutCredentials } from "./labels.ts";

const LOOKUPS = new Set(["completion/complete", ...KINDS.map((kind) => LISTINGS[kind].method)]);
const REFUSALS = new Set<Cause["kind"]>(["overloaded", "too-large", "config"]);

/** A method that upkeep doesn't know may have any effect, so only listings and completions are left out. */
export const isAudited = (method: string): boolean => method === "tools/call" || !LOOKUPS.has(method);

export const callerOf = ({ token, user }: Pick<Client, "token" | "user">): string =>
  token ? tokenCaller(token.name) : (user ?? LOCAL_CALLER);

/** The tool, prompt or resource that a request names. */
export function targetOf(method: string, params: Body): string | undefined {
  if (method === "tools/call" || method === "prompts/get") return params.name;
  const uri = method === "resources/read" ? params.string("uri") : undefined;
  return uri && withoutCredentials(uri);
}

/** Describes a call that has ended with an answer, with a cause, or with neither if it was cancelled. */
export function callEntry(
  call: Call,
  context: PoolContext,
  now: number,
  answer?: ResponseBody,
  cause?: Cause,
): AuditEntry {
  const { method, params, caller } = call.request;
  const target = targetOf(method, params);
  const wasSent = call.sentTo !== undefined;
  // A cause that the status holds is the server's fault, such as a broken entry.
  const isRefusal = cause && !wasSent && REFUSALS.has(cause.kind) && cause !== context.log.cause;
  const unanswered = cause ? call.history.delivery : wasSent ? "unknown" : "not-sent";
  return {
    caller: callerOf(caller.client),
    action: method === "tools/call" ? method : context.redact(method),
    server: context.name,
    tool: target && context.redact(target),
    outcome: isRefusal ? "refused" : isInputRequired(answer?.result) ? "input-required" : call.outcome,
    reason: (isRefusal && cause.kind === "config" && whyWithheld(call.tool, context)) || cause?.kind,
    delivery: answer ? "answered" : unanswered,
    durationMs: now - call.startedAt,
  };
}

function whyWithheld(tool: string | undefined, { catalog }: PoolContext): string | undefined {
  if (tool === undefined) return undefined;
  if (!catalog.allowsTool(tool)) return "hidden";
  if (catalog.unapprovedTool(tool)) return "unapproved";
  return catalog.pins && !catalog.tool(tool) ? "unknown" : undefined;
}
