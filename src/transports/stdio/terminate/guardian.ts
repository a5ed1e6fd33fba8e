// No handler runs in a process that is killed outright, so another process has to end the servers then.
import { Watchdog } from "./watchdog.ts";

const TICK_MS = 100;

/** With these, `ps` writes a start time in the same way for upkeep and for the guardian. */
export const PS_VARIABLES = { LC_ALL: "C", TZ: "UTC0" };

/** Each sets `parent`, `group`, `state` and `start` for the process $1. */
const LOOK = {
  proc: `read -r stat < "/proc/$1/stat" || return
  set -- \${stat##*) }
  state=$1 parent=$2 group=$3 start=\${20}`,
  ps: `set -- $(ps -o ppid= -o pgid= -o state= -o lstart= -p "$1")
  parent=$1 group=$2 state=$3 start=$4_$5_$6_$7_$8`,
};

/**
 * A line of input lists either every group, as ID:TICKS, or every descendant, as PID/START/SURE/TICKS. The input ends
 * when upkeep does, however that happens. Then each gets TERM, and KILL if it outlasts its ticks. A group that has gone
 * is dropped at once, since its id may be reused, and a descendant's start time is checked before each signal.
 *
 * A descendant that is not SURE has been let go unless its parent is still one of the list. One whose group is
 * signalled is not signalled again, since many programs take a second TERM as an order to skip their clean-up.
 */
const scriptWith = (look: string) => `set -f
groups= listed= others= own=' ' tick=0
look() {
  ${look}
}
runs() {
  pid=\${1%%/*} facts=\${1#*/}
  look "$pid" && [ "$start" = "\${facts%%/*}" ] && [ "\${state#Z}" = "$state" ]
}
signal() {
  if [ "$pid" = "$group" ]; then kill "-$1" "-$pid"; else kill "-$1" "$pid"; fi
}
while read -r kind line; do
  if [ "$kind" = groups ]; then groups=$line; else listed=$line; fi
done
for each in $listed; do
  runs "$each" || continue
  case $each in */false/*) case $own in *" $parent "*) ;; *) continue; esac; esac
  own="$own$pid " others="$others $each"
done
for each in $groups; do kill -TERM "-\${each%:*}" && kill -CONT "-\${each%:*}"; done
reached=" $groups"
for each in $others; do
  runs "$each" || continue
  case $reached in *" $group:"*) continue; esac
  signal TERM && signal CONT
  reached="$reached $pid:"
done
while [ -n "$groups$others" ]; do
  sleep ${TICK_MS / 1_000}
  tick=$((tick + 1)) left=
  for each in $groups; do
    if [ $tick -ge "\${each#*:}" ]; then kill -KILL "-\${each%:*}"
    elif kill -0 "-\${each%:*}"; then left="$left $each"
    fi
  done
  groups=$left left=
  for each in $others; do
    runs "$each" || continue
    if [ $tick -ge "\${each##*/}" ]; then signal KILL; else left="$left $each"; fi
  done
  others=$left
done`;

export interface WatchedDescendant {
  readonly pid: number;
  readonly start: string;
  /** Whether it is ended even if its parent has gone. Otherwise that parent must come before it in the list. */
  readonly isSure: boolean;
}

const ticksIn = (ms: number) => Math.ceil(ms / TICK_MS);

/** A shell that runs for as long as there are processes to end if upkeep dies. POSIX only. */
export class Guardian {
  /** Ticks between TERM and KILL, by group. */
  readonly #groups = new Map<number, number>();
  /** Each server's part of the list, by the server's pid. */
  readonly #descendants = new Map<number, string>();
  readonly #watchdog: Watchdog;

  constructor(source: keyof typeof LOOK) {
    this.#watchdog = new Watchdog({
      name: "upkeep-guardian",
      script: scriptWith(LOOK[source]),
      args: [],
      env: { ...PS_VARIABLES, PATH: ["/usr/bin", "/bin", process.env.PATH].filter(Boolean).join(":") },
      cwd: "/",
    });
  }

  /** Also the id of its group, which is empty once it has done its work. */
  get pid(): number | undefined {
    return this.#watchdog.pid;
  }

  watch(group: number, graceMs: number): void {
    this.#groups.set(group, ticksIn(graceMs));
    this.#sendGroups();
  }

  release(group: number): void {
    if (this.#groups.delete(group)) this.#sendGroups();
  }

  /** Replaces the list of one server's descendants. */
  watchDescendants(server: number, descendants: readonly WatchedDescendant[], graceMs: number): void {
    const list = descendants.map(({ pid, start, isSure }) => `${pid}/${start}/${isSure}/${ticksIn(graceMs)}`).join(" ");
    if (list === (this.#descendants.get(server) ?? "")) return;
    if (list) this.#descendants.set(server, list);
    else this.#descendants.delete(server);
    this.#send("descendants", [...this.#descendants.values()]);
  }

  #sendGroups(): void {
    const words = [...this.#groups].map(([group, ticks]) => `${group}:${ticks}`);
    this.#send("groups", words);
  }

  #send(kind: "groups" | "descendants", words: readonly string[]): void {
    if (this.#groups.size + this.#descendants.size === 0) this.#watchdog.stop();
    else this.#watchdog.send([kind, ...words].join(" "), kind);
  }
}

export const guardian = new Guardian(process.platform === "linux" ? "proc" : "ps");
