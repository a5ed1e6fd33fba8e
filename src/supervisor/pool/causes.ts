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
  const advice = hint ?? (fault.kind === "unauthorized" ? context.config.deniedHint : undefined);
  return {
    ...details,
    phase,
    at: isoTime(context.clock),
    epoch,
    message: oneLine(redact(message)),
    hint: oneLine(redact(advice ?? hintFor(fault, context.name)), 1_000),
    ...(previous && { previous }),
  };
}

export function timeoutFault(what: string, budget: Budget, budgetMs: number): Fault & { kind: "timeout" } {
  return { kind: "timeout", budget, budgetMs, message: `${what} within ${budget} (${formatDuration(budgetMs)})` };
}
