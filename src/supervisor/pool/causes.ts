import { isoTime } from "../../base/clock.ts";
import { formatDuration, oneLine } from "../../base/text.ts";
import type { Budget, Cause, Fault, Phase } from "../../lifecycle/cause.ts";
import { hintFor } from "../../lifecycle/messages.ts";
import type { PoolContext } from "./context.ts";

/** Every cause is made here, so that secrets are masked in one place. */
export function toCause(context: PoolContext, fault: Fault, phase: Phase, epoch: number, previous?: Cause): Cause {
  const { error: _, message, hint, ...details } = fault;
  const { redact } = context;
  if (details.kind === "unauthorized" && details.challenge) details.challenge = redact(details.challenge);
  const { deniedHint, refusedStartHint } = context.config;
  let advice = hint ?? (fault.kind === "unauthorized" ? deniedHint : undefined) ?? hintFor(fault, context.name);
  if (refusedStartHint && isRefusedStart(fault, phase)) advice += ` ${refusedStartHint}`;
  return {
    ...details,
    phase,
    at: isoTime(context.clock),
    epoch,
    message: oneLine(redact(message)),
    hint: oneLine(redact(advice), 1_000),
    ...(previous && { previous }),
  };
}

/** These are also how servers answer a bad key, in their environment or in their URL. */
function isRefusedStart(fault: Fault, phase: Phase): boolean {
  if (phase === "ready" || phase === "close") return false;
  if (fault.kind === "http") return fault.status === 400 || fault.status === 404;
  return fault.kind === "protocol" || (fault.kind === "exited" && fault.exitCode !== null);
}

export function timeoutFault(what: string, budget: Budget, budgetMs: number): Fault & { kind: "timeout" } {
  return { kind: "timeout", budget, budgetMs, message: `${what} within ${budget} (${formatDuration(budgetMs)})` };
}
