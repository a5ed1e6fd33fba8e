import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { Command } from "commander";
import { expect, onTestFinished, test } from "vitest";
import { layerOf, settingFlags } from "../../src/cli/setting-flags.ts";
import { applyLayer } from "../../src/config/layers.ts";
import { DEFAULT_SETTINGS } from "../../src/config/settings.ts";
import { scratchFolder } from "../support/scratch.ts";
import { scriptedStdio } from "../support/scripted.ts";
import { runUpkeep, UPKEEP_BIN } from "../support/upkeep.ts";

async function wrapped({ entry }, flags, home = scratchFolder()) {
  const client = new Client({ name: "editor", version: "1.0.0" });
  const args = [UPKEEP_BIN, "wrap", "--name", "s", ...flags, "--", entry.command, ...entry.args];
  const env = { UPKEEP_HOME: home };
  onTestFinished(() => client.close());
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env, stderr: "ignore" }));
  return client;
}

const toolsOf = async (client) => (await client.listTools()).tools.map(({ name }) => name);

test("flags set nested settings, and leave the others at their defaults", () => {
  const settingsOf = (line) => {
    const command = settingFlags().reduce((all, flag) => all.addOption(flag), new Command());
    return applyLayer(DEFAULT_SETTINGS, layerOf(command.parse(line, { from: "user" }).opts()));
  };
  expect(settingsOf([])).toEqual(DEFAULT_SETTINGS);
  const line = "--backoff-max 5s --tool-replay a=never --tool-call-timeout a=1m --tool-call-timeout b=2s --root /r";
  const { backoff, tools, roots } = settingsOf(line.split(" "));
  expect({ backoff, roots }).toEqual({ backoff: { initial: 250, max: 5_000 }, roots: ["/r"] });
  expect(Object.fromEntries(tools.overrides)).toEqual({
    a: { callTimeout: 60_000, replay: "never" },
    b: { callTimeout: 2_000 },
  });
  const more = '--health-check t --health-check-arguments {"a":1} --on-incident notify --on-incident-arg --loud';
  const { healthCheck, onIncident } = settingsOf(more.split(" "));
  expect([healthCheck, onIncident]).toEqual([{ tool: "t", arguments: { a: 1 } }, ["notify", "--loud"]]);
  expect(() => settingsOf(["--health-check-interval", "1s"])).toThrow("needs a tool");
  expect(() => settingsOf(["--on-incident-arg", "x"])).toThrow("no program");
});

test("--pin holds back a tool that is new since an earlier run, until it is approved", async () => {
  const [server, home] = [scriptedStdio(), scratchFolder()];
  const first = await wrapped(server, ["--pin"], home);
  const pinned = await toolsOf(first);
  await first.close();

  server.rescript({ moreTools: [{ name: "fresh", inputSchema: { type: "object" } }] });
  const second = await wrapped(server, ["--pin"], home);
  expect(await toolsOf(second)).toEqual(pinned);
  expect((await runUpkeep(["approve", "s", "--yes"], { home })).code).toBe(0);
  await expect.poll(() => toolsOf(second)).toContain("fresh");
});

test("a first start is bounded by --start-timeout, however short --wait-timeout is", async () => {
  const client = await wrapped(scriptedStdio({ startDelay: 600 }), ["--wait-timeout", "50ms"]);
  expect(await toolsOf(client)).not.toEqual([]);
});
