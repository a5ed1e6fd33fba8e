import { type ChildProcess, spawn } from "node:child_process";
import type { Socket } from "node:net";
import type { Variables } from "../launch/program.ts";
import { codeOf } from "../launch/spawn.ts";

/** A shell that keeps dying is replaced at most this often. */
const RESPAWN_INTERVAL_MS = 1_000;

export interface WatchdogScript {
  /** Shown by `ps`. */
  readonly name: string;
  /** The script reads stdin, which ends when upkeep exits for any reason, and then cleans up. */
  readonly script: string;
  readonly args: readonly string[];
  readonly env: Variables;
  readonly cwd: string;
}

/** A shell that outlives upkeep, and is replaced if it dies first. It never keeps the host alive. POSIX only. */
export class Watchdog {
  readonly #spec: WatchdogScript;
  /** The latest line of each kind, for a shell that replaces another. */
  readonly #lines = new Map<string, string>();
  #shell: ChildProcess | undefined;
  /** Runs after each respawn. It is Node's own timer, because it must not keep the host alive. */
  #pause: NodeJS.Timeout | undefined;

  constructor(spec: WatchdogScript) {
    this.#spec = spec;
  }

  get pid(): number | undefined {
    return this.#shell?.pid;
  }

  /** Starts the shell if need be, and sends it a line that replaces all earlier ones of its kind. */
  send(line: string, kind = ""): void {
    this.#lines.set(kind, line);
    // A shell that has stopped reading would act on a stale line, so it is replaced.
    if (this.#shell?.stdin?.writableLength) this.#kill();
    if (this.#shell) this.#shell.stdin?.write(`${line}\n`);
    else this.#startInformed();
  }

  stop(): void {
    this.#lines.clear();
    this.#kill();
    clearTimeout(this.#pause);
    this.#pause = undefined;
  }

  /** Makes the shell clean up now, as it would if upkeep had died. */
  trigger(): void {
    this.#shell?.stdin?.end();
    this.#shell = undefined;
    this.stop();
  }

  #startInformed(): void {
    this.#shell = this.#start();
    for (const line of this.#lines.values()) this.#shell?.stdin?.write(`${line}\n`);
  }

  #start(): ChildProcess | undefined {
    const { name, script, args, env, cwd } = this.#spec;
    try {
      // In a session of its own, it survives a signal to upkeep's whole group.
      const shell = spawn("/bin/sh", ["-c", `trap '' HUP INT TERM\n${script}`, name, ...args], {
        cwd,
        env,
        detached: true,
        stdio: ["pipe", "ignore", "ignore"],
      });
      shell.on("exit", () => this.#lost(shell));
      shell.on("error", (error) => {
        // Where there is no shell, trying again is futile.
        if (codeOf(error) !== "ENOENT") this.#lost(shell);
      });
      shell.unref();
      // A failed write means that the shell has died, which `exit` reports.
      (shell.stdin as Socket | null)?.on("error", () => {}).unref();
      return shell;
    } catch {
      this.#pauseRespawns();
      return undefined;
    }
  }

  /** KILL comes first, or the shell would take the end of its input for upkeep's death. */
  #kill(): void {
    const shell = this.#shell;
    this.#shell = undefined;
    if (shell?.pid !== undefined) shell.kill("SIGKILL");
    shell?.stdin?.destroy();
  }

  #lost(shell: ChildProcess): void {
    if (shell !== this.#shell) return;
    this.#shell = undefined;
    if (!this.#pause) this.#respawn();
  }

  #respawn(): void {
    this.#pauseRespawns();
    this.#startInformed();
  }

  #pauseRespawns(): void {
    this.#pause ??= setTimeout(() => {
      this.#pause = undefined;
      if (!this.#shell) this.#respawn();
    }, RESPAWN_INTERVAL_MS).unref();
  }
}
