// Stops containers. A container belongs to its engine, so signalling the `docker run` process is not sure to end it.
import { randomUUID } from "node:crypto";
import { accessSync, constants, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import type { Clock } from "../../../base/clock.ts";
import type { CommandLaunch } from "../../../config/settings.ts";
import { runHelper } from "../helper-command.ts";
import { type ContainerRun, readContainerRun } from "../launch/container-run.ts";
import { environmentOf } from "../launch/program.ts";
import { ON_WINDOWS } from "../launch/spawn.ts";
import { statOf, THIS_SYSTEM } from "../system.ts";
import { graceOf } from "./tree-killer.ts";
import { Watchdog } from "./watchdog.ts";

/**
 * The share of `closeTimeout` that the `docker run` process gets to exit. The rest is kept for stopping the container.
 */
const PROCESS_SHARE = 0.6;
/** The time that the engine needs to respond, on top of the time that it gives the container between TERM and KILL. */
const ENGINE_TIME_MS = 2_000;
const ID = /^[0-9a-f]{12,64}$/;

/**
 * A shell version of `Container.stop`, for when upkeep is killed or can't wait any longer. Its input is the container's
 * id, once upkeep has read that. Without an id it waits for the cidfile, which a `run` that is still exiting may yet
 * write.
 */
const SCRIPT = `file=$1 stale=$2 seconds=$3 disposable=$4 waited=0 id=
shift 4
while read -r line; do id=$line; done
if [ -z "$id" ]; then
  while [ ! -s "$file" ] && [ $waited -le "$seconds" ]; do command -p sleep 1; waited=$((waited + 1)); done
  [ -f "$file" ] && [ -O "$file" ] || exit
  read -r id < "$file"
  case $id in "$stale" | *[!0-9a-f]*) exit; esac
  [ \${#id} -ge 12 ] || exit
  command -p rm -f "$file"
fi
{ command -p sleep $((seconds + 10)); kill -KILL 0; } &
"$@" stop -t "$seconds" "$id"
[ "$disposable" = true ] && "$@" rm -f -v "$id"
kill -KILL 0`;

/**
 * Instances of one entry may name the same `--cidfile`. Only the first may use it, since the file holds that one's id.
 */
const filesInUse = new Set<string>();

/** The container of one `docker run` or `podman run`, known by the id that the engine writes to a file. */
export class Container {
  /** The launch to spawn, with `--cidfile` added if it had none. */
  readonly launch: CommandLaunch;
  /** The part of `closeTimeout` in which the spawned process must end. */
  readonly processTimeout: number;
  readonly #run: ContainerRun;
  readonly #file: string;
  readonly #closeTimeout: number;
  /** An id that was in the file before the run belongs to another container, which must not be stopped. */
  readonly #staleId: string | undefined;
  readonly #watchdog: Watchdog | undefined;

  /**
   * Returns undefined unless the launch runs a container whose id can be learned. The caller must `stop` the result.
   */
  static of(launch: CommandLaunch, closeTimeout: number): Container | undefined {
    const run = readContainerRun(launch.args);
    if (!run || run.cidfile === "") return undefined;
    // The file goes directly in the temporary folder: an engine with a private /tmp (a snap) would not find a
    // subfolder.
    const file = resolve(launch.cwd ?? "", run.cidfile ?? join(tmpdir(), `upkeep-${randomUUID()}.cid`));
    return filesInUse.has(file) || !isWritable(dirname(file))
      ? undefined
      : new Container(launch, run, file, closeTimeout);
  }

  private constructor(launch: CommandLaunch, run: ContainerRun, file: string, closeTimeout: number) {
    const added = run.cidfile === undefined ? ["--cidfile", file] : [];
    this.launch = { ...launch, args: launch.args.toSpliced(run.optionsAt, 0, ...added) };
    this.processTimeout = closeTimeout * PROCESS_SHARE;
    this.#run = run;
    this.#file = file;
    this.#closeTimeout = closeTimeout;
    this.#staleId = readId(file);
    filesInUse.add(file);
    const facts = [file, this.#staleId ?? "", inSeconds(graceOf(closeTimeout)), String(run.disposable)];
    const args = [...facts, launch.command, ...run.globalArgs];
    const env = environmentOf(launch, THIS_SYSTEM);
    this.#watchdog = ON_WINDOWS
      ? undefined
      : new Watchdog({ name: "upkeep-container-guardian", script: SCRIPT, args, env, cwd: launch.cwd ?? "." });
    this.#watchdog?.send("");
  }

  /**
   * Call this once the process is gone, with the time when closing began. Resolves to the id if the engine timed out.
   */
  async stop(clock: Clock, closingSince: number): Promise<string | undefined> {
    const written = readId(this.#file);
    const id = written === this.#staleId ? undefined : written;
    if (id) this.#watchdog?.send(id);
    // Docker refuses to run while the file is there, so one that the user named has to go too.
    if (id || this.#run.cidfile === undefined) remove(this.#file);
    filesInUse.delete(this.#file);
    if (id && !(await this.#end(id, clock, closingSince + this.#closeTimeout))) {
      this.#watchdog?.trigger();
      return id;
    }
    this.#watchdog?.stop();
    return undefined;
  }

  /**
   * Returns false on a timeout. The engine's errors are ignored, since they are usual for a container that has exited.
   */
  async #end(id: string, clock: Clock, deadline: number): Promise<boolean> {
    const { command, cwd } = this.launch;
    const env = environmentOf(this.launch, THIS_SYSTEM);
    const runEngine = async (...words: string[]) => {
      const args = [...this.#run.globalArgs, ...words, id];
      return (await runHelper({ command, args, env, cwd, limitMs: deadline - clock.now() }, clock)) === "over";
    };
    const grace = Math.min(graceOf(this.#closeTimeout), deadline - clock.now() - ENGINE_TIME_MS);
    if (!(await runEngine("stop", "-t", inSeconds(grace)))) return false;
    // `--rm` does not remove a container that was created and never started.
    return !this.#run.disposable || runEngine("rm", "-f", "-v");
  }
}

const inSeconds = (ms: number) => String(Math.max(Math.floor(ms / 1_000), 0));

/** In a shared /tmp, a file that another user made could name any container. */
function readId(file: string): string | undefined {
  const stats = statOf(file);
  if (!stats?.isFile() || stats.uid !== (process.geteuid?.() ?? stats.uid)) return undefined;
  try {
    return ID.exec(readFileSync(file, "latin1").trim())?.[0];
  } catch {
    return undefined;
  }
}

function isWritable(folder: string): boolean {
  try {
    accessSync(folder, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

function remove(file: string): void {
  try {
    rmSync(file, { force: true });
  } catch {
    // If the leftover file keeps the next run from starting, the engine's error becomes that run's cause.
  }
}
