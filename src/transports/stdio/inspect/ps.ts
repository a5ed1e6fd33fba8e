// Reads processes with ps(1), on macOS and the BSDs.
import type { Clock } from "../../../base/clock.ts";
import { runHelper } from "../helper-command.ts";
import type { ProcessInfo, ProcessTable } from "./process-table.ts";

const ARGS = ["-A", "-o", "pid=", "-o", "ppid=", "-o", "state=", "-o", "time="];
const REFRESH_MS = 1_000;
/** An older listing is from an earlier silence, or `ps` has stopped working. */
const MAX_AGE_MS = 5_000;
const MAX_OUTPUT = 4 * 2 ** 20;

/** Each line is "PID PARENT STATE MINUTES:SECONDS". The state's first letter is the main one, and X marks a debugger. */
export function parsePs(output: string): ProcessInfo[] {
  return [...output.matchAll(/^ *(\d+) +(\d+) +(\S+) +(\d+):([\d.]+) *$/gm)].map(
    ([, pid, parent, state = "", minutes, seconds]) => ({
      pid: Number(pid),
      parent: Number(parent),
      state: stateOf(state),
      cpuMs: Math.round((Number(minutes) * 60 + Number(seconds)) * 1_000),
    }),
  );
}

/** A wait for a disk is D, or U on macOS. */
export function stateOf(letters: string): ProcessInfo["state"] {
  if (letters.startsWith("T")) return letters.includes("X") ? "debugged" : "stopped";
  if (letters.startsWith("Z")) return "zombie";
  return /^[RUD]/.test(letters) ? "runnable" : "sleeping";
}

export async function runPs(args: readonly string[], clock: Clock, signal?: AbortSignal): Promise<string> {
  let output = "";
  const read = (text: string) => {
    output += text;
    return output.length > MAX_OUTPUT;
  };
  const ps = { command: "/bin/ps", args, env: { LC_ALL: "C" }, cwd: undefined, limitMs: MAX_AGE_MS };
  await runHelper({ ...ps, signal, read }, clock);
  return output;
}

/** Answers from the last listing, and has a new one made in the background when that has aged. */
export class PsProcesses implements ProcessTable {
  readonly isCheap = false;
  readonly #clock: Clock;
  readonly #signal: AbortSignal;
  #listing: { readonly at: number; readonly processes: readonly ProcessInfo[] } = { at: -Infinity, processes: [] };
  #refreshing = false;

  constructor(clock: Clock, signal: AbortSignal) {
    this.#clock = clock;
    this.#signal = signal;
  }

  get(pid: number): ProcessInfo | undefined {
    return this.#current().find((each) => each.pid === pid);
  }

  childrenOf(pid: number): number[] {
    return this.#current().flatMap((each) => (each.parent === pid ? each.pid : []));
  }

  #current(): readonly ProcessInfo[] {
    const ageMs = this.#clock.now() - this.#listing.at;
    if (ageMs >= REFRESH_MS && !this.#refreshing && !this.#signal.aborted) void this.#refresh();
    return ageMs < MAX_AGE_MS ? this.#listing.processes : [];
  }

  async #refresh(): Promise<void> {
    this.#refreshing = true;
    const output = await runPs(ARGS, this.#clock, this.#signal);
    this.#refreshing = false;
    this.#listing = { at: this.#clock.now(), processes: parsePs(output) };
  }
}
