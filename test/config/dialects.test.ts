// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the configs' own placeholders
import { readFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { clientFileCandidates } from "../../src/config/dialects/locations.ts";
import { readClientFile } from "../../src/config/dialects/read.ts";
import { decodeText, encodeText } from "../../src/config/file.ts";
import { loadConfig } from "../../src/config/load.ts";
import { CLIENT_SAMPLES, HOME, loadSaved, PROJECT, SAMPLE_ENV, saveAs, serversOf } from "./support.ts";

// The settings of whoever runs the tests must not switch a sample's server off.
vi.stubEnv("HOME", HOME);
vi.stubEnv("USERPROFILE", HOME);

const bearer = { authorization: "Bearer sample-api-token" };
const off = { enabled: false };

const EXPECTED: Record<keyof typeof CLIENT_SAMPLES, object> = {
  "claude-desktop": { notes: { args: ["-c", 'exec notes-mcp --dir "${HOME}/notes"'] } },
  "claude-code": {
    tracker: { url: "https://tracker.example.com/mcp", transport: "http", headers: bearer, callTimeout: 90_000 },
    db: { cwd: "/srv/shop", enabled: true },
    browser: off,
  },
  cursor: { search: { transport: undefined, headers: { "x-api-key": "sample-api-token" } } },
  vscode: {
    web: { transport: undefined, headers: { authorization: "Bearer sample-input" } },
    app: { args: [`${PROJECT}/tools/mcp.js`], cwd: PROJECT, env: { MODE: "dev", DB_PASSWORD: "sample db password" } },
  },
  windsurf: { design: { headers: bearer, tools: { exclude: ["delete_file"] } }, time: off },
  zed: { git: { callTimeout: 120_000 }, fetch: { command: "uvx", args: ["mcp-server-fetch"] }, wiki: off },
  gemini: {
    maps: { transport: "http", headers: bearer, callTimeout: 15_000, tools: { exclude: ["route"] } },
    events: { transport: "sse", ...off },
    python: { callTimeout: 600_000 },
  },
  codex: {
    docs: { env: { API_TOKEN: "sample-api-token", LOG_FORMAT: "${level} ${message}" }, callTimeout: 45_500 },
    "issue.tracker": { headers: { ...bearer, "x-region": "eu-west" }, tools: { include: ["search", "close"] }, ...off },
  },
  opencode: {
    everything: { command: "npx", env: { TOKEN: "sample-api-token" }, startTimeout: 20_000 },
    metrics: { headers: { authorization: "Bearer sample-metrics-token" }, ...off },
  },
  copilot: {
    tickets: { env: { TOKEN: "sample-api-token" }, callTimeout: 400_000, enabled: true },
    catalog: { transport: "http", tools: { include: ["lookup"] }, ...off },
  },
  goose: {
    slides: {
      args: ["-c", "exec slides-mcp $HOME"],
      env: { THEME: "dark", API_TOKEN: "sample-api-token" },
      callTimeout: 400_000,
    },
    billing: { transport: "http", headers: bearer, tools: { include: ["invoice"] }, ...off },
  },
  cline: { weather: { callTimeout: 60_000 }, feed: { transport: "sse", ...off }, crm: { transport: "http" } },
  hermes: {
    github: { env: { API_VERSION: "1.10" }, startTimeout: 30_000, callTimeout: 120_000, tools: { exclude: [] } },
    archive: { transport: "sse", era: "legacy", probeInterval: 45_000, headers: bearer, ...off },
  },
  mcpproxy: {
    lint: { cwd: resolve("/srv/shop"), startTimeout: 90_000, callTimeout: 120_000, enabled: true },
    unvetted: off,
  },
};

describe.each(Object.entries(CLIENT_SAMPLES))("%s", (id, file) => {
  test("is read as its client reads it, with no warning", async () => {
    const config = await loadConfig(file, SAMPLE_ENV);
    expect(config.warnings).toEqual([]);
    expect(config.servers.filter(({ launch }) => launch.kind === "broken")).toEqual([]);
    expect(serversOf(config)).toMatchObject(EXPECTED[id as keyof typeof EXPECTED]);
  });

  test("is recognised by its path, and looked for there", async () => {
    expect((await readClientFile(file, HOME)).dialect.id).toBe(id);
    const candidates = clientFileCandidates({ home: HOME, cwd: PROJECT, platform: "linux", env: {} });
    expect(candidates.map((each) => ({ ...each, path: resolve(each.path) }))).toContainEqual({
      path: file,
      dialect: expect.objectContaining({ id }),
    });
  });
});

test.each([
  ["darwin", "/Users/u", {}, "/Users/u/Library/Application Support/Claude/claude_desktop_config.json"],
  ["win32", "C:\\Users\\u", { APPDATA: "D:\\Roaming" }, "D:\\Roaming\\Code\\User\\mcp.json"],
  ["linux", "/home/u", { CODEX_HOME: "/opt/codex" }, "/opt/codex/config.toml"],
  ["linux", "/home/u", { COPILOT_HOME: "/opt/copilot" }, "/opt/copilot/mcp-config.json"],
  ["darwin", "/Users/u", {}, "/Users/u/.config/devin/mcp_config.json"],
  ["win32", "C:\\Users\\u", { APPDATA: "D:\\Roaming" }, "D:\\Roaming\\Block\\goose\\config\\config.yaml"],
] as const)("files are looked for once each on %s", (platform, home, env, expected) => {
  const paths = clientFileCandidates({ home, cwd: home, platform, env }).map(({ path }) => path);
  expect(paths).toContain(expected);
  expect(new Set(paths).size).toBe(paths.length);
});

test.each([
  ["vscode", '{"servers": {"a": {"command": "${env:V}"}}}'],
  ["vscode", '{"mcp": {"servers": {"a": {"command": "${env:V}"}}}}'],
  ["zed", '{"context_servers": {"a": {"command": "x"}}}'],
  ["opencode", '{"mcp": {"a": {"type": "local", "command": ["{env:V}"]}}}'],
  ["opencode", '{"mcp": {"servers": {"a": {"type": "local", "command": ["{env:V}"]}}}}'],
  ["mcpproxy", '{"mcpServers": [{"name": "a", "command": "${env:V}"}]}'],
  ["gemini", '{"mcpServers": {"a": {"command": "$V", "excludeTools": []}}}'],
  ["windsurf", '{"mcpServers": {"a": {"command": "${V}"}, "b": {"serverUrl": "https://example.com"}}}'],
  ["codex", '# A copy\n[mcp_servers.a]\ncommand = "x"'],
  ["hermes", "# A copy\nmcp_servers:\n  a:\n    command: ${V}"],
  ["copilot", '{"mcpServers": {"a": {"type": "local", "command": "x", "tools": ["*"]}}}'],
  ["goose", "extensions:\n  a: { type: stdio, cmd: x }"],
  ["upkeep", "mcpServers:\n  a: { command: x }"],
])("a file of any name is recognised by its shape: %s", async (id, text) => {
  const file = saveAs("copy.bak", text);
  expect((await readClientFile(file)).dialect.id).toBe(id);
  expect(serversOf(await loadConfig(file, { V: "x" }))).toMatchObject({ a: { command: "x" } });
});

test.each([
  ["claude_desktop_config.json", "${V} $${V} $$${V} ${a:-${V}} ${", "${V} $${V} $$${V} ${a:-${V}} ${"],
  [".cursor/mcp.json", "${V} $${env:V} {env:V} $V", "${V} $x {env:V} $V"],
  [".gemini/settings.json", "$V ${V} $$V pa$word $1", "x x $x pa$word $1"],
  ["opencode.json", "${V} ${env:V} {env:V}", "${V} $x x"],
])("text that is not a variable in %s stays literal", async (name, written, expected) => {
  const servers = { a: { command: written } };
  const text = JSON.stringify(name === "opencode.json" ? { mcp: servers } : { mcpServers: servers });
  expect(await loadSaved(name, text, { V: "x" })).toMatchObject({ a: { command: expected } });
});

describe.each([CLIENT_SAMPLES.codex, CLIENT_SAMPLES.hermes, CLIENT_SAMPLES.zed])("saved another way: %#", (file) => {
  test.each([
    ["CRLF", "utf16le", "\r\n"],
    ["CR", "utf8", "\r"],
  ] as const)("with a byte-order mark and %s, in %s", async (_, encoding, lineEnd) => {
    const plain = await loadSaved(basename(file), readFileSync(file), SAMPLE_ENV);
    const bytes = Buffer.from(`\ufeff${readFileSync(file, "utf8").replace(/\r?\n/g, lineEnd)}`, encoding);
    expect(await loadSaved(basename(file), bytes, SAMPLE_ENV)).toEqual(plain);
  });
});

test("OpenCode 2's servers and timeouts are read, beside entries of version 1", async () => {
  const local = { type: "local", command: ["x"] };
  const oauth = { client_id: "id", client_secret: "{env:V}", scope: "read write" };
  const servers = {
    a: { ...local, timeout: { execution: 7, catalog: 1 }, protocol: "2026-07-28", codemode: false },
    b: { type: "remote", url: "https://example.com/mcp", oauth, disabled: true },
  };
  const mcp = { timeout: { startup: 5, execution: 6 }, servers, old: { ...local, timeout: 9 } };
  const config = await loadConfig(saveAs("opencode.json", JSON.stringify({ mcp })), { V: "hunter2" });
  expect(config.warnings).toEqual([]);
  expect(config.servers.map(({ name }) => name)).toEqual(["a", "b", "old"]);
  expect(serversOf(config)).toMatchObject({
    a: { command: "x", startTimeout: 5, callTimeout: 7, era: "modern" },
    b: { oauth: { clientId: "id", clientSecret: "hunter2", scope: "read write" }, callTimeout: 6, ...off },
    old: { startTimeout: 9, callTimeout: 9 },
  });
});

test.each(["servers", "timeout"])("an entry of OpenCode 1 may be named %s", async (name) => {
  const text = JSON.stringify({ mcp: { [name]: { type: "local", command: ["x"] } } });
  expect(await loadSaved("opencode.json", text)).toMatchObject({ [name]: { command: "x" } });
});

test("a client's own placeholders count in its OAuth settings", async () => {
  const a = { httpUrl: "https://example.com/mcp", oauth: { clientId: "id", clientSecret: "$V", scopes: ["$V"] } };
  expect(await loadSaved(".gemini/settings.json", JSON.stringify({ mcpServers: { a } }), { V: "x" })).toMatchObject({
    a: { oauth: { clientSecret: "x", scope: "x" } },
  });
});

test("Claude Desktop's file is looked for in its Microsoft Store package", () => {
  const where = { home: "C:\\u", cwd: "C:\\u", platform: "win32", env: { LOCALAPPDATA: "D:\\Local" } } as const;
  const paths = clientFileCandidates(where, () => ["Claude_abc", "Other_abc"]).map(({ path }) => path);
  expect(paths.filter((path) => path.includes("Packages"))).toEqual([
    "D:\\Local\\Packages\\Claude_abc\\LocalCache\\Roaming\\Claude\\claude_desktop_config.json",
  ]);
});

test("mcp-config.json is Copilot CLI's only in its folder", async () => {
  const file = saveAs("mcp-config.json", '{"mcpServers": {"a": {"command": "x"}}}', {
    "settings.json": '{"disabledMcpServers": ["a"]}',
  });
  expect(serversOf(await loadConfig(file, {}))).toMatchObject({ a: { enabled: true } });
  expect(serversOf(await loadConfig(file, { COPILOT_HOME: dirname(file) }))).toMatchObject({ a: off });
});

test("a project's Devin file is read as Windsurf's", async () => {
  const file = saveAs(".devin/mcp_config.json", '{"mcpServers": {"a": {"command": "x"}}}');
  expect(await readClientFile(file)).toMatchObject({
    dialect: { id: "windsurf" },
    entries: [{ project: join(file, "../..") }],
  });
});

test("Gemini CLI's call timeout gives way to the file's defaults, and does not apply to a copy", async () => {
  const mcpServers = { a: { command: "x", excludeTools: [] } };
  const text = JSON.stringify({ mcpServers, defaults: { callTimeout: "1s" } });
  expect(await loadSaved(".gemini/settings.json", text)).toMatchObject({ a: { callTimeout: 1000 } });
  expect(await loadSaved("copy.json", JSON.stringify({ mcpServers }))).toMatchObject({ a: { callTimeout: 300_000 } });
});

test.each([
  [".mcp.json", { oauth: { clientId: "id", callbackPort: 8080 } }, { redirectUri: "http://localhost:8080/callback" }],
  [
    ".cursor/mcp.json",
    { auth: { CLIENT_ID: "id", CLIENT_SECRET: "${env:V}", scopes: ["a"] } },
    { clientSecret: "x", scope: "a" },
  ],
  [".copilot/mcp-config.json", { oauthClientId: "id", oauthScopes: ["a"] }, { scope: "a" }],
  [".devin/mcp_config.json", { oauthClientId: "id", oauthClientSecret: "${env:V}" }, { clientSecret: "x" }],
])("the OAuth client in %s is read", async (name, keys, oauth) => {
  const text = JSON.stringify({ mcpServers: { a: { url: "https://example.com/mcp", ...keys } } });
  const config = await loadConfig(saveAs(name, text), { V: "x" });
  expect(config.warnings).toEqual([]);
  expect(serversOf(config)).toMatchObject({ a: { oauth: { clientId: "id", ...oauth } } });
});

test.each([
  [
    ".mcp.json",
    { mcpServers: { a: { url: "https://example.com", oauth: { callbackPort: 0 } } } },
    /callbackPort must be a port/,
  ],
  ["goose/config.yaml", { extensions: { a: { uri: "http://a/mcp", socket: "a.sock" } } }, /socket is not supported/],
])("an entry of %s that can't be reached as written is parked", async (name, config, message) => {
  expect(await loadSaved(name, JSON.stringify(config))).toMatchObject({
    a: { kind: "broken", message: expect.stringMatching(message) },
  });
});

test.each([
  [".cursor/mcp.json", { headersHelper: "print-headers" }, "headersHelper"],
  ["own.json", { http_headers_helper: "print-headers" }, "http_headers_helper"],
  [".mcp.json", { oauth: { authServerMetadataUrl: "https://example.com" } }, "oauth.authServerMetadataUrl"],
  [".gemini/settings.json", { authProviderType: "google_credentials" }, "authProviderType"],
  [".mcpproxy/mcp_config.json", { isolation: { enabled: true } }, "isolation.enabled"],
])("a key in %s that upkeep can't honour gets a warning: %j", async (name, keys, path) => {
  const text = JSON.stringify({ mcpServers: { a: { url: "https://example.com/mcp", ...keys } } });
  const { warnings } = await loadConfig(saveAs(name, text), {});
  expect(warnings).toEqual([expect.stringContaining(`a.${path} is ignored.`)]);
});

test("Codex leaves out optional variables that are unset", async () => {
  const servers = serversOf(await loadConfig(CLIENT_SAMPLES.codex, SAMPLE_ENV));
  expect(servers.docs).not.toHaveProperty("env.DOCS_REGION");
  expect(servers).not.toHaveProperty(["issue.tracker", "headers", "x-team"]);
});

test("Hermes fills placeholders from its .env and passes on nothing else, and an empty include means no tools", async () => {
  const text = "mcp_servers:\n  a:\n    command: x\n    env:\n      KEY: ${MINE}\n    tools: { include: [] }";
  const file = saveAs(".hermes/config.yaml", text, { ".env": "MINE=1\nOTHER=2" });
  const { a } = serversOf(await loadConfig(file, {}));
  expect(a).toHaveProperty("env", { KEY: "1" });
  expect(a).toHaveProperty("tools.include", []);
});

test("only a project's file has a project, and its entries can be moved elsewhere", async () => {
  const file = saveAs(".cursor/mcp.json", '{"mcpServers": {"a": {"command": "x", "cwd": "./api", "autoApprove": []}}}');
  const folder = join(file, "../..");
  const [ofProject] = (await readClientFile(file)).entries;
  expect(ofProject?.project).toBe(folder);
  expect(ofProject?.entry).toEqual({ command: "x", cwd: "${workspaceFolder}/api" });
  expect((await readClientFile(file, folder)).entries).toMatchObject([{ project: undefined }]);
});

test("of Claude Code's entries of one name, the current project's keeps it", async () => {
  const listing = (command: string) => ({ mcpServers: { db: { command } } });
  const projects = { "/srv/shop": listing("shop"), "/old/shop": listing("old"), [process.cwd()]: listing("here") };
  const config = await loadConfig(saveAs(".claude.json", JSON.stringify({ ...listing("user"), projects })), {});
  expect(serversOf(config)).toMatchObject({
    db: { command: "here" },
    "db-2": { command: "user" },
    "db-shop": { command: "shop" },
    "db-shop-2": { command: "old" },
  });
  expect(config.warnings).toHaveLength(3);
});

test.each([
  Buffer.from("é\r\n"),
  Buffer.from("\ufeffé\r\n"),
  Buffer.from("\ufeffé\r\n", "utf16le"),
  Buffer.from("é\r\n", "utf16le").swap16(),
])("text is encoded back as it was saved: %#", (bytes) => {
  const file = decodeText("file", bytes);
  expect(file.text).toBe("é\r\n");
  expect(encodeText(file)).toEqual(bytes);
});

test.each(["", "A", "A=1\n\0"])("%j is UTF-8, however short it is and whatever follows its first character", (text) => {
  expect(decodeText("file", Buffer.from(text))).toEqual({ text, encoding: "utf-8", bom: false });
});
