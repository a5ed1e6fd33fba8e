// Decides which processes are a server's own on Windows, and ends them.
//
// Windows records a process's parent as it creates it, and keeps that record after the parent's exit. A parent's pid
// is not reused while a handle to it is open. So a process that names a held parent, and is no older than it, is
// provably its child, however soon it was started and however it was detached.
//
// A job object would end too much. A process stays in one unless it is created outside, so it would hold the user's
// browser. And a job that upkeep made would be nested in the one that Node ends at its exit, with all that is in it.
import type { Handle, Kernel, ListedProcess } from "./kernel.ts";

export interface Member {
  readonly pid: number;
  readonly handle: Handle;
  readonly name: string;
  readonly startedAt: number;
  /** Undefined for the process that upkeep started. */
  readonly parent?: number;
  /** Whether it ran before the server's first message, as the server and its launchers must have. */
  readonly isEarly: boolean;
}

/** All that another process needs in order to take over. Parents come before their children. */
export interface FamilyState {
  readonly members: readonly Member[];
  readonly keepDetached: boolean;
  readonly hasSpoken?: boolean;
  readonly stoppedAt?: number;
}

/** How long launchers such as `npx.cmd` may take to exit after their server has. */
const LAUNCHER_LAG_MS = 5_000;
/** Processes that keep starting others are chased for this many listings. */
const MAX_KILL_ROUNDS = 10;
const BROWSER =
  /^(?:chrome|chromium|thorium|msedge|brave|opera|vivaldi|arc|comet|firefox|zen|librewolf|waterfox|floorp|iexplore)\.exe$/;
const AUTOMATION_FLAG = /\s"?--?(?:remote-debugging|headless|user-data-dir|marionette|juggler|profile[\s"=])/;

export class Family {
  readonly #kernel: Kernel;
  readonly #members: Map<number, Member>;
  readonly #keepDetached: boolean;
  #hasSpoken: boolean;
  #stoppedAt: number | undefined;
  #endedAt: number | undefined;

  /** It takes over the members' handles. */
  constructor(kernel: Kernel, { members, keepDetached, hasSpoken = false, stoppedAt }: FamilyState) {
    this.#kernel = kernel;
    this.#members = new Map(members.map((member) => [member.pid, member]));
    this.#keepDetached = keepDetached;
    this.#hasSpoken = hasSpoken;
    this.#stoppedAt = stoppedAt;
  }

  get state(): FamilyState {
    const members = [...this.#members.values()];
    return { members, keepDetached: this.#keepDetached, hasSpoken: this.#hasSpoken, stoppedAt: this.#stoppedAt };
  }

  /** Call it at the server's first message. */
  spoke(): void {
    this.update();
    this.#hasSpoken = true;
  }

  /** From this time on, a process that exits lets go of nothing. */
  stop(at = this.#kernel.now()): void {
    this.#stoppedAt ??= at;
  }

  /** Forgets what the server has let go of, and takes in new descendants. Returns whether there were any new ones. */
  update(listing = this.#kernel.list()): boolean {
    this.#endedAt ??= this.#serverEnd();
    this.#forgetExitedBefore(this.#endedAt ?? this.#kernel.now() - LAUNCHER_LAG_MS);
    const known = this.#members.size;
    // The loop also visits the members that it adds.
    for (const parent of this.#members.values()) {
      for (const child of listing) if (child.parent === parent.pid) this.#admit(child, parent);
    }
    return this.#members.size > known;
  }

  running(): Member[] {
    return [...this.#members.values()].filter(({ handle }) => !this.#kernel.exitOf(handle));
  }

  kill(): void {
    this.stop();
    this.update();
    for (let round = 0; round < MAX_KILL_ROUNDS; round++) {
      const running = this.running();
      for (const { handle } of running) this.#kernel.terminate(handle);
      if (running.length === 0 || !this.update()) return;
    }
  }

  release(): void {
    for (const { handle } of this.#members.values()) this.#kernel.close(handle);
    this.#members.clear();
  }

  /**
   * When the server ended, or undefined while it runs. Behind a launcher, that is earlier than the exit that upkeep
   * sees. A process that succeeded, as `cmd /c start` does, is not taken for the server unless the whole did too.
   */
  #serverEnd(): number | undefined {
    const [root, ...others] = this.#members.values();
    const rootExit = root && this.#kernel.exitOf(root.handle);
    const ownExit = rootExit && rootExit.at < (this.#stoppedAt ?? Infinity) ? rootExit : undefined;
    const noticedAt = ownExit?.at ?? this.#stoppedAt;
    if (noticedAt === undefined) return undefined;
    const serverExits = others
      .flatMap(({ handle, isEarly }) => (isEarly && this.#kernel.exitOf(handle)) || [])
      .filter(({ at, code }) => at >= noticedAt - LAUNCHER_LAG_MS && (code !== 0 || ownExit?.code === 0));
    return Math.min(noticedAt, ...serverExits.map(({ at }) => at));
  }

  /** A process that exits while the server lives on lets go of all its descendants. */
  #forgetExitedBefore(time: number): void {
    for (const { pid, handle, parent } of this.#members.values()) {
      if (parent === undefined) continue;
      if (this.#members.has(parent) && (this.#kernel.exitOf(handle)?.at ?? Infinity) >= time) continue;
      this.#members.delete(pid);
      this.#kernel.close(handle);
    }
  }

  #admit(child: ListedProcess, parent: Member): void {
    const { pid, name, startedAt } = child;
    if (this.#members.has(pid) || startedAt < parent.startedAt || this.#isSpared(child, parent.name)) return;
    const handle = this.#kernel.open(pid);
    if (handle === undefined) return;
    // The pid may have been reused since the listing.
    if (this.#kernel.startOf(handle) !== startedAt) this.#kernel.close(handle);
    else this.#members.set(pid, { pid, handle, name, startedAt, parent: parent.pid, isEarly: !this.#hasSpoken });
  }

  #isSpared({ pid, name }: ListedProcess, parentName: string): boolean {
    // A console exits with its last program, and ending it sooner would end those that are spared.
    if (name === "conhost.exe") return true;
    // Only a `.cmd` shim and the program that it runs then count as the server.
    if (this.#keepDetached) return this.#hasSpoken || (name !== "cmd.exe" && parentName !== "cmd.exe");
    // Opening a URL makes the user's browser a direct child. One that the server controls has flags that say so.
    return BROWSER.test(name) && name !== parentName && !AUTOMATION_FLAG.test(this.#kernel.commandLineOf(pid) ?? "");
  }
}
