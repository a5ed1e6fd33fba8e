// Decides what to show of a status or a cause. The terminal and the dashboard share these rules, so that they agree.
import type { Cause, Incident } from "../history/shapes.ts";
import { stderrExcerpt } from "../lifecycle/error-lines.ts";
import { isDownState } from "../lifecycle/state.ts";
import type { ServerStatus } from "../supervisor/status.ts";

const COMPARED_LINES = 20;
/** A start that has taken this long may have hung, which `startTimeout` would show only much later. */
export const SLOW_START_MS = 10_000;

/** A server or instance that is starting after a failure counts as down. Otherwise a crash loop would flicker. */
export function isRetrying({ state, failures }: Pick<ServerStatus, "state" | "failures">): boolean {
  return state === "starting" && failures > 0;
}

/** Counts the instances that are down. A server's own state is that of its best instance, so it hides them. */
export function instancesDown({ instances }: ServerStatus): number {
  return instances.filter((instance) => isDownState(instance.state) || isRetrying(instance)).length;
}

/** Since when any of a server's instances has been silent. */
export function silentSince(status: ServerStatus): string | undefined {
  return [status, ...status.instances].flatMap((each) => each.silentSince ?? []).sort()[0];
}

/** `now` is the date on upkeep's clock. A retry is left out, since it shows as down already. */
export function isSlowToStart(status: ServerStatus, now: number): boolean {
  return status.state === "starting" && !isRetrying(status) && now - Date.parse(status.since) >= SLOW_START_MS;
}

/** What is wrong with a server whose state says nothing of it. Silence comes first, since it is the more urgent. */
export function troubleOf(
  status: ServerStatus,
): { readonly name: "silent" | "failing"; readonly since: string } | undefined {
  const { state, failing } = status;
  const silent = silentSince(status);
  if (state === "ready" && silent) return { name: "silent", since: silent };
  return failing && !isDownState(state) && !isRetrying(status) ? { name: "failing", since: failing.since } : undefined;
}

/** While a server runs and fails its calls, why it does matters more than a later fault that is over. */
export function shownCause(status: ServerStatus): Cause | undefined {
  return status.failing && troubleOf(status) && instancesDown(status) === 0 ? status.failing.cause : status.cause;
}

/** An incident's last cause, unless it repeats the first. Stderr is compared too, since two exits may share a code. */
export function laterCause({ cause, lastCause }: Incident): Cause | undefined {
  const text = (each: Cause) => `${each.message}\n${stderrExcerpt(each, COMPARED_LINES)}`;
  return lastCause && text(lastCause) !== text(cause) ? lastCause : undefined;
}

/** Whether the status that follows a command is the one that was asked for. */
export function hasObeyed(command: "start" | "stop" | "restart", status: ServerStatus): boolean {
  const wanted = command === "stop" ? ["stopped"] : ["ready", "idle"];
  return (
    wanted.includes(status.state) && instancesDown(status) === 0 && !(command === "restart" && status.restartFailed)
  );
}

/** Names the release that is held back. */
export function heldBackText({ package: installed }: ServerStatus): string | undefined {
  const version = installed?.heldBack?.version;
  return version && (version === installed.version ? `${version} with newer dependencies` : version);
}
