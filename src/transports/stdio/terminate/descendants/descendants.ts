import type { Clock } from "../../../../base/clock.ts";
import type { CommandLaunch } from "../../../../config/settings.ts";
import { codeOf } from "../../launch/spawn.ts";
import { type Guardian, guardian } from "../guardian.ts";
import { type DetachedProcesses, pollUntil } from "../tree-killer.ts";
import { type Follower, type ProcessMonitor, processMonitor } from "./monitor.ts";
import {
  follow,
  type Members,
  onlyServer,
  type Reading,
  type ServerFacts,
  targetsOf,
  withoutOrphans,
} from "./ownership.ts";
import { MARKER } from "./proc-reader.ts";

/** However many messages pass, a server's descendants are checked no more often than this. */
const RECHECK_MS = 1;

/** Adds the variable by which a child is known that the server starts just before it dies. Only Linux reads it. */
export function withMarker(launch: CommandLaunch): CommandLaunch {
  if (process.platform !== "linux") return launch;
  return { ...launch, env: { ...launch.env, [MARKER]: `${process.pid}-${process.hrtime.bigint()}` } };
}

/** Follows one server's descendants while it runs, and ends those that have left its process group. POSIX only. */
export class Descendants implements Follower, DetachedProcesses {
  readonly pid: number;
  readonly marker: string | undefined;
  readonly #graceMs: number;
  readonly #monitor: ProcessMonitor;
  readonly #guardian: Guardian;
  /** Undefined until the server's own process has been seen. */
  #members: Members | undefined;
  #stage: ServerFacts["stage"] = "running";
  #hasSpoken = false;
  #hasExited = false;
  /** Set once a request has followed the loss of a parent. An answer then proves that the server has outlived it. */
  #isProofAsked = false;
  #hasOrphans = false;
  /** Whether it has any process besides the server and its launchers. */
  #hasDescendants = false;
  #readings = 0;
  #readAt = -Infinity;

  /** `launch` is what the process was started with. The caller must `end` the result. */
  constructor(pid: number, launch: CommandLaunch, graceMs: number, using = { monitor: processMonitor, guardian }) {
    this.pid = pid;
    this.marker = launch.env[MARKER];
    this.#graceMs = graceMs;
    this.#monitor = using.monitor;
    this.#guardian = using.guardian;
    this.#monitor.add(this);
    if (this.#monitor.isImmediate) void this.#monitor.read(this);
  }

  get pids(): number[] {
    return [...(this.#members?.keys() ?? [])];
  }

  get hasDetached(): boolean {
    return this.#targets().length > 0;
  }

  /** Call it before a request is written. */
  asked(): void {
    if (this.#stage === "ending") return;
    this.#recheck();
    this.#isProofAsked = this.#hasOrphans;
    this.#monitor.asked(this);
  }

  /** Call it before a message from the server is passed on. */
  heard(): void {
    if (this.#stage === "ending") return;
    if (this.#isProofAsked) this.#letOrphansGo();
    if (!this.#hasSpoken) {
      this.#hasSpoken = true;
      this.#stage = "answered";
      if (this.#monitor.isImmediate) void this.#monitor.read(this);
    } else this.#recheck();
    this.#monitor.heard(this);
  }

  /** Call it as soon as the server's process has exited, while its children are still as it left them. */
  exited(): void {
    this.#hasExited = true;
    if (this.#monitor.isImmediate && this.#stage !== "ending") void this.#monitor.read(this);
  }

  /**
   * Fixes which processes are the server's own. Call it before the server is told to stop, and wait if it returns a
   * promise. `isHealthy` says that the server is stopped for no fault of its own.
   */
  settle(isHealthy: boolean): Promise<void> | undefined {
    const settled = () => {
      if (isHealthy && !this.#hasExited) this.#letOrphansGo();
      this.#stage = "ending";
      if (this.#hasOrphans) this.#keep(this.#members);
    };
    // A listing can't trace anything new to a server that has exited.
    const reading = this.#hasExited && !this.hasDetached ? undefined : this.#monitor.read(this);
    if (reading) return reading.then(settled);
    settled();
    return undefined;
  }

  async end(clock: Clock, graceMs: number, reapMs: number): Promise<void> {
    const signalled = new Set<number>();
    const refused = new Set<number>();
    /** Signals only on a fresh reading, which has checked each start time. Resolves to whether all have gone. */
    const signalAll = async (...signals: NodeJS.Signals[]) => {
      const readings = this.#readings;
      await this.#monitor.read(this);
      if (this.#readings === readings) return false;
      for (const target of this.#targets()) {
        if (!signalled.has(target) && !signals.every((signal) => send(target, signal))) refused.add(target);
        signalled.add(target);
      }
      return this.#targets().every((target) => refused.has(target));
    };
    const mayHaveAny = this.hasDetached || (this.#monitor.isImmediate && this.pids.length > 0);
    // A stopped process does not act on TERM until it is resumed.
    if (mayHaveAny && !(await pollUntil(clock, graceMs, () => signalAll("SIGTERM", "SIGCONT")))) {
      signalled.clear();
      await pollUntil(clock, reapMs, () => signalAll("SIGKILL"));
    }
    this.#monitor.remove(this);
    this.#keep(undefined);
  }

  update(reading: Reading): void {
    this.#readings++;
    const server = this.#members || this.#hasExited ? undefined : reading.get(this.pid);
    const members = server ? onlyServer(server, reading.at) : this.#members;
    if (!members) return;
    this.#keep(follow(members, reading, { pid: this.pid, marker: this.marker, stage: this.#stage }));
    if (this.#stage === "answered") this.#stage = "running";
    this.#readAt = performance.now();
  }

  /**
   * The monitor notices a new process at once, but an exit only on its timer. A launcher's exit must be seen while the
   * server lives, or the two would seem to have died together, and what the launcher let go would be ended.
   */
  #recheck(): void {
    if (!this.#hasDescendants || !this.#monitor.isImmediate) return;
    if (performance.now() - this.#readAt >= RECHECK_MS) void this.#monitor.read(this);
  }

  #letOrphansGo(): void {
    this.#isProofAsked = false;
    if (this.#members) this.#keep(withoutOrphans(this.#members));
  }

  #keep(members: Members | undefined): void {
    const all = [...(members?.values() ?? [])];
    this.#members = members;
    this.#hasOrphans = all.some(({ isOrphan }) => isOrphan);
    // While the server runs, the parent that an orphan has lost may only have been taken for the server.
    const hasEnded = !members?.has(this.pid) || this.#stage === "ending";
    const undoubted = members && this.#hasOrphans && !hasEnded ? withoutOrphans(members) : members;
    // A process that is still in the group is listed too, since it may leave before the next reading.
    const listed = all
      .filter(({ isServer }) => !isServer)
      .map(({ pid, start, isKept, isOrphan }) => ({
        pid,
        start,
        isSure: (isOrphan || isKept) && !!undoubted?.has(pid),
      }));
    this.#hasDescendants = listed.length > 0;
    this.#guardian.watchDescendants(this.pid, listed, this.#graceMs);
  }

  #targets(): number[] {
    return this.#members ? targetsOf(this.#members, this.pid) : [];
  }
}

/** Returns false if the process is out of reach, as one under `sudo` is. It is not worth waiting for then. */
function send(target: number, signal: NodeJS.Signals): boolean {
  try {
    return process.kill(target, signal);
  } catch (error) {
    return codeOf(error) === "ESRCH";
  }
}
