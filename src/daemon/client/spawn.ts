import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { parse } from "node:path";
import { type Clock, within } from "../../base/clock.ts";
import { oneLine } from "../../base/text.ts";
import { baseEnvironment, type Environment, telemetryEnvironment } from "../../config/variables/environment.ts";
import { freshId } from "../../host/control/records.ts";
import { type Fault, FaultError } from "../../lifecycle/cause.ts";
import { errorCode } from "../../store/home.ts";
import { windowsGuardian } from "../../transports/stdio/terminate/windows/guardian.ts";
import type { Role } from "../election/claims.ts";

export interface SpawnOptions {
  readonly home: string;
  /** The `upkeep` command's file. */
  readonly script: string;
  readonly env: Environment;
  readonly clock: Clock;
}

const START_LIMIT_MS = 60_000;
const MAX_STDERR_LENGTH = 4_096;
const START_AND_EXIT =
  "child_process.spawn(process.execPath, process.argv.slice(1), { detached: true, stdio: 'inherit' }).unref()";

/** Starts a candidate, and resolves once it reports that a daemon is running, whether itself or another. */
export async function spawnDaemon(
  { home, script, env, clock }: SpawnOptions,
  signal: AbortSignal | undefined,
  role: Role = "daemon",
): Promise<void> {
  // This warns of a missing optional dependency, which nobody would see on the daemon's own stderr.
  if (process.platform === "win32" && role === "daemon") windowsGuardian();
  const daemon = [script, role, "run", "--id", freshId()];
  // It is started through a process that exits at once, because some editors kill a server's whole process tree.
  const [program, args] =
    process.platform === "win32"
      ? [process.execPath, ["-e", START_AND_EXIT, ...daemon]]
      : ["/bin/sh", ["-c", '"$@" &', "upkeep", process.execPath, ...daemon]];
  const child = spawn(program, args, {
    cwd: existsSync(homedir()) ? homedir() : parse(home).root,
    // The daemon outlives this client and serves others, so of this client's own variables it gets only OTEL_*.
    // The dashboard needs the admin token, to sign tickets.
    env: {
      ...baseEnvironment(env),
      ...telemetryEnvironment(env),
      UPKEEP_HOME: home,
      UPKEEP_TOKEN: role === "dashboard" ? env.UPKEEP_TOKEN : undefined,
    },
    detached: true,
    stdio: ["ignore", "pipe", "pipe"],
    windowsHide: true,
  });
  let onAbort = () => {};
  const outcome = new Promise<Fault | "settled">((resolve) => {
    let stderr = "";
    onAbort = () => resolve("settled");
    child.on("error", (error) => resolve(notStarted(role, errorCode(error))));
    child.on("close", () => resolve(endedEarly(role, stderr)));
    child.stdout?.once("data", () => resolve("settled"));
    child.stderr?.setEncoding("utf8").on("data", (text: string) => {
      stderr = (stderr + text).slice(0, MAX_STDERR_LENGTH);
    });
  });
  signal?.addEventListener("abort", onAbort);
  const settled = await within(clock, START_LIMIT_MS, outcome);
  signal?.removeEventListener("abort", onAbort);
  child.stdout?.destroy();
  child.stderr?.destroy();
  child.unref();
  if (settled !== "settled") throw new FaultError(settled ?? tooSlow(role));
}

const hintFor = (role: Role) => `Run \`upkeep ${role} run\` in a terminal to see why.`;

const tooSlow = (role: Role): Fault => ({
  kind: "timeout",
  budget: "startTimeout",
  budgetMs: START_LIMIT_MS,
  message: `The upkeep ${role} did not start within a minute`,
  hint: hintFor(role),
});

function notStarted(role: Role, code = "UNKNOWN"): Fault {
  return {
    kind: "spawn-failed",
    code,
    message: `The upkeep ${role} could not be started (${code})`,
    hint: hintFor(role),
  };
}

function endedEarly(role: Role, stderr: string): Fault {
  const output = oneLine(stderr.replace(/^upkeep: /, ""));
  const message = `The upkeep ${role} ended as it started${output && `: ${output}`}`;
  return { kind: "stream-closed", stderr, message, hint: hintFor(role) };
}
