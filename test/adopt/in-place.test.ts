import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { expect, onTestFinished, test } from "vitest";
import { writeLauncher } from "../../src/adopt/launcher.ts";
import { scriptedHttp, scriptedStdio } from "../support/scripted.ts";
import { UPKEEP_BIN } from "../support/upkeep.ts";
import { scratchHome } from "./scratch-home.ts";

const CURSOR = "home/.cursor/mcp.json";
const CODEX = "home/.codex/config.toml";
const LIMITS = ["--call-timeout", "28h", "--max-call-time", "28h"];

async function connect(entry) {
  const client = new Client({ name: "editor", version: "1.0.0" });
  await client.connect(new StdioClientTransport({ ...entry, stderr: "ignore" }));
  onTestFinished(() => client.close());
  return client;
}

const serversIn = (text) => JSON.parse(text).mcpServers;

test("an adopted server runs under upkeep, and eject restores it after UPKEEP_HOME is gone", async () => {
  const { home, at, write, read, cli } = scratchHome();
  const { entry } = scriptedStdio();
  const mcpServers = { notes: { ...entry, env: { A: "1" }, autoApprove: ["echo"] }, off: { ...entry, disabled: true } };
  write(CURSOR, { mcpServers });
  const before = read(CURSOR);

  expect((await cli("adopt", "--dry-run")).stdout).toMatch(/notes +adopt\n +off +leave alone +it is switched off/);
  expect(read(CURSOR)).toBe(before);
  expect(await cli("adopt")).toMatchObject({ code: 0, stderr: "" });
  const { notes, off } = serversIn(read(CURSOR));
  const args = ["wrap", "--adopted", "--name", "notes", ...LIMITS, "--", entry.command, ...entry.args];
  expect(notes).toEqual({ ...mcpServers.notes, command: at("state/bin/upkeep"), args });
  expect(off).toEqual(mcpServers.off);
  expect((await cli("adopt")).stdout).toMatch(/notes +runs upkeep already/);

  const client = await connect(notes);
  expect((await client.listTools()).tools).not.toEqual([]);
  expect((await cli("status")).stdout).toMatch(/notes +ready/);
  await client.close();

  rmSync(home, { recursive: true });
  expect((await cli("eject")).stdout).toMatch(/notes +restored/);
  expect(serversIn(read(CURSOR))).toEqual(mcpServers);
});

test("every sample client's file means the same after adopt and eject", async () => {
  const { find, cli } = scratchHome({ samples: true });
  // An entry with no arguments comes back with an empty list of them.
  const plain = (value) => JSON.stringify(value, (_, item) => (Array.isArray(item) && !item.length ? undefined : item));
  const entries = async () => (await find()).files.map((file) => JSON.parse(plain(file.entries.map(({ raw }) => raw))));
  const before = await entries();
  const paths = (await find()).files.map(({ path }) => path);

  const report = JSON.parse((await cli("adopt", "--json", ...paths)).stdout);
  expect(report.problems).toEqual([]);
  const adopted = report.entries.filter(({ outcome }) => outcome === "adopted");
  expect(new Set(adopted.map(({ client }) => client))).toEqual(new Set(report.entries.map(({ client }) => client)));
  expect(JSON.parse((await cli("eject", "--json")).stdout).entries).toHaveLength(adopted.length);
  expect(await entries()).toEqual(before);
});

test("a remote server gets its headers, which are not among the arguments", async () => {
  const { write, read, cli } = scratchHome();
  const seen = new Set();
  const { entry } = await scriptedHttp({ intercept: (_, __, request) => void seen.add(request.headers.authorization) });
  const remote = { type: "http", url: entry.url, headers: { Authorization: "Bearer pa$$word-${x" } };
  const login = { type: "http", url: "https://login.invalid/mcp" };
  write(CURSOR, { mcpServers: { remote, login } });

  expect((await cli("adopt")).stdout).toMatch(/login +leave alone +its client may hold a login/);
  const adopted = serversIn(read(CURSOR)).remote;
  expect(adopted.type).toBe("stdio");
  expect(adopted.args.join(" ")).not.toContain("word");
  await (await connect(adopted)).listTools();
  expect([...seen]).toEqual([remote.headers.Authorization]);
  await cli("eject");
  expect(serversIn(read(CURSOR))).toEqual({ remote, login });
});

