import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { readStat } from "../transports/stdio/inspect/linux.ts";
import { stateOf } from "../transports/stdio/inspect/ps.ts";

const LOOKUP_LIMIT_MS = 2_000;

/** Whether the system shows a process at work right now. It is false where that can't be told, as on Windows. */
export async function isBusy(pid: number): Promise<boolean> {
  if (process.platform === "win32") return false;
  if (process.platform === "linux") return readStat(pid)?.state === "runnable";
  const ps = promisify(execFile)("/bin/ps", ["-o", "state=", "-p", String(pid)], { timeout: LOOKUP_LIMIT_MS });
  return ps.then(
    ({ stdout }) => stateOf(stdout.trim()) === "runnable",
    () => false,
  );
}
