import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { planImport } from "../../src/adopt/import/plan.ts";
import { readOwnConfig } from "../../src/adopt/own-config.ts";
import { readClientFile } from "../../src/config/dialects/read.ts";
import { scratchHome } from "./scratch-home.ts";

const SERVERS = { mcpServers: { Off: { command: "x" }, on: { command: "y" } } };
const MCP_JSON = "project/.mcp.json";
const CLAUDE = "home/.claude.json";
const GEMINI = "home/.gemini/settings.json";
const PROJECT_GEMINI = "project/.gemini/settings.json";
const ENABLEMENT = "home/.gemini/mcp-server-enablement.json";
const declined = { disabledMcpjsonServers: ["Off"] };
const switchedOff = { disabledMcpServers: ["Off"] };

async function disabledIn(file, { at }, env = {}) {
  const { entries } = await readClientFile(at(file), at("home"), { cwd: at("project"), env });
  return entries.filter(({ entry }) => entry.enabled === false).map(({ name }) => name);
}

test.each([
  [MCP_JSON, "home/.claude/settings.json", declined],
  [MCP_JSON, "home/.claude/settings.local.json", declined],
  [MCP_JSON, "project/.claude/settings.json", switchedOff],
  [MCP_JSON, "project/.claude/settings.local.json", declined],
  [MCP_JSON, "home/.copilot/settings.json", switchedOff],
  [CLAUDE, "home/.claude/settings.json", switchedOff],
  [GEMINI, ENABLEMENT, { off: { enabled: false }, on: { enabled: true } }],
  [GEMINI, PROJECT_GEMINI, { mcp: { excluded: ["Off"] } }],
  [PROJECT_GEMINI, ENABLEMENT, { off: { enabled: false } }],
  [PROJECT_GEMINI, GEMINI, { mcp: { excluded: ["OFF"] } }],
  [PROJECT_GEMINI, GEMINI, { mcp: { allowed: ["on"] } }],
  ["project/.github/mcp.json", "home/.copilot/settings.json", switchedOff],
])("a server of %s is disabled by %s: %j", async (file, other, settings) => {
  const scratch = scratchHome();
  scratch.write(file, SERVERS);
  scratch.write(other, settings);
  expect(await disabledIn(file, scratch)).toEqual(["Off"]);
});

test.each([
  [MCP_JSON, "project", declined, ["Off"]],
  [MCP_JSON, "project", switchedOff, ["Off"]],
  ["project/part/.mcp.json", "project", declined, ["Off"]],
  [MCP_JSON, "other", declined, []],
  [CLAUDE, "project", switchedOff, ["Off"]],
  [CLAUDE, "project", declined, []],
  [CLAUDE, "other", switchedOff, []],
])("for %s, Claude Code's record of %s, %j, disables %j", async (file, project, record, expected) => {
  const scratch = scratchHome();
  scratch.write("project/.git/HEAD", "");
  scratch.write(file, SERVERS);
  scratch.write(CLAUDE, { ...SERVERS, projects: { [scratch.at(project)]: record } });
  expect(await disabledIn(file, scratch)).toEqual(expected);
});

test.each([
  [MCP_JSON, "CLAUDE_CONFIG_DIR", "moved/settings.json", declined],
  [PROJECT_GEMINI, "GEMINI_CLI_HOME", "moved/.gemini/settings.json", { mcp: { excluded: ["Off"] } }],
])("the settings for %s are found through %s", async (file, variable, other, settings) => {
  const scratch = scratchHome();
  scratch.write(file, SERVERS);
  scratch.write(other, settings);
  expect(await disabledIn(file, scratch, { [variable]: scratch.at("moved") })).toEqual(["Off"]);
});

const CODEX = "home/.codex/config.toml";
const PROJECT_CODEX = "project/.codex/config.toml";
const OPENCODE = "home/.config/opencode/opencode.json";
const TRUST = "home/.gemini/trustedFolders.json";
const codex = '[mcp_servers.a]\ncommand = "x"\n';
const openCode = { mcp: { a: { type: "local", command: ["x"] } } };
const plain = { mcpServers: { a: { command: "x" } } };
const trust = (level) => (at) => `[projects.'${at("project")}']\ntrust_level = "${level}"`;

