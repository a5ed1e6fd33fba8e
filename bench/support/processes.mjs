// Every process and file made through here ends with this process.
import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";

const STDERR_TAIL = 4000;
const running = new Set();
let scratchRoot;

process.on("exit", () => {
  for (const child of running) killGroup(child);
  if (scratchRoot) rmSync(scratchRoot, { recursive: true, force: true, maxRetries: 3 });
});
for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => process.exit(1));

export function scratchFolder() {
  scratchRoot ??= mkdtempSync(join(tmpdir(), "upkeep-"));
  return mkdtempSync(join(scratchRoot, "run-"));
}

/** Returns false if the process has gone already. */
export function signal(pid, name) {
  try {
    return process.kill(pid, name);
  } catch (error) {
    if (error.code === "ESRCH") return false;
    throw error;
  }
}

const killGroup = (child) => signal(-child.pid, "SIGKILL");

export const startNode = (args, options) => startProgram(process.execPath, args, options);

/** Runs it in a process group of its own, with only PATH and `env`. `stderrTail` keeps the end of its stderr. */
export function startProgram(command, args, { env, cwd, stdio = ["pipe", "ignore", "pipe"] } = {}) {
  const child = spawn(command, args, { env: { PATH: process.env.PATH, ...env }, cwd, stdio, detached: true });
  running.add(child);
  child.stderrTail = "";
  child.stderr.on("data", (chunk) => {
    child.stderrTail = (child.stderrTail + chunk).slice(-STDERR_TAIL);
  });
  child.stdin.on("error", () => {});
  child.once("exit", () => {
    running.delete(child);
    killGroup(child);
  });
  return child;
}

export const isRunning = (child) => running.has(child);

/** Stops the process gracefully first, so that a profiler can write its file. */
export async function stop(child, patienceMs = 10_000) {
  if (!isRunning(child)) return;
  const timer = setTimeout(killGroup, patienceMs, child);
  child.kill("SIGTERM");
  await once(child, "exit");
  clearTimeout(timer);
}

/** Below the ephemeral range, so that no outgoing connection takes it while its server is down. */
export async function freePort() {
  for (let tries = 1; ; tries++) {
    const port = randomInt(20_000, 32_000);
    const server = createServer().listen(port, "127.0.0.1");
    try {
      await once(server, "listening");
      await once(server.close(), "close");
      return port;
    } catch (error) {
      if (tries === 20) throw error;
    }
  }
}

/** Resolves to whether `holds` came true in time. */
export async function eventually(holds, limitMs, everyMs = 25) {
  const deadline = performance.now() + limitMs;
  while (!(await holds())) {
    if (performance.now() > deadline) return false;
    await delay(everyMs);
  }
  return true;
}
