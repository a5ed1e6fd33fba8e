// The text that people and models read about a failure: its description, and the hint that says how to fix it.
import { needsManualFix } from "./backoff.ts";
import type { Budget, Cause, Delivery, Failure, Fault, Restart } from "./cause.ts";
import { stderrExcerpt } from "./error-lines.ts";

const DELIVERIES: Record<Delivery, string> = {
  "not-sent": "The call was not sent, so it is safe to repeat.",
  rejected: "The server rejected the call without running it, so it is safe to repeat.",
  unknown: "The call may have run. Check its effect before repeating it.",
};

const STDERR_LINES = 10;

/** Tells a person or a model what happened, whether the call may have run, and when to try again. */
export function describeFailure({ server, delivery, cause, retryAt }: Failure): string {
  const stderr = stderrExcerpt(cause, STDERR_LINES);
  // Repeating a call that the config forbids would be safe, but of no use.
  const isForbidden = cause.kind === "config" && delivery === "not-sent";
  const lines = [
    `The MCP server "${server}" could not answer. ${cause.message.replace(/\.$/, "")}.`,
    isForbidden ? "The call was not sent." : DELIVERIES[delivery],
    retryAt && !isForbidden && describeRetry(delivery, cause, retryAt),
    `Hint: ${cause.hint}`,
    stderr && `Its last lines on stderr:\n${stderr}`,
  ];
  return lines.filter(Boolean).join("\n");
}

function describeRetry(delivery: Delivery, cause: Cause, retryAt: string): string {
  // A login, a reload or the next call takes up a person's fix long before the next attempt is due.
  const unlessFixed = needsManualFix(cause) ? ", unless the cause is fixed sooner" : "";
  // A model would read "Try again" as leave to repeat a call that may have run.
  const advice = delivery === "unknown" ? "The server takes no calls before" : "Try again after";
  return `${advice} ${retryAt}${unlessFixed}.`;
}

/** Tells a model that it can't rely on what it did before. Of a remote server, only the session is known to be new. */
export function describeRestart({ server, cause }: Restart, isRemote: boolean): string {
  const what = isRemote ? "has a new session" : "has restarted";
  const why = cause.message.replace(/\.$/, "");
  return `Note from upkeep: the MCP server "${server}" ${what} since you last used it (${why}). State that it held in memory is gone.`;
}

/** The hint for a call that ran out of time while the server answered nothing at all. More time would not help it. */
export const FROZEN_HINT =
  "The server answers nothing, not even probes: it is frozen, or one call blocks it. " +
  "Try again: it is replaced as soon as nobody waits for a call that it holds.";

export interface Unresponsiveness {
  readonly reason: "stopped" | "abandoned" | "misses";
  readonly misses: number;
  /** The process showed work during its silence. */
  readonly worked: boolean;
  /** The process runs on beside its successor. */
  readonly finishes: boolean;
}

export function describeUnresponsive(facts: Unresponsiveness): Pick<Fault, "message" | "hint"> {
  const { reason, misses, worked, finishes } = facts;
  const fate = finishes ? ". Its process is left to finish what may be a write" : "";
  if (reason === "stopped")
    return {
      message: "The process was stopped by a signal, and was not resumed",
      hint: "Look for what sends it SIGSTOP, or for a part of it that reads from the terminal.",
    };
  if (reason === "abandoned")
    return {
      message: `The server answered nothing after a call that was given up, while another call waited${fate}`,
      hint: "That call froze the server or blocked it. Its stderr and the recent calls may show which one it was.",
    };
  const message = `The server did not answer ${misses === 1 ? "a probe" : `${misses} probes in a row`}${fate}`;
  return worked
    ? { message, hint: "The process was busy, but answered nothing. It may be in an endless loop." }
    : { message };
}

const TIMEOUT_HINTS: Record<Budget, string> = {
  startTimeout:
    "Check that this is an MCP server and that it waits for no input. If it is just slow, raise startTimeout.",
  callTimeout: "If the tool needs longer, raise callTimeout, for the server or under tools.overrides.",
  maxCallTime: "If the tool needs longer, raise maxCallTime.",
  waitTimeout: "The server was starting or busy. Try again, or raise waitTimeout or maxConcurrent.",
  probeTimeout: "If the server is just slow to answer, raise probeTimeout.",
  drainTimeout: "The server was being stopped. To give running calls longer, raise drainTimeout.",
};

/** The default advice for a fault that came without a hint of its own. */
export function hintFor(fault: Fault, server: string): string {
  switch (fault.kind) {
    case "exited":
      if (fault.signal === "SIGKILL")
        return "Something killed the process. If nobody did, check whether memory ran out.";
      return fault.stderr
        ? "Read the server's stderr: it usually names the problem."
        : "Run the server's command in a terminal to see why it ends.";
    case "spawn-failed":
      return "Check command and cwd. An absolute path to the program always works.";
    case "stream-closed":
      return "If this repeats, check the server's logs and any proxy on the way to it.";
    case "unreachable":
      return "Check that the server is running and that url is right.";
    case "tls":
      return "Check the server's certificate. To trust a private CA, set ca; if it wants yours, set cert and key.";
    case "unresponsive":
      return "The server froze. If it only pauses for long stretches between calls, raise probeTimeout or probeMisses.";
    case "unhealthy":
      return "Read the errors that its tools return, and check the server's credentials and the services that it uses.";
    case "memory":
      return "If the server needs this much, raise maxMemory. If it only grows, it has a leak.";
    case "http":
      return httpHint(fault.status);
    case "unauthorized":
      return "The server wants credentials. Check the Authorization entry in its headers.";
    case "session-expired":
      return "The server keeps losing its sessions. If it runs as several replicas, they need sticky routing.";
    case "timeout":
      return TIMEOUT_HINTS[fault.budget];
    case "protocol":
      return "Check that this is an MCP server and that it is up to date.";
    case "too-large":
      return "Ask for less data, or raise maxMessageSize.";
    case "overloaded":
      return "Send fewer calls at once, or raise the limit named.";
    case "config":
      return "Fix the server's entry in the config.";
    case "stopped":
      return `If it is still wanted, start it again. On the command line: upkeep start ${server}`;
    case "internal":
      return "This is a bug in upkeep. Please report it.";
  }
}

function httpHint(status: number): string {
  if (status === 429) return "The server limits the rate of requests. Wait for the time that it asks for.";
  if (status === 403) return "The credentials are not allowed to do this. Check their scopes.";
  if (status === 404 || status === 405) return "Check the path in url: MCP endpoints often end in /mcp or /sse.";
  return status >= 500
    ? "The server, or a proxy in front of it, is failing. Check its logs."
    : "Check url and headers.";
}
