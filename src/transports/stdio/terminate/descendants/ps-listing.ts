// Lists every process with ps(1), on macOS and the BSDs.
import { systemClock } from "../../../../base/clock.ts";
import { runHelper } from "../../helper-command.ts";
import { PS_VARIABLES } from "../guardian.ts";
import type { Sighting } from "./ownership.ts";

/** Each keyword has an `-o` of its own, since some systems take all that follows "=" for the heading. */
const ARGS = ["-A", ...["pid", "ppid", "pgid", "state", "lstart"].flatMap((keyword) => ["-o", `${keyword}=`])];
const LIMIT_MS = 1_000;
const MAX_OUTPUT = 4 * 2 ** 20;

/** Each line is "PID PARENT GROUP STATE Mon Jan  2 15:04:05 2006". The start becomes one word, for the guardian. */
export function parseListing(output: string): Sighting[] {
  return [...output.matchAll(/^ *(\d+) +(\d+) +(\d+) +(\S+) +(\w+ \w+ +\d+ [\d:]+ \d{4}) *$/gm)].map(
    ([, pid, parent, group, state = "", start = ""]) => ({
      pid: Number(pid),
      start: start.replace(/ +/g, "_"),
      parent: Number(parent),
      group: Number(group),
      isZombie: state.startsWith("Z"),
    }),
  );
}

/** Resolves to an empty list if `ps` fails, since a part of the list would make the rest seem to have ended. */
export async function listWithPs(): Promise<Sighting[]> {
  let output = "";
  let hasSucceeded = false;
  const read = (text: string) => {
    output += text;
    return output.length > MAX_OUTPUT;
  };
  const ended = (failure: string | undefined) => {
    hasSucceeded = failure === undefined;
  };
  const ps = { command: "/bin/ps", args: ARGS, env: PS_VARIABLES, cwd: "/", limitMs: LIMIT_MS, read, ended };
  const outcome = await runHelper(ps, systemClock);
  return outcome === "over" && hasSucceeded && output.length <= MAX_OUTPUT ? parseListing(output) : [];
}
