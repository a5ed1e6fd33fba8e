// No handler runs in a process that is killed outright, so another process has to end the servers then.
import { Watchdog } from "./watchdog.ts";

const TICK_MS = 100;

/**
 * Each line of input lists every group, as ID:TICKS. The input ends when upkeep does, however that happens. Then each
 * group gets TERM, and KILL if it outlasts its ticks. One that has gone is dropped at once, since its id may be reused.
 */
const SCRIPT = `groups= tick=0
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
  readonly #watchdog = new Watchdog({
    name: "upkeep-guardian",
    script: SCRIPT,
    args: [],
    env: { PATH: ["/usr/bin", "/bin", process.env.PATH].filter(Boolean).join(":") },
    cwd: "/",
  });

  watch(group: number, graceMs: number): void {
    this.#groups.set(group, Math.ceil(graceMs / TICK_MS));
    this.#update();
  }

  release(group: number): void {
    if (this.#groups.delete(group)) this.#update();
  }

  #update(): void {
    if (this.#groups.size === 0) this.#watchdog.stop();
    else this.#watchdog.send([...this.#groups].map(([group, ticks]) => `${group}:${ticks}`).join(" "));
  }
}

export const guardian = new Guardian();
