// How each real client is run against a model API on loopback.
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { anthropicMessages, geminiContent, type ModelApi, openAiChat, openAiResponses } from "./model-apis.ts";

export const INSTALLED = fileURLToPath(new URL("../../.cache/clients/node_modules", import.meta.url));
const DUMMY_KEY = "dummy-key";
/** For a server's start, which a busy machine can make slow. The limits on calls are left at their defaults. */
const START_LIMIT_SECONDS = 90;

export interface Client {
  readonly title: string;
  /** As `--client` takes it. */
  readonly name: string;
  readonly program: string;
  readonly api: ModelApi;
  /** The user's file of servers, within HOME. */
  readonly file: string;
  /** Matches the servers, if the client also keeps its state in that file. */
  readonly serversInFile?: RegExp;
  /** What that file holds before any server is added. */
  readonly settings?: string;
  /** The arguments that add a server to that file. */
  add(name: string, variable: string, command: readonly string[]): string[];
  /** The arguments and variables of one turn, in which the named servers' tools need no approval. */
  turn(modelUrl: string, servers: readonly string[]): { args: string[]; env: Record<string, string> };
  /** Variables for every run. */
  readonly env: Record<string, string>;
}

export const claudeCode: Client = {
  title: "Claude Code",
  name: "claude-code",
  program: join(INSTALLED, `@anthropic-ai/claude-code-linux-${process.arch}/claude`),
  api: anthropicMessages,
  file: ".claude.json",
  serversInFile: /^ {2}"mcpServers": .*?^ {2}\}/ms,
  env: { ANTHROPIC_API_KEY: DUMMY_KEY, ENABLE_TOOL_SEARCH: "false", CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" },
  add: (name, variable, command) => ["mcp", "add", "--scope", "user", name, "--env", variable, "--", ...command],
  turn: (url, servers) => ({
    args: ["-p", "go", "--allowedTools", ...servers.map((name) => `mcp__${name}`)],
    env: { ANTHROPIC_BASE_URL: url, MCP_TIMEOUT: `${START_LIMIT_SECONDS * 1000}` },
  }),
};

const codex: Client = {
  title: "Codex",
  name: "codex",
  program: join(INSTALLED, ".bin/codex"),
  api: openAiResponses,
  file: ".codex/config.toml",
  env: { MODEL_KEY: DUMMY_KEY },
  add: (name, variable, command) => ["mcp", "add", name, "--env", variable, "--", ...command],
  turn(url, servers) {
    const settings = [
      'model="scripted"',
      'model_provider="scripted"',
      `model_providers.scripted={name="scripted",base_url="${url}/v1",env_key="MODEL_KEY",wire_api="responses"}`,
      "analytics.enabled=false",
      ...servers.map((name) => `mcp_servers.${name}.startup_timeout_sec=${START_LIMIT_SECONDS}`),
      ...servers.map((name) => `mcp_servers.${name}.default_tools_approval_mode="approve"`),
    ];
    return { args: ["exec", "--skip-git-repo-check", ...settings.flatMap((each) => ["-c", each]), "go"], env: {} };
  },
};

const geminiCli: Client = {
  title: "Gemini CLI",
  name: "gemini",
  program: join(INSTALLED, ".bin/gemini"),
  api: geminiContent,
  file: ".gemini/settings.json",
  settings: JSON.stringify({
    security: { auth: { selectedType: "gemini-api-key" } },
    privacy: { usageStatisticsEnabled: false },
  }),
  env: { GEMINI_API_KEY: DUMMY_KEY, GEMINI_CLI_TRUST_WORKSPACE: "true" },
  add: (name, variable, command) => ["mcp", "add", "--scope", "user", name, ...command, "--env", variable],
  turn: (url) => ({ args: ["-m", "gemini-2.5-pro", "-p", "go", "--yolo"], env: { GOOGLE_GEMINI_BASE_URL: url } }),
};

const openCode: Client = {
  title: "OpenCode",
  name: "opencode",
  program: join(INSTALLED, `opencode-linux-${process.arch}/bin/opencode`),
  api: openAiChat,
  file: ".config/opencode/opencode.json",
  settings: "{}",
  env: { OPENCODE_DISABLE_MODELS_FETCH: "1", OPENCODE_DISABLE_DEFAULT_PLUGINS: "1" },
  add: (name, variable, command) => ["mcp", "add", name, "--env", variable, "--", ...command],
  turn(url) {
    const options = { baseURL: `${url}/v1`, apiKey: DUMMY_KEY };
    const provider = { scripted: { npm: "@ai-sdk/openai-compatible", options, models: { m: {} } } };
    return { args: ["run", "go"], env: { OPENCODE_CONFIG_CONTENT: JSON.stringify({ model: "scripted/m", provider }) } };
  },
};

const copilotCli: Client = {
  title: "Copilot CLI",
  name: "copilot",
  program: join(INSTALLED, `@github/copilot-linux-${process.arch}/copilot`),
  api: openAiChat,
  file: ".copilot/mcp-config.json",
  env: { COPILOT_OFFLINE: "true", COPILOT_PROVIDER_API_KEY: DUMMY_KEY, COPILOT_MODEL: "gpt-4.1" },
  add: (name, variable, command) => ["mcp", "add", name, "--env", variable, "--", ...command],
  turn: (url) => ({ args: ["-p", "go", "--allow-all-tools"], env: { COPILOT_PROVIDER_BASE_URL: `${url}/v1` } }),
};

/** The slowest come first, so that the run does not end with one of them alone. */
export const CLIENTS: readonly Client[] = [openCode, geminiCli, copilotCli, codex, claudeCode];
