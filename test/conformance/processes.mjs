import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";

const outputCapChars = 20_000;
const stopGraceMs = 8_000;
const hasGroups = process.platform !== "win32";
const running = new Set();
let isStopping = false;

/** Starts a process in a group of its own, so that `stop` also ends whatever it started. */
export function start(command, args, env) {
  if (isStopping) throw new Error("Interrupted.");
  const child = spawn(command, args, {
    env: { ...process.env, ...env },
    detached: hasGroups,
    stdio: ["ignore", "pipe", "pipe"],
  });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (chunk) => {
      output = (output + chunk).slice(-outputCapChars);
    });
  }
  const closed = once(child, "close").then(([code]) => code);
  const endsWithin = (ms) => Promise.race([closed, delay(ms, "timeout", { ref: false })]);

  function signal(name) {
    try {
      process.kill(hasGroups ? -child.pid : child.pid, name);
    } catch (error) {
      if (error.code !== "ESRCH") throw error;
    }
  }

  const handle = {
    output: () => output,
    /** Resolves to the exit code, or to "timeout". */
    endsWithin,
    async waitFor(what, probe) {
      for (const deadline = Date.now() + 30_000; Date.now() < deadline; ) {
        const found = await probe();
        if (found) return found;
        if ((await endsWithin(50)) !== "timeout") break;
      }
      throw new Error(`Gave up waiting for ${what}. Its output:\n${output}`);
    },
    async stop() {
      if (!running.has(handle)) return;
      signal("SIGTERM");
      await endsWithin(stopGraceMs);
      if (running.delete(handle)) signal("SIGKILL");
    },
  };
  running.add(handle);
  return handle;
}

export function stopAll() {
  isStopping = true;
  return Promise.all([...running].map((handle) => handle.stop()));
}
