import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { Command } from "commander";
import { expect, onTestFinished, test } from "vitest";
import { register } from "../../src/cli/commands/wrap.ts";
import { layerOf, settingFlags } from "../../src/cli/setting-flags.ts";
import {
  BACKOFF_KEYS,
  OAUTH_KEYS,
  SETTINGS_KEYS,
  TOOL_OVERRIDE_KEYS,
  TOOLS_KEYS,
  URL_KEYS,
} from "../../src/config/keys/definition.ts";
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

test("every setting of a server has a flag", () => {
  const program = new Command();
  register(program);
  const flags = program.commands[0].options.map((option) => option.attributeName());
  const prefixed = (prefix, keys) => Object.keys(keys).map((key) => prefix + key[0].toUpperCase() + key.slice(1));
  const { backoff, tools, ...settings } = SETTINGS_KEYS;
  const { overrides, ...filters } = TOOLS_KEYS;
  const keys = [
    ...[settings, filters, URL_KEYS, OAUTH_KEYS].flatMap(Object.keys),
    ...prefixed("backoff", BACKOFF_KEYS),
    ...prefixed("tool", TOOL_OVERRIDE_KEYS),
  ];
  const renamed = { roots: "root", headers: "header", scopes: "scope", grant: "clientCredentials", url: "urlEnv" };
  // These say whether a server runs, and for which clients. `wrap` runs it for the one client that started it.
  const aboutSharing = ["enabled", "isolation", "capabilities", "maxClients"];
  expect(keys.filter((key) => !flags.includes(renamed[key] ?? key))).toEqual(aboutSharing);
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
