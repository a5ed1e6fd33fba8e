import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { dirname } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { expect, onTestFinished, test } from "vitest";
import { writeLauncher } from "../../src/adopt/launcher.ts";
import { needsPosix } from "../support/posix.ts";
import { scriptedHttp, scriptedStdio } from "../support/scripted.ts";
import { UPKEEP_BIN } from "../support/upkeep.ts";
import { scratchHome } from "./scratch-home.ts";

const CURSOR = "home/.cursor/mcp.json";
const CODEX = "home/.codex/config.toml";
const LIMITS = ["--call-timeout", "24d", "--max-call-time", "24d"];

async function connect(entry) {
  const client = new Client({ name: "editor", version: "1.0.0" });
  await client.connect(new StdioClientTransport({ ...entry, stderr: "ignore" }));
  onTestFinished(() => client.close());
  return client;
}

const serversIn = (text) => JSON.parse(text).mcpServers;

test("an adopted server runs under upkeep, and eject restores it after UPKEEP_HOME is gone", async () => {
  needsPosix("symbolic links");
  const { launcher, at, home, write, read, cli } = scratchHome();
  // Some clients expand the ~ of a command.
  const entry = { ...scriptedStdio().entry, command: "~/node" };
  const mcpServers = { notes: { ...entry, env: { A: "1" }, autoApprove: ["echo"] }, off: { ...entry, disabled: true } };
  write(CURSOR, { mcpServers });
  symlinkSync(process.execPath, at("home/node"));
  const before = read(CURSOR);

  expect((await cli("adopt", "--dry-run")).stdout).toMatch(/notes +adopt\n +off +leave alone +it is switched off/);
  expect(read(CURSOR)).toBe(before);
  expect(await cli("adopt")).toMatchObject({ code: 0, stderr: "" });
  const { notes, off } = serversIn(read(CURSOR));
  const args = ["wrap", "--adopted", "--name", "notes", ...LIMITS, "--", entry.command, ...entry.args];
  expect(notes).toEqual({ ...mcpServers.notes, command: launcher(), args });
  expect(off).toEqual(mcpServers.off);
  expect((await cli("adopt")).stdout).toMatch(/notes +runs upkeep already/);

  const client = await connect({ ...notes, env: { ...notes.env, HOME: at("home") } });
  await client.callTool({ name: "echo", arguments: { text: "hi" } });
  expect((await cli("status")).stdout).toMatch(/notes +ready/);
  await client.close();

  expect(await cli("status")).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("only while their client is open"),
  });
  expect((await cli("why", "notes")).stdout).toMatch(/This is its history.*echo/s);

  rmSync(home, { recursive: true });
  expect(existsSync(launcher())).toBe(true);
  expect((await cli("eject")).stdout).toMatch(/notes +restored/);
  expect(read(CURSOR)).toBe(before);
});

test("every sample client's file is the same after adopt and eject", async () => {
  const { find, cli } = scratchHome({ samples: true });
  const paths = (await find()).files.map(({ path }) => path);
  const texts = () => paths.map((path) => readFileSync(path, "utf8"));
  const before = texts();

  const report = JSON.parse((await cli("adopt", "--json", ...paths)).stdout);
  expect(report.problems).toEqual([]);
  const adopted = report.entries.filter(({ outcome }) => outcome === "adopted");
  expect(new Set(adopted.map(({ client }) => client))).toEqual(new Set(report.entries.map(({ client }) => client)));
  expect(JSON.parse((await cli("eject", "--json")).stdout).entries).toHaveLength(adopted.length);
  expect(texts()).toEqual(before);
});

