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
  const hint = didYouMean(name, known) ?? listed ?? "`upkeep` by itself lists the servers that it finds here.";
  return new CommandError(EXIT.noServer, `No server is named "${oneLine(name)}"`, hint);
}

export const NEEDS_ITS_CLIENT = "It runs only while that client is open.";

/** If a client has the server behind `wrap`, says so with `hint`. Otherwise it is `noSuchServer`. */
export async function missingServer(name: string, known: readonly string[], hint: string): Promise<CommandError> {
  const { wrapped } = await (await import("./clients/wrapped.ts")).findClientEntries();
  const { file } = wrapped.find(({ source }) => source.name === name) ?? {};
  if (!file) return noSuchServer(name, known);
  return new CommandError(EXIT.noServer, oneLine(`"${name}" is ${file.dialect.label}'s entry, in ${file.path}`), hint);
}
