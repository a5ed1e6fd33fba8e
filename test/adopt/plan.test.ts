// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are clients' placeholders
import { expect, test } from "vitest";
import { runsUpkeep } from "../../src/adopt/obstacles.ts";
import { dependsOnFolder } from "../../src/adopt/project.ts";
import { scratchHome } from "./scratch-home.ts";

const CURSOR = "home/.cursor/mcp.json";
const DESKTOP = "home/.config/Claude/claude_desktop_config.json";
const ADDED = { lazy: true, capabilities: "client", isolation: "project", callTimeout: "24d", maxCallTime: "24d" };

test("each installed entry has its dialect's shape, forwards its variables and keeps its client's keys", async () => {
  const { home, find, install, servers } = scratchHome({ samples: true });
  await install();
  const raws = (await find()).files.flatMap(({ entries }) => entries.map(({ name, raw }) => [name, raw]));
  const entry = Object.fromEntries(raws);
  const args = (...words: string[]) => ["/upkeep/cli/main.js", "attach", ...words];
  const stdio = (name: string, env = {}) => ({
    command: "/node",
    args: args(name),
    env: { ...env, UPKEEP_HOME: home },
  });

  expect(entry.web).toEqual({
    type: "stdio",
    ...stdio("web", { UPKEEP_INPUT_SEARCH_KEY: "${input:search-key}" }),
    args: args("web", "--folder", "${workspaceFolder}"),
  });
  expect(entry.tracker).toEqual({
    type: "stdio",
    timeout: 90_000,
    ...stdio("tracker", { API_TOKEN: "${API_TOKEN}", TRACKER_URL: "${TRACKER_URL:-}" }),
  });
  expect(entry.docs).toMatchObject({ ...stdio("docs"), env_vars: ["API_TOKEN", "DOCS_REGION"] });
  expect(entry.everything).toEqual({
    type: "local",
    command: ["/node", ...args("everything")],
    environment: { API_TOKEN: "{env:API_TOKEN}", UPKEEP_HOME: home },
    timeout: 20_000,
  });
  expect(entry.tickets).toEqual({
    type: "local",
    tools: ["*"],
    timeout: 400_000,
    ...stdio("tickets", { API_TOKEN: "${API_TOKEN}" }),
  });
  expect(entry.slides).toMatchObject({ cmd: "/node", args: args("slides"), env_keys: ["API_TOKEN"] });
  expect(entry.slides.envs).toEqual({ UPKEEP_HOME: home });
  expect(entry.fetch.command).toEqual({ path: "/node", args: args("fetch"), env: { UPKEEP_HOME: home } });
  expect(entry.design).toEqual({
    ...stdio("design", { API_TOKEN: "${env:API_TOKEN}" }),
    disabledTools: ["delete_file"],
  });
  expect(servers().design.tools).toBeUndefined();
  expect(entry.time).toEqual({ command: "uvx", args: ["mcp-server-time"], disabled: true });
  expect(servers().time.enabled).toBe(false);
});

test("only identical definitions are merged", async () => {
  const { write, install, servers } = scratchHome();
  write(DESKTOP, { mcpServers: { same: { command: "x" }, db: { command: "x", env: { K: "1" } } } });
  write(CURSOR, {
    mcpServers: { same: { type: "stdio", command: "x", args: [] }, db: { command: "x", env: { K: "2" } } },
  });
  const { entries } = await install();
  expect(servers()).toEqual({
    same: { command: "x", ...ADDED },
    db: { command: "x", env: { K: "1" }, ...ADDED },
    "db-cursor": { command: "x", env: { K: "2" }, ...ADDED },
  });
  expect(entries.at(-1)?.notes).toEqual(['kept as "db-cursor": a different server has its name']);
});

test("a server that is enabled later is enabled in upkeep's config by the next import", async () => {
  const { write, install, servers } = scratchHome();
  write(CURSOR, { mcpServers: { a: { command: "x", disabled: true } } });
  expect((await install()).entries).toMatchObject([{ outcome: "imported" }]);
  write(CURSOR, { mcpServers: { a: { command: "x", disabled: false } } });
  expect((await install()).entries).toMatchObject([{ outcome: "installed" }]);
  expect(servers()).toEqual({ a: { command: "x", ...ADDED } });
});

test.each([
  [{ url: "https://a.example/mcp", oauth: { clientId: "id" } }, /login settings/],
  [{ command: "x", args: ["${command:pick}"] }, /only its own client/],
  [{ url: "https://a.example/mcp", headersHelper: "x" }, /command for its headers/],
  [{ command: "x", sandboxEnabled: true }, /sandbox/],
  [{ command: "x", cwd: "tools" }, /relative/],
  [{ args: ["x"] }, /neither/],
])("%j is left to its client", async (entry, reason) => {
  const { write, install } = scratchHome();
  write("home/.config/Code/User/mcp.json", { servers: { a: entry } });
  expect(await install()).toMatchObject({
    entries: [{ outcome: "left", notes: [expect.stringMatching(reason)] }],
    backups: [],
  });
});

test.each([
  [true, "npx -y fs ."],
  [true, "node --db=data.sqlite"],
  [true, "bin/server"],
  [true, "uv run server"],
  [true, "node ${workspaceFolder}"],
  [false, "npx -y @scope/server /srv/data ${userHome}/a.js"],
  [false, "docker run -i ghcr.io/acme/server"],
  [false, "C:\\bin\\server.exe https://a.example/b.json"],
])("dependsOnFolder is %s for %s", (expected, line) => {
  const [command, ...args] = line.split(" ");
  expect(dependsOnFolder({ command, args }, scratchHome().at("."))).toBe(expected);
});

test.each([
  [true, "npx -y mcp-upkeep@1 wrap -- x"],
  [true, "upkeep.cmd attach"],
  [false, "npx building-upkeep serve"],
])("runsUpkeep is %s for %s", (expected, line) => {
  const [command, ...args] = line.split(" ");
  expect(runsUpkeep({ command, args })).toBe(expected);
});

test("Claude Code's headersHelper is imported, to run in its project", async () => {
  const { write, install, servers } = scratchHome();
  const entry = { type: "http", url: "http://127.0.0.1:9/mcp", headersHelper: `./headers.sh \${A}` };
  write("home/.claude.json", { projects: { "/code/app": { mcpServers: { a: entry } } } });
  await install();
  expect(servers()).toMatchObject({ a: { headersHelper: entry.headersHelper, cwd: expect.stringMatching(/app$/) } });
});