test("Codex passes on the variables that hold its headers, and keeps its longer time limits", async () => {
  const { write, read, find, cli } = scratchHome();
  const lines = ['url = "https://docs.invalid/mcp"', 'bearer_token_env_var = "TOKEN"', "startup_timeout_sec = 300"];
  write(CODEX, `# Mine.\n[mcp_servers.docs]\n${lines.join("\n")}\nenv_http_headers = { X-Team = "TEAM" }\n`);
  const entry = async () => (await find()).files[0].entries[0].raw;
  const before = await entry();

  await cli("adopt");
  expect(await entry()).toMatchObject({ env_vars: ["TEAM", "TOKEN"], startup_timeout_sec: 300 });
  expect((await entry()).args.join(" ")).toMatch(/--start-timeout 5m .* --header-env X-Team=TEAM --header Auth/);
  await cli("eject");
  expect(await entry()).toEqual(before);
  expect(read(CODEX)).toContain("# Mine.");
});

test("a file that git tracks is changed only when named, and then gets no path of this machine", async () => {
  const { at, write, read, cli } = scratchHome();
  const file = write(CURSOR, { mcpServers: { a: { command: "npx", args: ["some-server"] } } });
  for (const args of [
    ["init", "-q"],
    ["add", "."],
  ])
    execFileSync("git", args, { cwd: at("home") });
  const before = read(CURSOR);

  expect((await cli("adopt")).stdout).toContain("git tracks the file");
  expect(read(CURSOR)).toBe(before);
  await cli("adopt", file);
  expect(serversIn(read(CURSOR)).a.command).toBe("upkeep");
  expect(read(CURSOR)).not.toContain(at(""));
});

test("eject keeps later edits, names the flags that end, and leaves alone what was wrapped by hand", async () => {
  const { write, read, cli } = scratchHome();
  const byHand = { command: "upkeep", args: ["wrap", "--exclude", "drop", "--", "db"] };
  const edited = { command: "/old/bin/upkeep", args: ["wrap", "--adopted", "--pin", "--", "db", "--", "x"], cwd: "/a" };
  const empty = { command: "upkeep", args: ["wrap", "--adopted", "--name", "empty", "--"] };
  write(CURSOR, { mcpServers: { byHand, edited, empty } });

  const { code, stdout, stderr } = await cli("eject");
  expect(stdout).toMatch(/edited +restored, without --pin/);
  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining(`"empty" can't be restored`) });
  expect(serversIn(read(CURSOR))).toEqual({ byHand, edited: { command: "db", args: ["--", "x"], cwd: "/a" }, empty });
});

test("eject finds a URL among added flags, and names the headers and variables that it can't keep", async () => {
  const { write, read, cli } = scratchHome();
  const url = "http://127.0.0.1:1/mcp";
  const args = ["wrap", "--adopted=url", "--pin", url, "--header", "X-Mine: hunter2"];
  write(CURSOR, { mcpServers: { a: { command: "upkeep", args, env: { EXTRA: "1" } } } });

  expect((await cli("eject")).stdout).toMatch(/restored, without --pin, the header X-Mine, EXTRA\n$/);
  expect(serversIn(read(CURSOR))).toEqual({ a: { url } });
});

test("OpenCode's oauth switch is kept out of a local entry, and comes back", async () => {
  const { write, read, cli } = scratchHome();
  const mcp = { a: { type: "remote", url: "http://127.0.0.1:1/mcp", oauth: false } };
  const file = "home/.config/opencode/opencode.json";
  write(file, { mcp });

  await cli("adopt");
  expect(JSON.parse(read(file)).mcp.a).toEqual({ type: "local", command: expect.any(Array) });
  await cli("eject");
  expect(JSON.parse(read(file))).toEqual({ mcp });
});

