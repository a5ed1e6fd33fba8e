import { type ChildProcess, type ChildProcessWithoutNullStreams, type SpawnOptions, spawn } from "node:child_process";
import { createRequire } from "node:module";
import type { CommandLaunch } from "../../../config/settings.ts";
import { THIS_SYSTEM } from "../system.ts";
import { windowsGuardian } from "../terminate/windows/guardian.ts";
import { environmentOf, locate } from "./program.ts";

export const ON_WINDOWS = process.platform === "win32";

export type ServerProcess = ChildProcessWithoutNullStreams & { readonly pid: number };

/**
 * Starts a server's process.
 * Node throws some spawn errors and emits others: both reach `onError`, and never before this has returned.
 */
export function spawnServer(launch: CommandLaunch, onError: (error: unknown) => void): ServerProcess | undefined {
  try {
    const child = spawnTree(launch);
    child.on("error", onError);
    if (child.pid !== undefined) return child as ServerProcess;
    // Out of file descriptors, Node makes no streams at all.
    for (const stream of [child.stdin, child.stdout, child.stderr]) stream?.destroy();
  } catch (error) {
    process.nextTick(onError, error);
  }
  return undefined;
}

/**
 * Starts a program whose descendants are to end with it, on POSIX as the leader of a new process group. The caller must
 * take hold of its tree in the same tick.
 */
export function spawnTree(launch: CommandLaunch, extra?: SpawnOptions): ChildProcess {
  const options = { cwd: launch.cwd, env: environmentOf(launch, THIS_SYSTEM), ...extra };
  if (!ON_WINDOWS) return spawn(launch.command, launch.args, { ...options, detached: true });
  // cross-spawn would hand a missing program to cmd.exe, and then report an error in place of its exit.
  if (!locate(launch.command, launch, THIS_SYSTEM)) throw notFound();
  windowsGuardian()?.prepare();
  // Only Windows needs cross-spawn, for scripts such as `npx.cmd`. There, `detached` would open a console window.
  const crossSpawn: typeof spawn = createRequire(import.meta.url)("cross-spawn");
  return crossSpawn(launch.command, launch.args, { ...options, windowsHide: true });
}

export const notFound = () => Object.assign(new Error("The program was not found"), { code: "ENOENT" });

/** The `code` of a system or Node error. */
export function codeOf(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | null | undefined)?.code;
  return typeof code === "string" ? code : undefined;
}
