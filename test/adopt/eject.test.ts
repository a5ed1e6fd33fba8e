import { existsSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { eject } from "../../src/adopt/eject.ts";
import { repairInstalled } from "../../src/adopt/import/repair.ts";
import { unwrapEntry, wrapEntry } from "../../src/adopt/in-place/wrap-entry.ts";
import { tidyUp } from "../../src/adopt/lock.ts";
import { ConfigText } from "../../src/adopt/text/config-text.ts";
import { upkeepCallOf } from "../../src/adopt/upkeep-call.ts";
import { scratchHome } from "./scratch-home.ts";

const CURSOR = "home/.cursor/mcp.json";
const mcpServers = { a: { command: "db", args: ["-x"], env: { KEY: "hunter2", SAME: "1" } } };

test("eject warns of the values that have changed in upkeep's config, without showing them", async () => {
  const { write, install, servers, cli } = scratchHome();
  write(CURSOR, { mcpServers });
  await install();
  write("state/config.json", { mcpServers: { a: { ...servers().a, args: [], env: { KEY: "hunter3", SAME: "1" } } } });
  const { code, stdout, stderr } = await cli("eject");
  expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringContaining("its own args, env.KEY, which") });
  expect(stdout + stderr).not.toContain("hunter");
});

test("eject fails on a missing file, and on an installed entry whose record is lost", async () => {
  const { home, at, write, install } = scratchHome();
  const file = write(CURSOR, { mcpServers });
  await install();
  rmSync(home, { recursive: true });
  const { problems } = await eject({ home, files: [at("typo.json"), file] });
  expect(problems.map(({ message }) => message).join("\n")).toMatch(
    /typo.json does not exist\n.*"a" can't be restored/,
  );
});

test("an entry that names Node by its path gets the launcher, and is still ejected byte for byte", async () => {
  const { home, write, read, install, launcher } = scratchHome();
  const file = write(CURSOR, { mcpServers });
  const before = read(CURSOR);
  await install();
  await repairInstalled({ home, launcher: [launcher()], dryRun: false, isWanted: () => true });
  expect(JSON.parse(read(CURSOR)).mcpServers.a.command).toBe(launcher());
  expect(await eject({ home, files: [file] })).toMatchObject({ problems: [], entries: [{ changed: undefined }] });
  expect(read(CURSOR)).toBe(before);
});

test.each([
  [`${CURSOR}.123456`, false],
  [CURSOR, true],
])("after a killed write that noted %s, the file is kept: %s", async (path, isKept) => {
  const { home, write } = scratchHome();
  const [file, other] = [write(path, "secret"), write(`${CURSOR}.1`, "mine")];
  const note = write("state/unfinished-write", `1 ${file}`);
  await tidyUp(home);
  expect([file, other, note].map(existsSync)).toEqual([isKept, true, false]);
});

test.each([
  ["jsonc", '{ "a": { "args": [\r\n\t"x", // Why.\r\n\t"y"\r\n] } }', '[\r\n\t"w",\r\n\t"x", // Why.'],
  ["toml", "[a]\nargs = [\n  'x', # Why.\n  'y',\n]\n", "[\n  \"w\",\n  'x', # Why."],
  ["yaml", "a:\n  args:\n  - x # Why.\n  - y\n", '  - "w"\n  - x # Why.'],
  ["yaml", "a: { args: [x,y] }\n", '["w", x,y]'],
] as const)("a list keeps its layout when its front changes, in %s: %j", (syntax, text, expected) => {
  const config = new ConfigText("file", syntax, text);
  config.set(["a"], { args: ["w", "x", "y"] });
  expect(config.text).toContain(expected);
  config.set(["a"], { args: ["x", "y"] });
  expect(config.text).toBe(text);
});

const goose = { type: "streamable_http", uri: "https://a.example/mcp", envs: { A: "1" }, env_keys: ["B"] };

test.each([
  ["goose", { ...goose, headers: { Authorization: `Bearer \${B}`, "X-Key": "hunter2" } }],
  ["goose", { ...goose, uri: "https://a.example/mcp?key=hunter2" }],
  ["goose", { ...goose, uri: `https://a.example/mcp?key=\${B}` }],
  ["goose", { ...goose, headers: { "X-Key": `hunter2\${UNLISTED}` } }],
  ["gemini", { httpUrl: "https://me:hunter2@a.example/mcp" }],
  ["mcpproxy", { name: "a", protocol: "http", url: "https://a.example/mcp?key=hunter2" }],
] as const)("a remote entry of %s shows no secret in its arguments, and comes back: %j", (client, raw) => {
  const entry = { url: raw.uri ?? raw.httpUrl ?? raw.url, headers: raw.headers };
  const wrapped = wrapEntry(client, { name: "a", raw, entry }, ["upkeep"]);
  const call = upkeepCallOf(wrapped);
  expect(call.args.join(" ")).not.toContain("hunter2");
  expect(unwrapEntry(client, wrapped, call)).toEqual({ fields: raw, dropped: [] });
});
