import { oneLine } from "../base/text.ts";
import { byEditDistance, normalizeName } from "../config/edit-distance.ts";
import { CommandError, EXIT } from "./exit.ts";

const MAX_SUGGESTIONS = 3;

/** The names that may have been meant, the likeliest first. They are only offered: a guess must never run a tool. */
export function nearNames(written: string, known: readonly string[]): string[] {
  const wanted = normalizeName(written);
  const allowed = Math.max(Math.floor(wanted.length / 3), 1);
  return byEditDistance(written, known)
    .filter(({ name, distance }) => distance <= allowed || (wanted.length > 2 && normalizeName(name).includes(wanted)))
    .slice(0, MAX_SUGGESTIONS)
    .map(({ name }) => name);
}

export function didYouMean(written: string, known: readonly string[]): string | undefined {
  const near = nearNames(written, known).map((name) => `"${oneLine(name)}"`);
  return near.length > 0 ? `Did you mean ${near.join(" or ")}?` : undefined;
}

export function noSuchServer(name: string, known: readonly string[]): CommandError {
  const listed = known.length > 0 ? `There are: ${oneLine([...new Set(known)].join(", "))}` : undefined;
  const hint = didYouMean(name, known) ?? listed ?? "No servers are configured. `upkeep import` finds your clients'.";
  return new CommandError(EXIT.noServer, `No server is named "${oneLine(name)}"`, hint);
}
