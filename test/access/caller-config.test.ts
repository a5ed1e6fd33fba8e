// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are config placeholders
import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { findTarget } from "../../src/cli/login/target.ts";
import { effectiveConfig } from "../../src/config/effective.ts";
import { readEntry } from "../../src/config/entry.ts";
import { loadConfig } from "../../src/config/load.ts";
import { DEFAULT_FLEET_SETTINGS } from "../../src/config/settings.ts";
import { scratchFolder } from "../support/scratch.ts";
import { configFile } from "../support/upkeep.ts";

const KEY = "${caller:KEY}";
const SITE = "https://mcp.example.com";
const read = (entry) => readEntry("s", entry, { env: { OTHER: "other" }, folder: resolve("/config") });
const launchWith = (entry, value) => read(entry).perCaller.read(new Map([["KEY", value]])).launch;

test("an entry has no launch without a caller, and names the values that it needs", () => {
  const { launch, perCaller } = read({ url: `${SITE}/\${caller:ORG}`, headers: { authorization: `Bearer ${KEY}` } });
  expect(perCaller.names).toEqual(["KEY", "ORG"]);
  expect(launch).toMatchObject({ kind: "broken", hint: expect.stringContaining("--set KEY --set ORG") });
  expect(read({ command: "server", args: [`$${KEY}`] }).launch.args).toEqual([KEY]);
});

test("a value is data wherever it stands", () => {
  const value = '${OTHER} ${cmd:false} $& a/b?c#d@e"f';
  const encoded = encodeURIComponent(value);
  const env = { KEY, COPY: `x${KEY}`, JSON: `{"key":"${KEY}"}`, DB: `postgres://me:${KEY}@db/main` };
  const command = launchWith({ command: "server", args: ["--key", "${KEY}"], env }, value);
  expect(command.args).toEqual(["--key", value]);
  expect(command.env).toEqual({
    KEY: value,
    COPY: `x${value}`,
    JSON: JSON.stringify({ key: value }),
    DB: `postgres://me:${encoded}@db/main`,
  });
  expect(launchWith({ url: `${SITE}/${KEY}/mcp?k=${KEY}`, headers: { "X-Key": KEY } }, value)).toMatchObject({
    url: `${SITE}/${encoded}/mcp?k=${encoded}`,
    headers: { "x-key": value },
    oauth: false,
  });
  expect(launchWith({ command: "server", cwd: `homes/${KEY}` }, "ada").cwd).toBe(resolve("/config/homes/ada"));
});