test("a remote server gets its headers and query, which are not among the arguments", async () => {
  needsPosix("the POSIX launcher");
  const { launcher, home, write, read, adopt, eject } = scratchHome();
  await writeLauncher({ node: process.execPath, script: UPKEEP_BIN, home }, launcher());
  const seen = new Set();
  const { entry } = await scriptedHttp({
    intercept: (_, __, request) => void seen.add(`${request.url} ${request.headers.authorization}`),
  });
  const remote = { type: "http", url: `${entry.url}?word=1`, headers: { Authorization: "Bearer pa$$word-${x" } };
  const login = { type: "http", url: "https://login.invalid/mcp" };
  write(CURSOR, { mcpServers: { remote, login } });

  expect((await adopt()).login).toMatch(/^left: its client may hold a login/);
  const adopted = serversIn(read(CURSOR)).remote;
  expect(adopted.type).toBe("stdio");
  expect(adopted.args.join(" ")).not.toContain("word");
  await (await connect(adopted)).listTools();
  expect([...seen]).toEqual([`/mcp?word=1 ${remote.headers.Authorization}`]);
  await eject();
  expect(serversIn(read(CURSOR))).toEqual({ remote, login });
});

test("Codex passes on the variables that hold its headers, and keeps its longer time limits", async () => {
  const { write, read, find, adopt, eject } = scratchHome();
  const lines = ['url = "https://docs.invalid/mcp"', 'bearer_token_env_var = "TOKEN"', "startup_timeout_sec = 300"];
  write(CODEX, `# Mine.\n[mcp_servers.docs]\n${lines.join("\n")}\nenv_http_headers = { X-Team = "TEAM" }\n`);
  const entry = async () => (await find()).files[0].entries[0].raw;
  const before = await entry();

  await adopt();
  expect(await entry()).toMatchObject({ env_vars: ["TEAM", "TOKEN"], startup_timeout_sec: 300 });
  expect((await entry()).args.join(" ")).toMatch(
    /--start-timeout 300s --wait-timeout 300s .* --header-env X-Team=TEAM --header Auth/,
  );
  await eject();
  expect(await entry()).toEqual(before);
  expect(read(CODEX)).toContain("# Mine.");
});

test("a file that git tracks is changed only when named, and then gets no path of this machine", async () => {
  const { at, write, read, adopt, cli } = scratchHome();
  const file = write(CURSOR, { mcpServers: { a: { command: "npx", args: ["some-server"] } } });
  for (const args of [
    ["init", "-q"],
    ["add", "."],
  ])
    execFileSync("git", args, { cwd: at("home") });
  const before = read(CURSOR);

  expect((await adopt()).a).toContain("left: git tracks the file");
  expect(read(CURSOR)).toBe(before);
  await cli("adopt", file);
  expect(serversIn(read(CURSOR)).a.command).toBe("upkeep");
  expect(read(CURSOR)).not.toContain(at(""));
});

test("a file counts as tracked if git can't read its repository", async () => {
  const { write, adopt } = scratchHome();
  write("project/.git", "gitdir: gone");
  write("project/.mcp.json", { mcpServers: { a: { command: "db" } } });
  expect((await adopt()).a).toContain("left: git tracks the file");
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
  const { write, read, adopt, eject } = scratchHome();
  const mcp = { a: { type: "remote", url: "http://127.0.0.1:1/mcp", oauth: false } };
  const file = "home/.config/opencode/opencode.json";
  write(file, { mcp });

  await adopt();
  expect(JSON.parse(read(file)).mcp.a).toEqual({ type: "local", command: expect.any(Array) });
  await eject();
  expect(JSON.parse(read(file))).toEqual({ mcp });
});

test("entries that would behave differently are left alone, each with its reason", async () => {
  const { write, adopt } = scratchHome();
  const mcpServers = {
    options: { command: "db", env: { NODE_OPTIONS: "--inspect" } },
    words: { command: "npx -y db" },
    path: { command: write("Code - Insiders/db", "") },
  };
  write(CURSOR, { mcpServers });
  expect(await adopt()).toEqual({
    options: expect.stringMatching(/^left: .*NODE_OPTIONS/),
    words: expect.stringMatching(/^left: .*arguments/),
    path: expect.stringMatching(/^adopted/),
  });
});

