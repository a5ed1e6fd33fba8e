import type { Delivery, Fault } from "./cause.ts";

export type ReplayPolicy = "never" | "safe" | "idempotent" | "always";

/** A tool's `readOnlyHint` and `idempotentHint` annotations. Only a literal `true` counts. */
export interface ToolHints {
  readonly readOnly: boolean;
  readonly idempotent: boolean;
}

const READS = new Set([
  "tools/list",
  "prompts/list",
  "prompts/get",
  "resources/list",
  "resources/templates/list",
  "resources/read",
  "completion/complete",
]);

/** Whether a call that may have run can be sent again. */
export function isRepeatable(policy: ReplayPolicy, method: string, hints: ToolHints | undefined): boolean {
  if (policy === "never" || policy === "always") return policy === "always";
  if (method !== "tools/call") return READS.has(method);
  return hints !== undefined && (hints.readOnly || (policy === "idempotent" && hints.idempotent));
}

/** Why one send of a call brought no answer. */
export interface Loss {
  readonly delivery: Delivery;
  /** What was lost. After the `connection` or its session is lost, a replay would go to a new one. */
  readonly of: "connection" | "request" | "time";
}

/** What earlier sends of a call came to. A call is resent at most once for each kind of delivery. */
export interface SendHistory {
  /** The worst delivery over all of the call's sends, including its `input_required` rounds. */
  readonly delivery: Delivery;
  readonly used: readonly Delivery[];
}

export const NEVER_SENT: SendHistory = { delivery: "not-sent", used: [] };

const FROM_BEST_TO_WORST: readonly Delivery[] = ["not-sent", "rejected", "unknown"];

export function worst(a: Delivery, b: Delivery): Delivery {
  return FROM_BEST_TO_WORST.indexOf(a) > FROM_BEST_TO_WORST.indexOf(b) ? a : b;
}

/** The one place that decides whether a call is sent again. */
export function afterLoss(
  { delivery: before, used }: SendHistory,
  loss: Loss,
  repeatable: boolean,
): { history: SendHistory; resend: boolean } {
  const delivery = worst(before, loss.delivery);
  // Backoff and `waitTimeout` limit how often an unsent call is retried, so these retries are not counted.
  if (loss.delivery === "not-sent" && loss.of === "connection") return { history: { delivery, used }, resend: true };
  return {
    history: { delivery, used: [...used, loss.delivery] },
    resend: mayResend(loss, repeatable) && !used.includes(loss.delivery),
  };
}

function mayResend(loss: Loss, repeatable: boolean): boolean {
  if (loss.of === "time") return false;
  if (loss.of === "request") return loss.delivery === "not-sent";
  return loss.delivery === "rejected" || repeatable;
}

/** Whether a call that was lost to this fault may have crashed the server. If so, it is replayed alone. */
export const mayBeCrash = ({ kind }: Fault): boolean =>
  kind === "exited" || kind === "stream-closed" || kind === "unreachable";

/** Such replays take turns for this long. The rest then go together, or many slow ones would take minutes. */
export const TURNS_MS = 5_000;
const CRASH_MARGIN_MS = 2_000;
const LONGEST_HOLD_MS = 30_000;

export interface Turn {
  /** A replay that has run this long has far outlived its first send, and so was not what crashed the server. */
  readonly aloneUntil: number;
  /** From then on it is given up if other calls wait. Without upkeep it would have failed, and they would have run. */
  readonly givesWayAt: number;
}

export function turnOf(sentAt: number, crashedAfterMs: number): Turn {
  return { aloneUntil: sentAt + 2 * crashedAfterMs + CRASH_MARGIN_MS, givesWayAt: sentAt + LONGEST_HOLD_MS };
}

/** What is running on the connection that a call would join. */
export interface Company {
  /** How many of its calls are no such replays. */
  readonly ordinary: number;
  readonly aloneUntil: number;
  readonly turnsEndAt: number;
}

export function mayJoin(isReplay: boolean, { ordinary, aloneUntil, turnsEndAt }: Company, now: number): boolean {
  return isReplay ? ordinary === 0 && now >= Math.min(aloneUntil, turnsEndAt) : now >= aloneUntil;
}

/** The only call that was running when a process ended. */
export interface SoleCall {
  readonly isReplay: boolean;
  /** The last call that the process answered was to the same tool. */
  readonly hasWorked: boolean;
}

/** Whether a crash is put down to one call, and not to the server. */
export function isCausedByCall(fault: Fault, call: SoleCall | undefined): boolean {
  if (!call || fault.kind !== "exited") return false;
  const wasKilled = fault.signal === "SIGKILL" || fault.signal === "SIGTERM";
  return call.isReplay || !(wasKilled || call.hasWorked);
}
