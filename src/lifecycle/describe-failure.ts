import type { Delivery, Failure } from "./cause.ts";

const DELIVERIES: Record<Delivery, string> = {
  "not-sent": "The call was not sent, so it is safe to repeat.",
  rejected: "The server turned the call away without running it, so it is safe to repeat.",
  unknown: "The call may have run. Check its effect before repeating it.",
};

const STDERR_LINES = 10;
const STDERR_SIZE = 1_500;

/** What happened, whether the call may have run and when to try again, for a person or a model. */
export function describeFailure({ server, delivery, cause, retryAt }: Failure): string {
  const stderr =
    "stderr" in cause
      ? cause.stderr?.trim().split("\n").slice(-STDERR_LINES).join("\n").slice(-STDERR_SIZE)
      : undefined;
  const lines = [
    `The MCP server "${server}" could not answer. ${cause.message.replace(/\.$/, "")}.`,
    DELIVERIES[delivery],
    retryAt && `Try again after ${retryAt}.`,
    `Hint: ${cause.hint}`,
    stderr && `Its last lines on stderr:\n${stderr}`,
  ];
  return lines.filter(Boolean).join("\n");
}