test("entries that would behave differently are left alone, each with its reason", async () => {
  const { write, cli } = scratchHome();
  const mcpServers = {
    "my.key": { command: "db", env: { "my.key": "1" } },
    NODE_OPTIONS: { command: "db", env: { NODE_OPTIONS: "--inspect" } },
    arguments: { command: "npx -y db" },
    secret: { url: "http://127.0.0.1:1/mcp?key=hunter2" },
  };
  write(CURSOR, { mcpServers });
  const left = (name) => ({ name, outcome: "left", notes: [expect.stringContaining(name)] });
  expect(JSON.parse((await cli("adopt", "--json")).stdout).entries).toMatchObject(Object.keys(mcpServers).map(left));
});

test("adopting again repairs the launcher, and entries that name another one", async () => {
  const { at, home, write, read, cli } = scratchHome();
  await writeLauncher({ node: "/gone/node", script: "/gone/main.js", home });
  write(CURSOR, { mcpServers: { a: { command: "/old/bin/upkeep", args: ["wrap", "--adopted", "--", "db"] } } });

  expect((await cli("adopt")).stdout).toMatch(/a +repair/);
  expect(serversIn(read(CURSOR)).a.command).toBe(at("state/bin/upkeep"));
  expect(readFileSync(at("state/bin/upkeep"), "utf8")).toContain(UPKEEP_BIN);
});

test("doctor finds entries that can't start upkeep, and passes once they are repaired", async () => {
  const { home, write, read, cli } = scratchHome();
  write(CURSOR, { mcpServers: { a: { command: "db" } } });
  await cli("adopt");
  await writeLauncher({ node: process.execPath, script: "/gone/main.js", home });
  const { a } = serversIn(read(CURSOR));
  write(CURSOR, { mcpServers: { a, b: { command: "/gone/node", args: [UPKEEP_BIN, "attach", "b"] } } });

  const stdout = expect.stringMatching(/✗ a .*no working Node.*upkeep adopt.*✗ b .*\/gone\/node is gone/s);
  expect(await cli("doctor")).toMatchObject({ code: 1, stdout });
  write(CURSOR, { mcpServers: { a } });
  await cli("adopt");
  expect(await cli("doctor")).toMatchObject({ code: 0, stdout: expect.stringContaining("✓ a in Cursor") });
});

test("the launcher skips a Node that is too old, and finds another on the PATH", async () => {
  const { at, home, write } = scratchHome();
  chmodSync(write("it's old/node", "#!/bin/sh\necho v18.20.0\n"), 0o700);
  mkdirSync(at("bin"));
  symlinkSync(process.execPath, at("bin/node"));
  await writeLauncher({ node: at("it's old/node"), script: UPKEEP_BIN, home });

  const env = { PATH: at("bin") };
  expect(execFileSync(at("state/bin/upkeep"), ["--help"], { env, encoding: "utf8" })).toContain("Usage: upkeep");
});

test("without upkeep, the launcher says so and runs a local server directly", async () => {
  const { at, home } = scratchHome();
  await writeLauncher({ node: process.execPath, script: at("gone/main.js"), home });
  // The launcher is on the PATH, and must not take itself for upkeep.
  const options = { env: { PATH: at("state/bin") }, input: "hello", encoding: "utf8" } as const;
  const run = (...args) => spawnSync(at("state/bin/upkeep"), ["wrap", "--adopted", ...args], options);
  const echo = "process.stdout.write(process.argv[1]); process.stdin.pipe(process.stdout)";

  const stderr = expect.stringContaining("no working Node and upkeep");
  expect(run("--", process.execPath, "-e", echo, "a  b ")).toMatchObject({ status: 0, stdout: "a  b hello", stderr });
  expect(run("--exclude", "drop", "--", process.execPath, "-e", echo, "a")).toMatchObject({ status: 1, stdout: "" });
  expect(run("http://127.0.0.1:1/mcp")).toMatchObject({ status: 1, stdout: "", stderr });
});
