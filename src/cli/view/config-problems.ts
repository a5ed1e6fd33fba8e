import { oneLine } from "../../base/text.ts";
import type { Listing } from "../remote/find.ts";
import { paint } from "./print.ts";

const MAX_LENGTH = 2_000;

/** One paragraph for each file that is not applied, and for each entry that is invalid. None is cut to the terminal. */
export function configProblemsText({ upkeep, servers, configProblem }: Listing): string[] {
  const file = configProblem && paragraph(`The saved config is not applied (${upkeep.label})`, configProblem);
  const entries = servers.flatMap(({ status: { name, state, cause } }) =>
    state === "parked" && cause?.kind === "config" ? paragraph(`${name} can't start (${upkeep.label})`, cause) : [],
  );
  return file ? [file, ...entries] : entries;
}

function paragraph(title: string, { message, hint }: { message: string; hint: string }): string {
  return [paint("red", `${oneLine(title)}:`), oneLine(message, MAX_LENGTH), oneLine(hint, MAX_LENGTH)].join("\n  ");
}