test.each([
  [PROJECT_CODEX, CODEX, true, codex, trust("untrusted")],
  [PROJECT_CODEX, CODEX, false, codex, trust("trusted")],
  [PROJECT_CODEX, CODEX, true, codex, () => `${codex}enabled = false`],
  [CODEX, PROJECT_CODEX, true, codex, () => "[mcp_servers.a]\nenabled = false"],
  [OPENCODE, "project/opencode.jsonc", true, openCode, () => ({ mcp: { a: { enabled: false } } })],
  [OPENCODE, `${OPENCODE}c`, true, openCode, () => ({ mcp: { servers: { a: { disabled: true } } } })],
  [OPENCODE, "project/opencode.json", false, openCode, () => ({ mcp: { b: { enabled: false } } })],
  [PROJECT_GEMINI, TRUST, true, plain, (at) => ({ [at("")]: "TRUST_FOLDER", [at("project")]: "DO_NOT_TRUST" })],
  [PROJECT_GEMINI, TRUST, false, plain, (at) => ({ [at("")]: "DO_NOT_TRUST", [at("project/b")]: "TRUST_PARENT" })],
  [PROJECT_GEMINI, TRUST, false, plain, (at) => ({ [at("pro")]: "DO_NOT_TRUST" })],
])("a server of %s is declined or overridden in %s: %s", async (file, other, isDisabled, config, settings) => {
  const scratch = scratchHome();
  scratch.write(file, config);
  scratch.write(other, settings(scratch.at));
  expect(await disabledIn(file, scratch)).toEqual(isDisabled ? ["a"] : []);
});

test("Cursor's agent switches a server off for one project", async () => {
  const scratch = scratchHome();
  scratch.write("home/.cursor/mcp.json", SERVERS);
  const slug = scratch
    .at("project")
    .replace(/[\W_]+/g, "-")
    .replace(/^-/, "");
  scratch.write(`home/.cursor/projects/${slug}/mcp-disabled.json`, ["Off"]);
  expect(await disabledIn("home/.cursor/mcp.json", scratch)).toEqual(["Off"]);
});

test("a client's settings do not apply to a copy of its entries, and a blank file disables nothing", async () => {
  const scratch = scratchHome();
  scratch.write("project/copy.json", { mcpServers: { Off: { command: "x", excludeTools: [] } } });
  scratch.write(PROJECT_GEMINI, { mcp: { excluded: ["Off"] } });
  expect(await disabledIn("project/copy.json", scratch)).toEqual([]);
  scratch.write(MCP_JSON, SERVERS);
  scratch.write(CLAUDE, "\n");
  expect(await disabledIn(MCP_JSON, scratch)).toEqual([]);
});

test.each([
  [MCP_JSON, "project/.claude/settings.local.json", '{"disabledMcpjsonServers": ["a"'],
  [MCP_JSON, "home/.claude/settings.json", '{"disabledMcpjsonServers": "a"}'],
  [GEMINI, ENABLEMENT, "[]"],
  [GEMINI, ENABLEMENT, '{"a": {"enabled": "no"}}'],
])("a server of %s is left alone, with the reason, if %s holds %s", async (file, other, text) => {
  const { write, find, install } = scratchHome();
  write(file, { mcpServers: { a: { command: "x" } } });
  const reason = expect.stringContaining(write(other, text));
  expect((await find()).files).toMatchObject([{ entries: [{ entry: { enabled: false }, warnings: [reason] }] }]);
  expect(await install()).toMatchObject({ entries: [{ outcome: "left", notes: [reason] }], backups: [] });
});

test("neither doctor nor import starts a declined server", async () => {
  const { write, at, cli, servers } = scratchHome();
  const args = ["-e", "fs.writeFileSync(process.argv[1], '')", at("started")];
  const file = write(MCP_JSON, { mcpServers: { Off: { command: process.execPath, args } } });
  write(CLAUDE, { projects: { [at("project")]: declined } });
  const { stdout } = await cli("doctor", "--config", file, "--json");
  expect(JSON.parse(stdout).servers).toMatchObject([{ name: "Off", verdict: "disabled" }]);
  await cli("import", file, "--install", "--yes");
  expect(servers().Off.enabled).toBe(false);
  expect(existsSync(at("started"))).toBe(false);
});

test.each([
  [{}, {}, true],
  [{ enabledMcpjsonServers: ["other"] }, {}, true],
  [{}, { enableAllProjectMcpServers: true }, true],
  [{ enabledMcpjsonServers: ["a"] }, {}, false],
  [{ hasTrustDialogAccepted: true }, { enabledMcpjsonServers: ["a"] }, false],
  [{ hasTrustDialogAccepted: true }, { enableAllProjectMcpServers: true }, false],
])(
  "with the record %j and the project's settings %j, import leaves .mcp.json: %s",
  async (record, settings, isLeft) => {
    const { home, at, write, find } = scratchHome();
    write(MCP_JSON, { mcpServers: { a: { command: "x" } } });
    write(CLAUDE, { projects: { [at("project")]: record } });
    write("project/.claude/settings.local.json", settings);
    const [{ files }, own] = [await find(), await readOwnConfig(home, {})];
    const plan = (named) => planImport(files, own, { install: true, cwd: at("project"), named });
    expect([plan(false).left.length, plan(true).left.length]).toEqual([Number(isLeft), 0]);
  },
);