test.each([
  [{ url: SITE, headers: { "X-Key": KEY } }, "one\r\nX-Other: two", "line break"],
  [{ url: SITE, headers: { "X-Key": KEY } }, "  ", "is empty"],
  [{ url: SITE, headers: { "X-Key": KEY } }, "ключ", "outside Latin-1, so it can't be used in headers.X-Key"],
  [{ url: SITE, headers: { "X-Key": `Bearer ${KEY}` } }, "key-🔑", "outside Latin-1"],
  [{ url: SITE, headers: { "X-Key": KEY } }, "next\u0085line", "control character"],
  [{ url: `${SITE}/a/${KEY}/mcp` }, "..", "only dots"],
  [{ command: "server", cwd: `/homes/${KEY}` }, "../bob", "plain name"],
  [{ command: "server", args: [`/homes/${KEY}`] }, "a/../../bob", "out of its folder"],
  [{ command: "server", args: [KEY] }, "--verbose", 'begins with "-"'],
])("%j refuses the value %j", (entry, value, why) => {
  const { kind, message, hint } = launchWith(entry, value);
  expect([kind, message]).toEqual(["broken", expect.stringContaining(why)]);
  expect(message).toMatch(/^This caller's own \$\{caller:KEY\} /);
  expect(message + hint).not.toContain(value);
});

test("a header takes Latin-1, and other places take any letters", () => {
  expect(launchWith({ url: SITE, headers: { "X-Key": KEY } }, "José").headers).toEqual({ "x-key": "José" });
  expect(launchWith({ url: `${SITE}/${KEY}` }, "李").url).toBe(`${SITE}/%E6%9D%8E`);
  expect(launchWith({ command: "server", env: { KEY } }, "李").env).toEqual({ KEY: "李" });
});

test.each([
  { command: KEY },
  { command: "${PROGRAM}", env: { PROGRAM: KEY } },
  { command: "sh", args: ["-o", "pipefail", "-c", `server ${KEY}`] },
  { command: "cmd.exe", args: ["/c", "server", KEY] },
  { command: "docker", args: ["run", "-i", "image", "/bin/bash", "-lc", `A=${KEY} server`] },
  { command: "docker", args: ["run", "-e", "A", KEY] },
  { command: "npx", args: ["-y", `server@${KEY}`] },
  { command: "uvx", args: ["--from", "package", KEY] },
  { command: "node", args: ["-e", `run(${KEY})`] },
  { command: "server", env: { NODE_OPTIONS: KEY } },
  { command: "./server", cwd: `/homes/${KEY}` },
  { command: "server", env: { A: `\${cmd:vault read ${KEY}}` } },
  { command: "server", env: { A: "${caller:KEY:-shared}" } },
  { command: "server", envFile: `${KEY}.env` },
  { command: "server", onIncident: ["notify", KEY] },
  { url: KEY },
  { url: `https://${KEY}.example.com/mcp` },
  { url: `${SITE}${KEY}` },
  { url: `${SITE}:${KEY}/mcp` },
  { url: `https:///${KEY}` },
  { url: SITE, oauth: { clientId: KEY } },
])("%j is a mistake in the config", (entry) => {
  const { launch, perCaller } = read(entry);
  expect([launch.message, perCaller]).toEqual([expect.stringContaining("can't use ${caller:…}"), undefined]);
});

test.each([
  { command: "sh", args: ["-c", 'exec server "$1"', "name", KEY] },
  { command: "docker", args: ["run", "-i", "--rm", "-e", `TOKEN=${KEY}`, "image", KEY] },
  { command: "npx", args: ["-y", "server", `--key=${KEY}`] },
  { command: "node", args: ["server.js", KEY] },
  { url: `https://me:${KEY}@mcp.example.com/mcp` },
])("%j is allowed", (entry) => {
  expect(launchWith(entry, "value").kind).not.toBe("broken");
});

test("the effective config shows the placeholders", () => {
  const entry = { url: `${SITE}/${KEY}`, headers: { authorization: `Bearer ${KEY}` } };
  const { mcpServers } = effectiveConfig({ servers: [read(entry)], settings: DEFAULT_FLEET_SETTINGS }, []);
  expect(mcpServers.s).toMatchObject(entry);
});

test("in a client's own file, the placeholder is not taken for text", async () => {
  const file = join(scratchFolder(), ".mcp.json");
  writeFileSync(file, JSON.stringify({ mcpServers: { s: { type: "http", url: SITE, headers: { "X-Key": KEY } } } }));
  expect((await loadConfig(file, {})).servers[0].perCaller.names).toEqual(["KEY"]);
});

test("nor is it in OpenCode's file, whose own placeholders have no dollar", async () => {
  const file = join(scratchFolder(), "opencode.json");
  writeFileSync(file, JSON.stringify({ mcp: { s: { type: "remote", url: SITE, headers: { "X-Key": KEY } } } }));
  expect((await loadConfig(file, {})).servers[0].perCaller.names).toEqual(["KEY"]);
});

test("a remote server has room for a team's sessions, unless the config says otherwise", () => {
  const remote = { url: SITE, headers: { "X-Key": KEY } };
  const entries = [remote, { ...remote, maxClients: 2 }, { url: SITE }, { command: "server", env: { KEY } }];
  expect(entries.map((entry) => read(entry).settings.maxClients)).toEqual([256, 2, 16, 16]);
});

test("a login is made only if the entry asks for one, and without the callers' headers", async () => {
  const entry = { url: SITE, headers: { "X-User": KEY, "X-App": "fixed" } };
  const config = configFile({ mcpServers: { own: entry, shared: { ...entry, oauth: true } } });
  await expect(findTarget("own", { config })).rejects.toThrow("has no login");
  expect((await findTarget("shared", { config })).context.launch.headers).toEqual({ "x-app": "fixed" });
});
