import { userInfo } from "node:os";
import { basename, isAbsolute } from "node:path";
import type { Clock } from "../../../base/clock.ts";
import { runHelper } from "../helper-command.ts";
import type { Variables } from "./program.ts";

export interface ShellResult {
  readonly shell: string;
  /** The folders on the shell's PATH. Undefined if the shell did not print it. */
  readonly folders: readonly string[] | undefined;
  readonly timedOut: boolean;
}

/** One command serves every shell: fish and csh have a syntax of their own, but can run `sh`. */
const PRINT_PATH = `/bin/sh -c 'printf "\\n%s\\n" "upkeep-path=$PATH"'`;
const PATH_LINE = /\nupkeep-path=(.*)\n/;
/** Only the end of the output is kept, since a profile may print anything. */
const MAX_OUTPUT_LENGTH = 64 * 1024;
/** nvm is set up only for interactive shells. Where that hangs or starts tmux, the login profile alone may do. */
const TRIES = [
  { flags: ["-i", "-l"], limitMs: 4_000 },
  { flags: ["-l"], limitMs: 2_000 },
];
/** These shells accept `-l` only as their sole argument. */
const C_SHELLS = new Set(["csh", "tcsh"]);
/** A shell that hung is not run again for this long. Otherwise each missing program would hold a start slot in turn. */
const HUNG_PAUSE_MS = 60_000;

interface ShellRun {
  readonly result: Promise<ShellResult>;
  readonly abort: AbortController;
  waiters: number;
}

/** Finds the PATH that the user has in a terminal. Concurrent callers share one run of the shell. */
class LoginShell {
  readonly #shell: string;
  #last: { readonly result: ShellResult; readonly at: number } | undefined;
  #pending: ShellRun | undefined;

  constructor(shell: string) {
    this.#shell = shell;
  }

  /** A cached PATH that lacks the program is not trusted: an installer may have added to the profile since. */
  async ask({ env, clock, suffices, signal }: ShellQuery): Promise<ShellResult> {
    if (this.#last) {
      const { result, at } = this.#last;
      if (suffices(result.folders ?? []) || (result.timedOut && clock.now() - at < HUNG_PAUSE_MS)) return result;
    }
    const pending = this.#pending ?? this.#start(env, clock);
    pending.waiters++;
    let leave = () => {};
    const left = new Promise<undefined>((resolve) => {
      leave = () => resolve(undefined);
    });
    signal.addEventListener("abort", leave);
    const result = await Promise.race([pending.result, left]);
    signal.removeEventListener("abort", leave);
    if (--pending.waiters === 0) {
      this.#pending = undefined;
      pending.abort.abort();
      await pending.result;
    }
    if (result) this.#last = { result, at: clock.now() };
    return result ?? { shell: this.#shell, folders: undefined, timedOut: false };
  }

  #start(env: Variables, clock: Clock): ShellRun {
    const abort = new AbortController();
    this.#pending = { result: run(this.#shell, env, clock, abort.signal), abort, waiters: 0 };
    return this.#pending;
  }
}

async function run(shell: string, env: Variables, clock: Clock, signal: AbortSignal): Promise<ShellResult> {
  let timedOut = false;
  for (const { flags, limitMs } of TRIES) {
    let output = "";
    let path: string | undefined;
    const read = (text: string) => {
      output = output.slice(-MAX_OUTPUT_LENGTH) + text;
      path ??= PATH_LINE.exec(output)?.[1];
      return path !== undefined;
    };
    const args = [...flags.filter((flag) => flag !== "-l" || !C_SHELLS.has(basename(shell))), "-c", PRINT_PATH];
    const outcome = await runHelper({ command: shell, args, env, cwd: "/", limitMs, signal, read }, clock);
    timedOut ||= outcome === "timed-out";
    if (path !== undefined) return { shell, folders: path.split(":").filter(isAbsolute), timedOut };
    if (signal.aborted) break;
  }
  return { shell, folders: undefined, timedOut };
}

export interface ShellQuery {
  /** What upkeep passes on to every server, without any entry's own variables. */
  readonly env: Variables;
  readonly clock: Clock;
  readonly suffices: (folders: readonly string[]) => boolean;
  /** Aborts this caller's wait. The shell is killed once no caller is waiting. */
  readonly signal: AbortSignal;
}

/** Only the latest shell is cached, because a process rarely uses more than one environment. */
let current: { readonly key: string; readonly shell: LoginShell } | undefined;

export function askLoginShell(query: ShellQuery): Promise<ShellResult> {
  const { SHELL, HOME, PATH } = query.env;
  const key = JSON.stringify([SHELL, HOME, PATH]);
  if (current?.key !== key) current = { key, shell: new LoginShell(SHELL || accountShell()) };
  return current.shell.ask(query);
}

function accountShell(): string {
  try {
    return userInfo().shell || "/bin/sh";
  } catch {
    // In a container, the user may have no account.
    return "/bin/sh";
  }
}
