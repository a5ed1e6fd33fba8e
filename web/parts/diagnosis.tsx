import { printable } from "../../src/base/text.ts";
import type { Cause, ServerStatus } from "../../src/history/shapes.ts";
import { stderrExcerpt } from "../../src/lifecycle/error-lines.ts";
import { counted, span } from "../data/format.ts";
import type { TimeWindow } from "../data/timeline.ts";
import { Prose, Verbatim } from "./basics.tsx";

/** What went wrong, in upkeep's words and the server's, and what to do. */
export function Diagnosis({ cause, stderrLines }: { cause: Cause; stderrLines: number }) {
  const stderr = stderrExcerpt(cause, stderrLines);
  const { previous } = cause;
  return (
    <div class="diagnosis">
      <p class="message">{printable(cause.message)}</p>
      {previous && previous.message !== cause.message && (
        <p class="muted">Before that: {printable(previous.message)}</p>
      )}
      {stderr && <Verbatim text={stderr} />}
      <p class="hint">
        <Prose text={cause.hint} />
      </p>
    </div>
  );
}

function nextStep({ state, retryAt, cause }: ServerStatus, now: number): string | undefined {
  if (state === "starting") return "Trying again now";
  if (state === "parked" && cause?.kind === "config") return "Waiting for a change to the config";
  if (retryAt === undefined) return undefined;
  const seconds = Math.ceil((Date.parse(retryAt) - now) / 1_000);
  return seconds > 0 ? `Next attempt in ${span(seconds * 1_000)}` : "Trying again now";
}

export function Countdown({ status, timeWindow }: { status: ServerStatus; timeWindow: TimeWindow }) {
  return (
    <p class="countdown">
      {timeWindow.isLive && <strong role="timer">{nextStep(status, timeWindow.now)}</strong>}
      {status.failures > 1 && <span class="muted">{counted(status.failures, "failure")} in a row</span>}
    </p>
  );
}
