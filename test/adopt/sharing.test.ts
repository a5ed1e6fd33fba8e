// What `import --install` keeps of a client's behaviour, and what it says of the rest.
import { expect, test } from "vitest";
import { planImport } from "../../src/adopt/import/plan.ts";
import { readOwnConfig } from "../../src/adopt/own-config.ts";
import { runUpkeep } from "../support/upkeep.ts";
import { scratchHome } from "./scratch-home.ts";

const CURSOR = "home/.cursor/mcp.json";

test("a local server keeps its folder, and no time limit is tighter than any of its clients'", async () => {
  const { write, install, servers } = scratchHome();
  write("home/.claude.json", { mcpServers: { both: { command: "x" } } });
  write("home/.gemini/settings.json", {
    mcpServers: { both: { command: "x", timeout: 5_000 }, slow: { command: "y" } },
  });
  write("home/.codex/config.toml", '[mcp_servers.remote]\nurl = "https://a.example/mcp"\ntool_timeout_sec = 7200\n');
  await install();
  const { both, slow, remote, ...others } = servers();
  expect(others).toEqual({});
  expect(both).toMatchObject({ isolation: "project", callTimeout: "24d", maxCallTime: "24d" });
  expect(slow).toMatchObject({ callTimeout: "600s", startTimeout: "600s", waitTimeout: "600s" });
  expect(remote).toMatchObject({ startTimeout: "60s", maxCallTime: "24d" });
  expect(remote.isolation).toBeUndefined();
});

test("a plain import keeps Gemini CLI's default call timeout", async () => {
  const { home, at, write, find } = scratchHome();
  write("home/.gemini/settings.json", { mcpServers: { a: { command: "x" }, b: { command: "y", timeout: 5_000 } } });
  const { servers } = planImport((await find()).files, await readOwnConfig(home, {}), { install: false, cwd: at("") });
  expect(servers.map(({ entry }) => entry.callTimeout)).toEqual(["600s", 5_000]);
});

test("the plan says what changes, and is the same in a dry run", async () => {
  const { home, at, write, read } = scratchHome();
  const mcpServers = { a: { command: "x" }, mine: { command: "y" }, remote: { url: "https://a.example/mcp" } };
  const file = write(CURSOR, { mcpServers });
  const env = { HOME: at("home"), AWS_REGION: "some-value", MY_SETTING: "some-value" };
  const run = (...args) => runUpkeep(["import", "--install", "--no-warm", file, ...args], { home, env });
  expect(await run("--skip", "typo")).toMatchObject({ code: 2, stderr: expect.stringContaining('"typo"') });

  const [plan] = (await run("--skip", "mine", "--dry-run")).stdout.split("\nThis was a dry run");
  expect(plan).toMatch(/remote +import .*State will be shared.*won't be passed on: [^\n]*MY_SETTING.*--skip NAME/s);
  expect(plan).not.toMatch(/some-value|AWS_REGION/);
  expect((await run("--skip", "mine")).stdout.slice(0, plan.length)).toBe(plan);
  expect(JSON.parse(read(CURSOR)).mcpServers).toMatchObject({ mine: mcpServers.mine, remote: mcpServers.remote });
});

test("a server that is added again replaces its orphan, but not one that another client still uses", async () => {
  const { write, servers, cli } = scratchHome();
  const other = write("home/.gemini/settings.json", { mcpServers: { used: { command: "old" } } });
  const file = write(CURSOR, { mcpServers: { alone: { command: "old" }, used: { command: "old" } } });
  await cli("import", "--install", "--no-warm", file, other);
  write(CURSOR, { mcpServers: { alone: { command: "new" }, used: { command: "new" } } });
  expect((await cli("import", "--install", "--no-warm", file)).stdout).toContain("replaces its earlier definition");
  const commands = Object.entries(servers()).map(([name, { command }]) => [name, command]);
  expect(Object.fromEntries(commands)).toEqual({ alone: "new", used: "old", "used-cursor": "new" });
});