test.each([
  [CURSOR, { mcpServers: { a: { command: "db" }, b: { command: "db", args: [] } } }],
  ["home/.config/zed/settings.json", { context_servers: { a: { command: { path: "db" } } } }],
  ["home/.config/opencode/opencode.json", { mcp: { a: { type: "local", command: ["db"] } } }],
  [CURSOR, { mcpServers: { a: { type: "http", url: "http://localhost:1/mcp", headers: {} } } }],
])("without its record, an entry with a missing or empty key comes back as it was in %s", async (file, config) => {
  const { home, write, read, adopt, eject } = scratchHome();
  write(file, config);
  expect((await adopt()).a).toMatch(/^adopted/);
  rmSync(home, { recursive: true });
  await eject();
  expect(JSON.parse(read(file))).toEqual(config);
});

test("doctor tries each adopted server once, unless it is switched off or its file was never adopted", async () => {
  const { write, read, adopt, cli } = scratchHome();
  const [crashes, other] = [scriptedStdio({ exitCode: 3 }), scriptedStdio()];
  const keyed = { ...other.entry, env: { ...other.entry.env, KEY: `\${env:UNSET}` } };
  write(CURSOR, { mcpServers: { crashes: crashes.entry, keyed, off: other.entry } });
  write("home/.claude.json", { mcpServers: { crashes: crashes.entry } });
  await adopt();
  const adopted = serversIn(read(CURSOR));
  write(CURSOR, { mcpServers: { ...adopted, off: { ...adopted.off, disabled: true } } });
  write("home/.gemini/settings.json", { mcpServers: { foreign: adopted.off } });

  const { code, stdout } = await cli("doctor", "--json");
  expect(code).toBe(1);
  expect(JSON.parse(stdout).servers).toMatchObject([
    { name: "crashes", verdict: "broken", cause: { kind: "exited" } },
    { name: "keyed", verdict: "untried" },
    { name: "foreign", verdict: "untried" },
  ]);
  expect(other.pids()).toEqual([]);
});

test("adopting again repairs the launcher, and entries that name another one", async () => {
  needsPosix("the POSIX launcher");
  const { launcher, home, write, read, cli } = scratchHome();
  await writeLauncher({ node: "/gone/node", script: "/gone/main.js", home }, launcher());
  write(CURSOR, { mcpServers: { a: { command: "/old/bin/upkeep", args: ["wrap", "--adopted", "--", "db"] } } });

  expect((await cli("adopt")).stdout).toMatch(/a +repair/);
  expect(serversIn(read(CURSOR)).a.command).toBe(launcher());
  expect(readFileSync(launcher(), "utf8")).toContain(UPKEEP_BIN);
});

test("doctor finds entries that can't start upkeep, and passes once they are repaired", async () => {
  needsPosix("the POSIX launcher");
  const { launcher, home, write, read, adopt, cli } = scratchHome();
  write(CURSOR, { mcpServers: { a: scriptedStdio().entry } });
  await adopt();
  await writeLauncher({ node: process.execPath, script: "/gone/main.js", home }, launcher());
  const { a } = serversIn(read(CURSOR));
  const b = { command: "/gone/node", args: [UPKEEP_BIN, "attach", "b"] };
  const running = (...args) => ({ command: process.execPath, args: [UPKEEP_BIN, ...args] });
  const [c, d, e] = [running("wrap", "--", "/gone/npx"), running("wrap", "--pni", "x"), running("attach", "e")];
  write(CURSOR, { mcpServers: { a, b, c, d, e } });

  const stdout = expect.stringMatching(
    /✗ a .*no working Node.*upkeep adopt.*✗ b .*\/gone\/node is gone.*npx is gone.*'--pni'.*no server named "e"/s,
  );
  expect(await cli("doctor")).toMatchObject({ code: 1, stdout });
  write(CURSOR, { mcpServers: { a } });
  await cli("adopt");
  expect(await cli("doctor")).toMatchObject({ code: 0, stdout: expect.stringContaining("✓ a in Cursor") });
});

test("the launcher skips a Node that is too old, and finds another on the PATH", async () => {
  needsPosix("a POSIX shell");
  const { launcher, at, home, write } = scratchHome();
  chmodSync(write("it's old/node", "#!/bin/sh\necho v18.20.0\n"), 0o700);
  mkdirSync(at("bin"));
  symlinkSync(process.execPath, at("bin/node"));
  await writeLauncher({ node: at("it's old/node"), script: UPKEEP_BIN, home }, launcher());

  const env = { PATH: at("bin") };
  expect(execFileSync(launcher(), ["--help"], { env, encoding: "utf8" })).toContain("Usage: upkeep");
});

