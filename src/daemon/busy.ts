import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { promisify } from "node:util";

const LOOKUP_LIMIT_MS = 2_000;
/** Running, or waiting for a disk, which Linux writes as D and macOS as U. */
const BUSY_STATES = /^[RDU]/;

/** Whether the system shows a process at work right now. It is false where that can't be told, as on Windows. */
export async function isBusy(pid: number): Promise<boolean> {
  return process.platform !== "win32" && BUSY_STATES.test(await stateOf(pid).catch(() => ""));
}

async function stateOf(pid: number): Promise<string> {
  if (process.platform === "linux") {
    // "PID (NAME) STATE ...", where the name may hold anything.
    const stat = await readFile(`/proc/${pid}/stat`, "latin1");
    return stat.slice(stat.lastIndexOf(")") + 2);
  }
  const ps = promisify(execFile)("/bin/ps", ["-o", "state=", "-p", String(pid)], { timeout: LOOKUP_LIMIT_MS });
  return (await ps).stdout.trim();
}
