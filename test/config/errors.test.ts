// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the configs' own placeholders
import { expect, test } from "vitest";
import { ConfigError } from "../../src/config/error.ts";
import { loadConfig } from "../../src/config/load.ts";
import { loadSaved, saveAs } from "./support.ts";

const TOML = '[mcp_servers.a]\ncommand = "x"\n';
const YAML = "mcp_servers:\n  a:\n    command: x\n";

test.each([
  ["c.toml", `${TOML}cwd = "C:\\work\\hunter2"`, /c\.toml:3: this is not TOML .* near mcp_servers\.a\.cwd/],
  ["c.toml", `${TOML}token = hunter2`, /:3: this is not TOML/],
  ["c.toml", `${TOML}${TOML}`, /:3: this is not TOML \(.*redefine/],
  ["c.yaml", `${YAML}\ttoken: hunter2`, /c\.yaml:4: a tab is used to indent/],
  ["c.yaml", `${YAML}    token: "hunter2`, /:4: a quote.* near mcp_servers\.a\.token/],
  ["c.yaml", `${YAML}    token: *hunter2`, /:4: a \* refers to no finished anchor/],
  ["c.yaml", "mcp_servers: &all\n  a: *all", /:2: a \* refers to no finished anchor/],
  ["c.yaml", "mcp_servers:\n\u00a0\u00a0a: {}", /:2: there is a no-break space/],
  ["c.toml", `${TOML}cwd\u00a0= "x"`, /:3: there is a no-break space/],
  ["c.json", '{\n\u00a0"mcpServers": {}}', /:2: there is a no-break space/],
  ["c.json", "```json\n{}\n```", /:1: there is a Markdown code fence/],
  ["c.yaml", "# Nothing yet", /is empty/],
  ["c.yaml", "model: m\nmcp_servers: [hunter2]", /:2: mcp_servers must be an object/],
  [".codex/config.toml", "[mcp-servers.a]", /has no "mcp_servers".*:1: mcp-servers is ignored\. Did you mean/],
])("a bad file names its location and quotes no value: %s %j", async (name, text, expected) => {
  const error = await loadConfig(saveAs(name, text), {}).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(ConfigError);
  expect(`${error.message} ${error.hint}`).toMatch(expected);
  expect(`${error.message} ${error.hint}`).not.toContain("hunter2");
});

test.each([
  ["c.toml", `${TOML}tool_timeout_sec = "soon"`, ":3: mcp_servers.a.tool_timeout_sec must be a number of seconds"],
  [
    "c.toml",
    `${TOML}note = """\nenabled_tools = 1\n"""\nenabled_tools = 1`,
    ":6: mcp_servers.a.enabled_tools must be a list",
  ],
  ["c.toml", `${TOML}[mcp_servers.a.http_headers]\nK = []`, ":4: mcp_servers.a.http_headers.K must be text"],
  [
    "c.toml",
    '[mcp_servers.a]\nurl = "http://h"\nbearer_token_env_var = "T"',
    ":3: mcp_servers.a.bearer_token_env_var needs the variable T",
  ],
  ["c.toml", `${TOML}bearer_token_env_var = "sk-1"`, "bearer_token_env_var must be the name of a variable"],
  ["c.yaml", `${YAML}    args:\n      - ok\n      - \${NOPE}`, ":6: mcp_servers.a.args[1] needs the variable NOPE"],
  ["c.yaml", `${YAML}    protocol: new`, ":4: mcp_servers.a.protocol must be one of"],
  ["c.yaml", "mcp_servers:\n  a:", ":2: mcp_servers.a must be an object"],
  ["c.json", '{"mcpServers": [{"name": "a", "protocol": "ws"}]}', "mcpServers[0].protocol must be one of"],
  ["opencode.json", '{"mcp": {"a": {"command": ["x", "{file:none}"]}}}', "mcp.a.command[1] needs a file"],
  ["c.json", '{"context_servers": {"a": {"source": "extension"}}}', "is provided by a Zed extension"],
  ["c.json", '{"servers": {"a": {"command": "${config:python.path}"}}}', "only its own client can fill in"],
  ["c.json", '{"mcpServers": {"a": {"command": "x", "envFile": "."}}}', "is not a regular file"],
])("a bad entry names the key as it was written: %s %j", async (name, text, expected) => {
  expect(await loadSaved(name, text)).toMatchObject({
    a: { kind: "broken", message: expect.stringContaining(expected) },
  });
});

test.each([
  [
    "c.toml",
    `${TOML}enabled_tool = []\nrequired = true`,
    /:3: .*enabled_tool is ignored\. Did you mean "enabled_tools"/,
  ],
  ["c.yaml", `${YAML}    timout: 5\n    sampling: {}`, /:4: .*timout is ignored\. Did you mean "timeout"/],
  ["c.yaml", `${YAML}    command: y`, /:3: mcp_servers\.a\.command is ignored: line 4/],
])("a typo in a client's own key gets one warning: %s %j", async (name, text, expected) => {
  expect((await loadConfig(saveAs(name, text), {})).warnings).toEqual([expect.stringMatching(expected)]);
});
