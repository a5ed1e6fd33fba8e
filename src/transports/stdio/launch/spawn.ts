import { type ChildProcess, type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { createRequire } from "node:module";
import type { CommandLaunch } from "../../../config/settings.ts";
import { THIS_SYSTEM } from "../system.ts";
import { environmentOf, locate } from "./program.ts";

export const ON_WINDOWS = process.platform === "win32";

export type ServerProcess = ChildProcessWithoutNullStreams & { readonly pid: number };

/**
 * Starts a server's process, on POSIX as the leader of a new process group.
 * Node throws some spawn errors and emits others: both reach `onError`, and never before this has returned.
 */
export function spawnServer(launch: CommandLaunch, onError: (error: unknown) => void): ServerProcess | undefined {
  try {
    // cross-spawn would hand a missing program to cmd.exe, and then report an error in place of its exit.
    if (ON_WINDOWS && !locate(launch.command, launch, THIS_SYSTEM)) throw notFound();
    // Only Windows needs cross-spawn, for scripts such as `npx.cmd`, so other platforms don't load it.
    const start: typeof spawn = ON_WINDOWS ? createRequire(import.meta.url)("cross-spawn") : spawn;
    const child: ChildProcess = start(launch.command, launch.args, {
      cwd: launch.cwd,
      env: environmentOf(launch, THIS_SYSTEM),
      // On Windows this would open a console, and free the child from the job that ends it with upkeep.
      detached: !ON_WINDOWS,
      windowsHide: true,
    });
    child.on("error", onError);
    if (child.pid !== undefined) return child as ServerProcess;
    // Out of file descriptors, Node makes no streams at all.
    for (const stream of [child.stdin, child.stdout, child.stderr]) stream?.destroy();
  } catch (error) {
    process.nextTick(onError, error);
  }
  return undefined;
}

export const notFound = () => Object.assign(new Error("The program was not found"), { code: "ENOENT" });

/** The `code` of a system or Node error. */
export function codeOf(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | null | undefined)?.code;
  return typeof code === "string" ? code : undefined;
}
