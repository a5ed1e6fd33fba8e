// Decides what to show of a status or a cause. The terminal and the dashboard share these rules, so that they agree.
import type { Cause, Incident } from "../history/shapes.ts";
import { stderrExcerpt } from "../lifecycle/error-lines.ts";
import { isDownState } from "../lifecycle/state.ts";
import type { ServerStatus } from "../supervisor/status.ts";

const COMPARED_LINES = 20;

/** A server or instance that is starting after a failure counts as down. Otherwise a crash loop would flicker. */
export function isRetrying({ state, failures }: Pick<ServerStatus, "state" | "failures">): boolean {
  return state === "starting" && failures > 0;
}

/** Counts the instances that are down. A server's own state is that of its best instance, so it hides them. */
export function instancesDown({ instances }: ServerStatus): number {
  return instances.filter((instance) => isDownState(instance.state) || isRetrying(instance)).length;
}

/** An incident's last cause, unless it repeats the first. Stderr is compared too, since two exits may share a code. */
export function laterCause({ cause, lastCause }: Incident): Cause | undefined {
  const text = (each: Cause) => `${each.message}\n${stderrExcerpt(each, COMPARED_LINES)}`;
  return lastCause && text(lastCause) !== text(cause) ? lastCause : undefined;
}
