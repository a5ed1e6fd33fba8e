import { chmodSync, lstatSync, readFileSync, renameSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { uninstall as eject } from "../../src/adopt/import/uninstall.ts";
import { encodeText, type TextFile } from "../../src/config/file.ts";
import { scratchHome } from "./scratch-home.ts";

const CURSOR = "home/.cursor/mcp.json";
const ONE = '{\n  "mcpServers": {\n    "a": {\n      "command": "x",\n      "env": { "K": "v" }\n    }\n  }\n}\n';

const FORMATS: [TextFile["encoding"], boolean, string][] = [
  ["utf-8", false, "\n"],
  ["utf-8", true, "\r\n"],
  ["utf-16le", true, "\r\n"],
  ["utf-16be", false, "\n"],
];

test.each(FORMATS)("every sample is restored byte for byte in %s, BOM %s, %j", async (encoding, bom, lineEnd) => {
  const { home, find, install } = scratchHome({ samples: true });
  const paths = (await find()).files.map(({ path }) => path);
  const saved = paths.map((path) => {
    const bytes = encodeText({ text: readFileSync(path, "utf8").replace(/\r?\n/g, lineEnd), encoding, bom });
    writeFileSync(path, bytes);
    return bytes.toString("hex");
  });
  const contents = () => paths.map((path) => readFileSync(path, "hex"));

  const { backups, problems } = await install();
  expect(problems).toEqual([]);
  const backupOf = (path: string) => backups.find(({ file }) => file === path)?.backup ?? "";
  expect(paths.map((path) => readFileSync(backupOf(path), "hex"))).toEqual(saved);
  const installed = contents();
  for (const [index, bytes] of installed.entries()) expect(bytes).not.toEqual(saved[index]);

  expect((await install()).backups).toEqual([]);
  expect(contents()).toEqual(installed);
  expect((await eject({ home })).problems).toEqual([]);
  expect(contents()).toEqual(saved);
});

test("edits made in between are kept to the byte, toggles and comments in installed entries too", async () => {
  const { home, find, install } = scratchHome({ samples: true });
  const paths = (await find()).files.map(({ path }) => path);
  const edited = (path: string) =>
    readFileSync(path, "utf8")
      .replace('"disabled": false', '"disabled": true')
      .replace('"autoApprove": ["forecast"],', '"autoApprove": ["forecast", "alerts"], // mine')
      .replace("startup_timeout_sec = 20", "startup_timeout_sec = 20\nenabled = false # for now")
      .replace("connect_timeout: 30", "connect_timeout: 31\n    enabled: false")
      .replace('"mcpServers": [', '"mcpServers": [\n    { "name": "first", "command": "x" },')
      .replace('"context_servers": {', '"context_servers": {\n    "mine": { "command": "x" },')
      .replace('"web": {', '"renamed": {');
  const expected = paths.map(edited);
  await install();
  for (const path of paths) writeFileSync(path, edited(path));
  await eject({ home });
  expect(paths.map((path) => readFileSync(path, "utf8"))).toEqual(expected);
});

test("OpenCode 2's entries are installed where they are, and restored", async () => {
  const { home, write, read, install } = scratchHome();
  const file = "project/.opencode/opencode.json";
  write(file, { mcp: { timeout: { startup: 5 }, servers: { a: { type: "local", command: ["x"] } } } });
  const before = read(file);
  await install();
  expect(JSON.parse(read(file)).mcp.servers.a.command).toContain("attach");
  await eject({ home });
  expect(read(file)).toBe(before);
});

test("a client that rewrites its whole file, and a variable added meanwhile, lose nothing", async () => {
  const { home, write, read, install } = scratchHome();
  write(CURSOR, ONE);
  await install();
  const config = JSON.parse(read(CURSOR));
  config.mcpServers.a = { disabled: true, ...config.mcpServers.a, command: "/newer/node" };
  config.mcpServers.a.env.MINE = "1";
  write(CURSOR, JSON.stringify(config));
  await eject({ home });
  expect(JSON.parse(read(CURSOR)).mcpServers.a).toEqual({ disabled: true, command: "x", env: { K: "v", MINE: "1" } });
});

test("an entry that was made to run something else is left alone", async () => {
  const { home, write, read, install } = scratchHome();
  write(CURSOR, ONE);
  await install();
  write(CURSOR, ONE.replace('"x"', '"y"'));
  expect((await eject({ home })).entries).toMatchObject([{ name: "a", outcome: "gone" }]);
  expect(read(CURSOR)).toBe(ONE.replace('"x"', '"y"'));
});

test("a file that is missing for a while can still be ejected, and is forgotten only on request", async () => {
  const { home, write, read, install } = scratchHome();
  const file = write(CURSOR, ONE);
  await install();
  renameSync(file, `${file}.away`);
  expect((await eject({ home })).entries).toMatchObject([{ name: "a", outcome: "missing" }]);
  renameSync(`${file}.away`, file);
  await eject({ home });
  expect(read(CURSOR)).toBe(ONE);

  await install();
  renameSync(file, `${file}.away`);
  expect((await eject({ home, files: [file], forget: true })).entries).toMatchObject([{ outcome: "gone" }]);
  expect((await eject({ home })).entries).toEqual([]);
});

test("a file that no longer parses is not written, and can be ejected once it is fixed", async () => {
  const { home, write, read, install } = scratchHome();
  write(CURSOR, ONE);
  await install();
  const installed = read(CURSOR);
  write(CURSOR, `${installed}}`);
  expect((await eject({ home })).problems).toHaveLength(1);
  expect(read(CURSOR)).toBe(`${installed}}`);
  write(CURSOR, installed);
  await eject({ home });
  expect(read(CURSOR)).toBe(ONE);
});

test("what a client saves during the import is kept, and an entry that changed is not replaced", async () => {
  const { write, read, install } = scratchHome();
  write(CURSOR, { mcpServers: { a: { command: "x" }, b: { command: "x" } } });
  const report = await install(() => write(CURSOR, { n: 1, mcpServers: { a: { command: "y" }, b: { command: "x" } } }));
  expect(report.problems[0]?.message).toMatch(/"a" has changed/);
  expect(JSON.parse(read(CURSOR))).toMatchObject({
    n: 1,
    mcpServers: { a: { command: "y" }, b: { command: "/node" } },
  });
});

test.skipIf(process.platform === "win32")("modes and symlinks stay, and upkeep's own files are private", async () => {
  const { at, write, read, install } = scratchHome();
  const real = write("dotfiles/mcp.json", ONE);
  chmodSync(real, 0o664);
  write("home/.cursor/other", "");
  symlinkSync(real, at(CURSOR));
  const { backups } = await install();
  expect(lstatSync(at(CURSOR)).isSymbolicLink()).toBe(true);
  expect(read("dotfiles/mcp.json")).toContain("attach");
  const files = [real, at("state/config.json"), at("state/installed.json"), backups[0]?.backup ?? ""];
  expect(files.map((file) => statSync(file).mode & 0o777)).toEqual([0o664, 0o600, 0o600, 0o600]);
});

test("a record from a newer upkeep stops an install before anything is written", async () => {
  const { write, read, install } = scratchHome();
  write(CURSOR, ONE);
  write("state/installed.json", { version: 2, installations: [] });
  await expect(install()).rejects.toThrow(/newer upkeep/);
  expect(read(CURSOR)).toBe(ONE);
});
