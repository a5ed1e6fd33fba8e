import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { stablePath } from "../../src/adopt/paths.ts";
import { needsPosix } from "../support/posix.ts";
import { scriptedHttp, scriptedStdio } from "../support/scripted.ts";
import { startUpkeep } from "../support/upkeep.ts";
import { scratchHome } from "./scratch-home.ts";

const CURSOR = "home/.cursor/mcp.json";
const FILESYSTEM = fileURLToPath(
  new URL("../../node_modules/@modelcontextprotocol/server-filesystem/dist/index.js", import.meta.url),
);

test("import installs what works under upkeep, leaves the rest, and caches catalogs", async () => {
  needsPosix("the POSIX launcher");
  const { home, launcher, write, read, servers, cli } = scratchHome();
  const [works, fails, off] = [
    scriptedStdio(),
    scriptedStdio({ exitCode: 3, stderr: "bad hunter2-key" }),
    scriptedStdio(),
  ];
  const login = await scriptedHttp({ intercept: (_, response) => response.writeHead(401).end() });
  const mcpServers = {
    works: works.entry,
    roots: { command: process.execPath, args: [FILESYSTEM] },
    remote: (await scriptedHttp()).entry,
    fails: { ...fails.entry, env: { API_KEY: "hunter2-key" } },
    off: { ...off.entry, disabled: true },
    login: login.entry,
  };
  const file = write(CURSOR, { mcpServers });
  const before = read(CURSOR);

  const { code, stdout, stderr } = await cli("import", "--install", "--json", file);
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  expect(stdout).not.toContain("hunter2");
  expect(JSON.parse(stdout).entries).toMatchObject([
    { name: "works", outcome: "installed", isolation: "project" },
    { name: "roots", outcome: "installed", isolation: "project" },
    { name: "remote", outcome: "installed", isolation: "shared" },
    { name: "fails", outcome: "imported", notes: [expect.stringContaining("code 3")] },
    { name: "off", outcome: "imported" },
    { name: "login", outcome: "imported", notes: [expect.stringContaining("`upkeep login login`")] },
  ]);
  expect(JSON.parse(read(CURSOR)).mcpServers).toMatchObject({
    works: {
      command: launcher(),
      args: ["attach", "works", "--folder", `\${workspaceFolder}`],
      env: { UPKEEP_HOME: home },
    },
    fails: mcpServers.fails,
    login: login.entry,
  });
  expect(servers().login).toMatchObject({ url: login.entry.url });
  expect(off.pids()).toEqual([]);
  const pids = works.pids();
  for (const pid of pids) expect(() => process.kill(pid, 0)).toThrow();

  const upkeep = await startUpkeep(join(home, "config.json"), { home });
  await expect.poll(async () => (await upkeep.status("works")).catalog.tools).toBeGreaterThan(0);
  expect(works.pids()).toEqual(pids);

  expect((await cli("eject")).code).toBe(0);
  expect(read(CURSOR)).toBe(before);
});

test("a dry run starts and writes nothing, and a file that can't be parsed fails the command", async () => {
  const { write, listing, cli } = scratchHome();
  const server = scriptedStdio();
  const files = [write(CURSOR, { mcpServers: { a: server.entry } }), write("bad.json", "{")];
  const before = listing();
  const { code, stdout, stderr } = await cli("import", "--install", "--dry-run", ...files);
  expect(code).toBe(1);
  expect(stdout).toMatch(/a +install/);
  expect(stderr).toContain("bad.json:1");
  expect(listing()).toEqual(before);
  expect(server.pids()).toEqual([]);
});

test("add and remove keep comments, take exact names and lose no edit when run at once", async () => {
  const { write, read, cli } = scratchHome();
  write("state/config.json", '// Mine\n{ "defaults": {} }\n');
  await Promise.all([
    cli("add", "local", "--env", "K=a=b", "--", "npx", "-y", "x"),
    cli("add", "remote", "https://a.example/mcp", "--header", "X-Key: k"),
  ]);
  const servers = () => JSON.parse(read("state/config.json").replace("// Mine", "")).mcpServers;
  expect(servers()).toEqual({
    local: { command: "npx", args: ["-y", "x"], env: { K: "a=b" } },
    remote: { url: "https://a.example/mcp", headers: { "X-Key": "k" } },
  });
  const refusals = await Promise.all([cli("add", "local", "x"), cli("add", "b", "ftp://a"), cli("remove", "Local")]);
  expect(refusals.map(({ code }) => code)).toEqual([2, 2, 4]);
  await cli("remove", "local");
  expect(Object.keys(servers())).toEqual(["remote"]);
  expect(read("state/config.json")).toMatch(/^\/\/ Mine\n/);
});

test("a config that is really a client's file is never edited", async () => {
  needsPosix("symbolic links");
  const { at, write, read, cli } = scratchHome();
  const foreign = '{ "servers": { "a": { "command": "x" } } }';
  write("state/config.json", foreign);
  expect(await cli("add", "b", "y")).toMatchObject({ code: 2, stderr: expect.stringContaining('under "servers"') });
  expect(read("state/config.json")).toBe(foreign);

  const shared = foreign.replace("servers", "mcpServers");
  write("state/config.json", shared);
  mkdirSync(at("home/.cursor"), { recursive: true });
  symlinkSync(at("state/config.json"), at(CURSOR));
  const { code, stderr } = await cli("import", "--install", "--no-warm");
  expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining("are one file") });
  expect(read(CURSOR)).toBe(shared);
});

test.skipIf(process.platform === "win32")("entries name a Node that outlasts a Homebrew upgrade", () => {
  const { at, write } = scratchHome();
  const node = write("brew/Cellar/node@22/22.1.0/bin/node", "");
  expect(stablePath(node)).toBe(node);
  mkdirSync(at("brew/opt"));
  symlinkSync("../Cellar/node@22/22.1.0", at("brew/opt/node@22"));
  expect(stablePath(node)).toBe(at("brew/opt/node@22/bin/node"));
});
