import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { promisify } from "node:util";

/** Only ever reached by a hang. */
const LIMITS = { timeout: 300_000, killSignal: "SIGKILL" };

/** Resolves to the command's stdout, or rejects with all that it printed. */
export async function run([command, ...args], options) {
  try {
    return (await promisify(execFile)(command, args, { ...LIMITS, ...options })).stdout;
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout}`);
  }
}

/** Talks to the example server through `upkeep wrap`: a crash, then a call that needs the restart. */
export async function checkWrap(upkeep, options) {
  const child = spawn(upkeep, ["wrap", "--log-level", "error", "--", "node", "server.mjs"], {
    ...LIMITS,
    ...options,
    stdio: ["pipe", "pipe", "inherit"],
  });
  await once(child, "spawn");
  const exited = once(child, "exit");
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  let id = 0;
  async function request(method, params) {
    send({ id: ++id, method, params });
    const { value, done } = await lines.next();
    assert(!done, `upkeep wrap ended without answering ${method}`);
    return JSON.parse(value).result;
  }
  try {
    const clientInfo = { name: "package-check", version: "1.0.0" };
    const hello = await request("initialize", { protocolVersion: "2025-11-25", capabilities: {}, clientInfo });
    assert.equal(hello.serverInfo.name, "example");
    send({ method: "notifications/initialized" });
    const crash = await request("tools/call", { name: "crash" });
    assert.equal(crash._meta["upkeep/failure"].cause.exitCode, 3);
    const sum = await request("tools/call", { name: "add", arguments: { a: 2, b: 3 } });
    assert.equal(sum.content[0].text, "5");
  } finally {
    child.stdin.end();
  }
  assert.deepEqual(await exited, [0, null]);
}
