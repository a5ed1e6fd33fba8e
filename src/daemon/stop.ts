// Stops a daemon by request, or by force if it has frozen.
import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { promisify } from "node:util";
import { type Clock, within } from "../base/clock.ts";
import { accepts } from "../host/control/records.ts";
import { FaultError } from "../lifecycle/cause.ts";
import { windowsKernel } from "../transports/stdio/terminate/windows/kernel.ts";
import { connectToDaemon, FROZEN } from "./connect.ts";
import type { Claim } from "./election/claims.ts";

/** The servers' own `drainTimeout` and `closeTimeout` end a stop long before this limit. */
const STOP_LIMIT_MS = 600_000;
const LOOKUP_LIMIT_MS = 10_000;
const EXIT_LIMIT_MS = 5_000;
const POLL_MS = 50;

export const pause = (clock: Clock): Promise<void> => new Promise((resolve) => clock.after(POLL_MS, resolve));

/** Resolves once the daemon has closed its servers and its socket. Throws a `FaultError` if it can't be stopped. */
export async function stopDaemon(claim: Claim, clock: Clock): Promise<void> {
  const { socket, closed } = connectToDaemon(claim, { ask: "stop" }, clock);
  socket.resume();
  const ending = await within(clock, STOP_LIMIT_MS, closed);
  socket.destroy();
  if (ending !== "closed" || !(await isGoneSoon(claim, clock))) await killDaemon(claim, clock);
}

/**
 * Kills a daemon, whose guardian then ends its servers. Pids are reused, so the signal is sent only if the process's
 * command line has the daemon's id.
 */
export async function killDaemon(claim: Claim, clock: Clock): Promise<void> {
  const { pid, id, role } = claim;
  try {
    if ((await commandLineOf(pid)).includes(`${role} run --id ${id}`)) process.kill(pid, "SIGKILL");
  } catch {
    // The process has exited, or can't be inspected. The check of its socket below shows which.
  }
  if (await isGoneSoon(claim, clock)) return;
  const hint = `upkeep could not make sure that process ${pid} is the ${role}. If it is, end it.`;
  throw new FaultError({ ...FROZEN, message: FROZEN.message.replace("daemon", role), hint });
}

export async function isGoneSoon({ socket }: Claim, clock: Clock): Promise<boolean> {
  const deadline = clock.now() + EXIT_LIMIT_MS;
  while (await accepts(socket)) {
    if (clock.now() >= deadline) return false;
    await pause(clock);
  }
  return true;
}

async function commandLineOf(pid: number): Promise<string> {
  if (process.platform === "linux") return (await readFile(`/proc/${pid}/cmdline`, "utf8")).replaceAll("\0", " ");
  const fromKernel = windowsKernel()?.commandLineOf(pid);
  if (fromKernel !== undefined) return fromKernel;
  const query = `(Get-CimInstance Win32_Process -Filter 'ProcessId=${Number(pid)}').CommandLine`;
  const [program, args] =
    process.platform === "win32"
      ? ["powershell.exe", ["-NoProfile", "-NonInteractive", "-Command", query]]
      : ["/bin/ps", ["-ww", "-o", "args=", "-p", String(pid)]];
  return (await promisify(execFile)(program, args, { timeout: LOOKUP_LIMIT_MS, windowsHide: true })).stdout;
}
