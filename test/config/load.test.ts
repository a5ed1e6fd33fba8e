import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { ConfigError } from "../../src/config/error.ts";
import { loadConfig } from "../../src/config/load.ts";
import { scratchFolder } from "../support/scratch.ts";

function save(content: string | Buffer): string {
  const file = join(scratchFolder(), "mcp.json");
  writeFileSync(file, content);
  return file;
}

const load = (content: string | Buffer) => loadConfig(save(content), {});
const SAMPLE = '{\n  // A comment\n  "mcpServers": {\n    "a": { "command": "né", "args": ["x",], },\n  },\n}\n';

describe("a file as people save it", () => {
  test.each([
    ["comments and trailing commas", Buffer.from(SAMPLE)],
    ["a byte-order mark and CRLF", Buffer.from(`\ufeff${SAMPLE.replaceAll("\n", "\r\n")}`)],
    ["UTF-16 from PowerShell", Buffer.from(`\ufeff${SAMPLE}`, "utf16le")],
    ["UTF-16 with no mark", Buffer.from(SAMPLE, "utf16le")],
    ["big-endian UTF-16", Buffer.from(`\ufeff${SAMPLE}`, "utf16le").swap16()],
  ])("%s", async (_, bytes) => {
    const { servers, warnings } = await load(bytes);
    expect(servers).toMatchObject([{ name: "a", launch: { command: "né", args: ["x"] } }]);
    expect(warnings).toEqual([]);
  });
});

describe("a bad file", () => {
  test.each([
    ['{\n"mcpServers": {\n"a": {}\n"b": {}}}', /mcp\.json:4: a comma is missing/],
    ['{"mcpServers": {"a": {\n"cwd": "C:\\work"}}}', /:2: a backslash is not escaped near mcpServers\.a\.cwd/],
    ['{"mcpServers": {"a": {"comm', /:1: a string never ends/],
    ['{"mcpServers": {},\n"defaults": {\n"callTimeout": "soon"}}', /:3: defaults\.callTimeout must be a duration/],
    ['{"mcpServers": {},\n"allowedOrigins": ["*"]}', /:2: allowedOrigins\[0\] must be an origin/],
    ['{"mcpServers": []}', /mcpServers must be an object/],
    ['{"mcpservers": {}}', /has no "mcpServers"/],
    ["[]", /the config must be an object/],
    [" ", /is empty/],
    [Buffer.from(SAMPLE, "latin1"), /:4: the text is not valid UTF-8/],
  ])("%s", async (content, message) => {
    const error = await load(content).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(ConfigError);
    expect(error.message).toMatch(message);
    expect(error.hint).not.toBe("");
  });

  test("is missing, a folder, too large or too deep", async () => {
    await expect(loadConfig(join(scratchFolder(), "none"), {})).rejects.toThrow(/does not exist/);
    await expect(loadConfig(scratchFolder(), {})).rejects.toThrow(/is a folder/);
    await expect(load(Buffer.alloc(2 ** 24 + 1, " "))).rejects.toThrow(/larger than 16MB/);
    await expect(load("[".repeat(100_000))).rejects.toThrow(/nested too deeply/);
  });
});

test("one bad entry names its line and key, and the others still load", async () => {
  const { servers } = await load(
    '{"mcpServers": {\n"good": {"command": "x"},\n"bad": {"command": "x",\n"args": "y"}}}',
  );
  expect(servers.map(({ launch }) => launch)).toMatchObject([
    { kind: "command" },
    { kind: "broken", message: expect.stringMatching(/mcp\.json:4: mcpServers\.bad\.args must be a list/) },
  ]);
});

test("of two equal keys the last counts, and the first is reported", async () => {
  const { servers, warnings } = await load('{"mcpServers": {\n"a": {"command": "x"},\n"a": {"command": "y"}}}');
  expect(servers).toMatchObject([{ launch: { command: "y" } }]);
  expect(warnings).toEqual([expect.stringMatching(/:2: mcpServers\.a is ignored: line 3/)]);
});

test("typos get a suggestion, and other clients' keys get no warning", async () => {
  const foreign = { autoApprove: [], alwaysAllow: [], timeout: 5, envFile: "", oauth: {}, dev: {}, description: "" };
  const entry = { command: "x", call_timeout: 1, agrs: [], backoff: { intial: 1 }, ...foreign };
  const { warnings } = await load(JSON.stringify({ $schema: "", inputs: [], lazy: true, mcpServers: { a: entry } }));
  expect(warnings.map((warning) => warning.split(":1: ")[1])).toEqual([
    'lazy is ignored. It belongs under "defaults" or on a server.',
    'mcpServers.a.call_timeout is ignored. Did you mean "callTimeout"?',
    'mcpServers.a.agrs is ignored. Did you mean "args"?',
    'mcpServers.a.backoff.intial is ignored. Did you mean "initial"?',
  ]);
});

test("__proto__ is a name like any other", async () => {
  const { servers } = await load('{"mcpServers": {"__proto__": {"command": "x", "__proto__": {"lazy": true}}}}');
  expect(servers).toMatchObject([{ name: "__proto__", launch: { kind: "command" }, settings: { lazy: false } }]);
  expect({}).not.toHaveProperty("command");
});

test("an entry overrides the defaults, and folders are relative to the file", async () => {
  const defaults = { callTimeout: "1.5s", backoff: { max: "1m" }, idleTimeout: "5m", roots: ["src"] };
  const a = { command: "x", cwd: "work", backoff: { initial: 10 }, idleTimeout: "off", maxMessageSize: "128MB" };
  const file = save(JSON.stringify({ listWait: "1s", defaults, mcpServers: { a } }));
  const { servers, settings } = await loadConfig(file, {});
  expect(settings).toMatchObject({ listWait: 1_000, maxStarting: 4, maxMessageSize: 2 ** 27 });
  expect(servers[0]).toMatchObject({
    launch: { cwd: join(dirname(file), "work") },
    settings: {
      callTimeout: 1_500,
      backoff: { initial: 10, max: 60_000 },
      idleTimeout: undefined,
      roots: [join(dirname(file), "src")],
    },
  });
});

test.each([
  ["overlap", true],
  ["maxMemory", "1GB"],
  ["keepDetached", true],
])("%s on a URL is warned of, but not under defaults", async (key, value) => {
  const mcpServers = { own: { url: "http://127.0.0.1/mcp", [key]: value }, plain: { url: "http://127.0.0.1/mcp" } };
  const { warnings } = await load(JSON.stringify({ mcpServers, defaults: { [key]: value } }));
  expect(warnings).toEqual([expect.stringMatching(`own.${key}.*only to a server with a "command"`)]);
});
