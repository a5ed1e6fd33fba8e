// No handler runs in a process that is killed outright, so another process has to end the servers' descendants then.
import { type ChildProcess, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import type { Socket } from "node:net";
import { dirname, join, parse } from "node:path";
import type { Family, FamilyState, Member } from "./family.ts";
import { type Handle, type Kernel, KOFFI_PACKAGE, windowsKernel } from "./kernel.ts";

/**
 * A process that exits with its server is found only if it was seen alive, so the families are updated this often.
 * Until its first message, that includes a server behind a launcher.
 */
const UPDATE_MS = { starting: 250, running: 1_000 };
const SCRIPT = "dist/transports/stdio/terminate/windows/guardian-main.js";
const WITHOUT_KOFFI =
  `upkeep could not load its optional dependency ${KOFFI_PACKAGE}. The processes that a server starts will outlive ` +
  "its crash or a killed upkeep, and its memory and CPU time are unknown. Install upkeep with optional dependencies.";
const WITHOUT_GUARDIAN =
  "upkeep could not start its guardian. If this process is killed, the processes that its servers started will remain.";

const warned = new Set<string>();
let guardian: WindowsGuardian | undefined;

function warnOnce(message: string): void {
  if (!warned.has(message)) process.emitWarning(message, "UpkeepWarning");
  warned.add(message);
}

/** Without Koffi it returns undefined, and warns of what is lost. */
export function windowsGuardian(): WindowsGuardian | undefined {
  const kernel = windowsKernel();
  if (kernel) guardian ??= new WindowsGuardian(kernel);
  else warnOnce(WITHOUT_KOFFI);
  return guardian;
}

/** Keeps the families up to date, and runs the process that ends them if upkeep dies. It keeps no host alive. */
export class WindowsGuardian {
  readonly #kernel: Kernel;
  readonly #families = new Set<Family>();
  #process: ChildProcess | undefined;
  /** The handles that the process has been given. */
  #given = new Map<Member, Handle>();
  #lastLine = "";
  /** It is Node's own timer, because it must not keep the host alive. */
  #timer: NodeJS.Timeout | undefined;

  constructor(kernel: Kernel) {
    this.#kernel = kernel;
  }

  /** Call it before starting a program, and `watch` in the same tick, so that the program is never unguarded. */
  prepare(): void {
    this.#process ??= this.#start();
    queueMicrotask(() => this.report());
  }

  watch(family: Family): void {
    this.#families.add(family);
    this.report();
    this.#schedule();
  }

  release(family: Family): void {
    if (this.#families.delete(family)) this.report();
  }

  /** Tells the process of any change. Each line replaces all earlier ones. */
  report(): void {
    if (this.#families.size === 0) {
      this.#stop();
      return;
    }
    const pid = this.#process?.pid;
    if (pid === undefined) return;
    const given = new Map<Member, Handle>();
    const give = (member: Member) => {
      const handle = this.#given.get(member) ?? this.#kernel.duplicate(member.handle, pid);
      if (handle === undefined) return [];
      given.set(member, handle);
      return [{ ...member, handle }];
    };
    const states = [...this.#families].map(
      ({ state }): FamilyState => ({ ...state, members: state.members.flatMap(give) }),
    );
    this.#given = given;
    const line = `${JSON.stringify(states)}\n`;
    if (line !== this.#lastLine) this.#process?.stdin?.write(line);
    this.#lastLine = line;
  }

  #schedule(): void {
    clearTimeout(this.#timer);
    const isStarting = [...this.#families].some(({ state }) => !state.hasSpoken);
    this.#timer = setTimeout(() => this.#update(), isStarting ? UPDATE_MS.starting : UPDATE_MS.running).unref();
  }

  #update(): void {
    const listing = this.#kernel.list();
    for (const family of this.#families) family.update(listing);
    // A process that has stopped reading would act on a stale line, so it is replaced, as is one that has died.
    if (this.#process?.stdin?.writableNeedDrain) this.#stop();
    this.#process ??= this.#start();
    this.report();
    this.#schedule();
  }

  #start(): ChildProcess | undefined {
    this.#given.clear();
    this.#lastLine = "";
    try {
      const script = join(dirname(createRequire(import.meta.url).resolve("mcp-upkeep/package.json")), SCRIPT);
      if (!existsSync(script)) throw new Error(`${script} is missing`);
      // Only a detached child outlives Node on Windows. Its working folder can't be deleted, so that is a drive's root.
      const child = spawn(process.execPath, [script], {
        cwd: parse(script).root,
        env: { ELECTRON_RUN_AS_NODE: "1" },
        detached: true,
        stdio: ["pipe", "ignore", "ignore"],
        windowsHide: true,
      });
      const lost = () => {
        if (this.#process === child) this.#process = undefined;
      };
      child.on("exit", lost).on("error", lost).unref();
      child.on("error", () => warnOnce(WITHOUT_GUARDIAN));
      // A failed write means that the process has died, which `exit` reports.
      (child.stdin as Socket | null)?.on("error", () => {}).unref();
      return child;
    } catch {
      warnOnce(WITHOUT_GUARDIAN);
      return undefined;
    }
  }

  /** The kill comes first, or the process would take the end of its input for upkeep's death. */
  #stop(): void {
    clearTimeout(this.#timer);
    this.#process?.kill();
    this.#process?.stdin?.destroy();
    this.#process = undefined;
  }
}
