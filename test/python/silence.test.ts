// This runs in real time, with the default timers. Its two servers run side by side, since they mostly wait.
import { spawn } from "node:child_process";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { expect, onTestFinished, test } from "vitest";
import { scratchFolder } from "../support/scratch.ts";
import { UPKEEP_BIN } from "../support/upkeep.ts";

const python = process.env.UPKEEP_PYTHON ?? "python3";
const script = fileURLToPath(new URL("server.py", import.meta.url));
const LONG = { timeout: 240_000 };

async function wrapped() {
  const env = { PATH: process.env.PATH, UPKEEP_HOME: scratchFolder() };
  const client = new Client({ name: "test", version: "1.0.0" });
  const args = [UPKEEP_BIN, "wrap", "--", python, script, "stdio"];
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env, stderr: "ignore" }));
  const call = (name, args = {}, options = LONG) => client.callTool({ name, arguments: args }, undefined, options);
  async function status() {
    const { stdout } = spawn(process.execPath, [UPKEEP_BIN, "status", "--json"], { env });
    return JSON.parse(await text(stdout)).servers[0];
  }
  return { client, call, status };
}

test(
  "a Python server that blocks for two minutes keeps its state, and one that deadlocks is replaced",
  LONG,
  async () => {
    const [slow, stuck] = await Promise.all([wrapped(), wrapped()]);
    onTestFinished(() => Promise.all([slow.client.close(), stuck.client.close()]));
    const says = (text) => [{ type: "text", text }];
    await Promise.all([slow.call("note", { text: "one" }), stuck.call("note", { text: "one" })]);
    const nap = slow.call("nap", { seconds: 120 });

    await expect(stuck.call("deadlock", {}, { timeout: 2_000 })).rejects.toThrow("timed out");
    expect(await stuck.call("note", { text: "two" })).toMatchObject({
      content: [...says("two"), ...says(expect.stringContaining("has restarted"))],
      _meta: { "upkeep/restarted": { cause: { kind: "unresponsive" } } },
    });

    await expect
      .poll(slow.status, { interval: 1_000 })
      .toMatchObject({ state: "ready", silentSince: expect.any(String) });
    const behind = slow.call("note", { text: "two" });
    expect([(await nap).content, (await behind).content]).toEqual([says("awake"), says("one two")]);
    expect(await slow.status()).toMatchObject({ epoch: 1, restarts: 0 });
  },
);
