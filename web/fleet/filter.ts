import type { ServerRow } from "../data/machine-view.ts";
import { isDown, labelOfServer, needsAttention } from "../data/states.ts";
import { clientsOf, processText, projectsOf } from "../parts/origin.tsx";

/** The summary's own words. They mean a state and nothing else, so that "down" does not find a project in Downloads. */
const STATE_WORDS = new Map<string, (server: ServerRow) => boolean>([
  ["down", isDown],
  ["attention", needsAttention],
  ["stale", ({ status }) => Boolean(status.stale)],
]);

/** Whether each word of the filter is in the server's name, state, clients, projects or process. */
export function matches(server: ServerRow, filter: string): boolean {
  const { status, process } = server;
  const isKnown = process.state !== "silent";
  const states = [...STATE_WORDS].flatMap(([word, holds]) => (holds(server) ? word : []));
  const own = [status.name, ...(isKnown ? [status.state, labelOfServer(server), ...states] : ["unknown"])];
  const all = [...own, ...clientsOf(server), ...projectsOf(server), processText(server)];
  const has = (word: string) => (STATE_WORDS.has(word) ? own : all).some((text) => text.toLowerCase().includes(word));
  return filter.toLowerCase().split(/\s+/).every(has);
}
