// No handler runs in a process that is killed outright, so another process has to end the servers then.
import { type ChildProcess, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { codeOf } from "./spawn.ts";

const TICK_MS = 100;
/** A guardian that keeps dying is replaced at most this often. */
const RESPAWN_INTERVAL_MS = 1_000;

/**
 * Each line of input lists every group, as ID:TICKS. The input ends when upkeep does, however that happens. Then each
 * group gets TERM, and KILL if it outlasts its ticks. One that has gone is dropped at once, since its id may be reused.
 */
const SCRIPT = `trap '' HUP INT TERM
groups= tick=0
while read -r line; do groups=$line; done
for group in $groups; do kill -TERM "-\${group%:*}" && kill -CONT "-\${group%:*}"; done
while [ -n "$groups" ]; do
  sleep ${TICK_MS / 1_000}
  tick=$((tick + 1)) left=
  for group in $groups; do
    if [ $tick -ge "\${group#*:}" ]; then kill -KILL "-\${group%:*}"
    elif kill -0 "-\${group%:*}"; then left="$left $group"
    fi
  done
  groups=$left
done`;

/** A shell that runs for as long as there are process groups to end if upkeep dies. POSIX only. */
class Guardian {
  /** Ticks between TERM and KILL, by group. */
  readonly #groups = new Map<number, number>();
  #shell: ChildProcess | undefined;
  /** Runs after each respawn. It is Node's own timer, because it must not keep the host alive. */
  #pause: NodeJS.Timeout | undefined;

  watch(group: number, graceMs: number): void {
    this.#groups.set(group, Math.ceil(graceMs / TICK_MS));
    this.#update();
  }

  release(group: number): void {
    if (this.#groups.delete(group)) this.#update();
  }

  #update(): void {
    if (this.#groups.size === 0) {
      this.#dismiss();
      clearTimeout(this.#pause);
      this.#pause = undefined;
      return;
    }
    // A shell that has stopped reading holds a stale list.
    if (this.#shell?.stdin?.writableLength) this.#dismiss();
    this.#shell ??= this.#start();
    this.#shell?.stdin?.write(`${[...this.#groups].map(([group, ticks]) => `${group}:${ticks}`).join(" ")}\n`);
  }

  #start(): ChildProcess | undefined {
    try {
      // In a session of its own, it survives a signal to upkeep's whole group.
      const shell = spawn("/bin/sh", ["-c", SCRIPT, "upkeep-guardian"], {
        cwd: "/",
        env: { PATH: ["/usr/bin", "/bin", process.env.PATH].filter(Boolean).join(":") },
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
  #dismiss(): void {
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
    this.#update();
  }

  #pauseRespawns(): void {
    this.#pause ??= setTimeout(() => {
      this.#pause = undefined;
      if (!this.#shell) this.#respawn();
    }, RESPAWN_INTERVAL_MS).unref();
  }
}

export const guardian = new Guardian();