test("without upkeep, the launcher says so and runs a local server directly", async () => {
  needsPosix("symbolic links");
  const { launcher, at, home } = scratchHome();
  await writeLauncher({ node: process.execPath, script: at("gone/main.js"), home }, launcher());
  // The launcher is on the PATH, and must not take itself for upkeep.
  const options = { env: { PATH: dirname(launcher()), HOME: at("home") }, input: "hello", encoding: "utf8" } as const;
  const run = (...args) => spawnSync(launcher(), ["wrap", "--adopted", ...args], options);
  const echo = "process.stdout.write(process.argv[1]); process.stdin.pipe(process.stdout)";

  const stderr = expect.stringContaining("no working Node and upkeep");
  expect(run("--", process.execPath, "-e", echo, "a  b ")).toMatchObject({ status: 0, stdout: "a  b hello", stderr });
  symlinkSync(process.execPath, at("home/my node"));
  const warned = { stdout: "ahello", stderr: expect.stringMatching(/--pin has no effect.*--exclude has no effect/s) };
  expect(run("--pin", "--exclude", "drop", "--", "~/my node", "-e", echo, "a")).toMatchObject(warned);
  expect(run("http://127.0.0.1:1/mcp")).toMatchObject({ status: 1, stdout: "", stderr });
});

test.skipIf(!existsSync("/bin/bash"))("the launcher passes on variables of any name", async () => {
  needsPosix("a POSIX shell");
  const { at, home, launcher } = scratchHome();
  await writeLauncher({ node: process.execPath, script: at("gone/main.js"), home }, launcher());
  const args = ["wrap", "--", process.execPath, "-p", 'process.env["my.key"] + process.env["a-b"]'];
  expect(spawnSync(launcher(), args, { env: { "my.key": "1", "a-b": "2" }, encoding: "utf8" }).stdout).toBe("12\n");
});

test("a server without credentials is asked whether it needs a login only with --remote", async () => {
  const { write, adopt, eject, cli } = scratchHome();
  let requests = 0;
  const intercept = (_, response) => {
    requests++;
    return response.writeHead(401).end();
  };
  const [open, login] = [(await scriptedHttp()).entry, (await scriptedHttp({ intercept })).entry];
  write(CURSOR, { mcpServers: { open, login, far: { url: `\${env:UNSET}` } } });
  expect((await adopt()).login).toMatch(/^adopted: .*`upkeep login`/);
  expect(requests).toBe(0);

  await eject();
  const { stdout } = await cli("adopt", "--remote");
  expect(stdout).toMatch(
    /open +adopt .*login +leave alone +it needs a login.*far +leave alone +it could not be asked/s,
  );
});

test("add --client writes the entry that adopt would, to every client or to none", async () => {
  needsPosix("clients' POSIX paths");
  const { write, read, find, listing, eject, cli } = scratchHome();
  write(CODEX, '# Mine.\nmodel = "a"');
  write("home/.config/goose/config.yaml", "# Mine.\nextensions: {}\n");
  const add = (...clients) => cli("add", "db", ...clients.flatMap((name) => ["--client", name]), "--", "db", "-x");

  expect(await add("all", "opencode")).toMatchObject({ code: 0, stderr: "" });
  expect(read(CODEX)).toMatch(/^# Mine.\nmodel = "a"\n\n\[mcp_servers.db\]\n.*"wrap", "--adopted"/s);
  const files = listing();
  expect(files).not.toContain("state/config.json");
  expect(await add("cursor", "codex")).toMatchObject({ code: 2, stderr: expect.stringContaining('"db" already') });
  expect(listing()).toEqual(files);
  await eject();
  const entries = (await find()).files.map(({ entries }) => entries[0].entry);
  expect(entries).toMatchObject(Array(3).fill({ command: "db", args: ["-x"] }));
});
