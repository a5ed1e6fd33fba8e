// The command that the suite runs in a client scenario: `driver.mjs wrap|direct URL`. An SDK client uses everything
// the mock offers through `upkeep wrap URL`, so that all the mock sees is upkeep's.
import assert from "node:assert/strict";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { revisions, upkeepMain } from "./runs.mjs";

const [route, url] = process.argv.slice(2);
const revision = process.env.MCP_CONFORMANCE_PROTOCOL_VERSION;
const { toolCalls } = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
// This mock lists a tool but has no `tools/call`.
const listOnly = process.env.MCP_CONFORMANCE_SCENARIO === "json-schema-ref-no-deref";
const limits = { timeout: 15_000 };
const examples = { string: "example", number: 2, integer: 2, boolean: true };

// With its own class the SDK would probe a second process, which would use up the mock's one-off answers.
class SingleProcessTransport extends StdioClientTransport {}

function exampleFor({ properties = {}, required = [] }) {
  return Object.fromEntries(required.map((key) => [key, examples[properties[key]?.type] ?? examples.string]));
}

async function useTools(client) {
  const { tools } = await client.listTools({}, limits);
  if (listOnly) return;
  const calls = toolCalls ?? tools.map(({ name, inputSchema }) => ({ name, arguments: exampleFor(inputSchema) }));
  for (const call of calls) {
    // The SDK rejects a result with no `resultType`, so this call succeeds only where upkeep supplies one.
    if (route === "direct" && call.name === "test_mrtr_no_result_type") {
      await assert.rejects(client.callTool(call, limits), { code: "INVALID_RESULT" });
      continue;
    }
    const result = await client.callTool(call, limits);
    if (result.isError) throw new Error(`${call.name} failed: ${JSON.stringify(result.content)}`);
  }
}

async function useResources(client) {
  const { resources } = await client.listResources({}, limits);
  for (const { uri } of resources) await client.readResource({ uri }, limits);
}

async function usePrompts(client) {
  const { prompts } = await client.listPrompts({}, limits);
  for (const { name } of prompts) await client.getPrompt({ name }, limits);
}

const client = new Client(
  { name: "conformance-driver", version: "1.0.0" },
  {
    capabilities: { elicitation: { form: { applyDefaults: true } }, sampling: {}, roots: {} },
    versionNegotiation: { mode: revision === revisions.modern ? { pin: revision } : "legacy" },
  },
);
client.setRequestHandler("elicitation/create", ({ params }) => ({
  action: "accept",
  content: exampleFor(params.requestedSchema),
}));
client.setRequestHandler("roots/list", () => ({ roots: [] }));

const transport =
  route === "direct"
    ? new StreamableHTTPClientTransport(new URL(url))
    : new SingleProcessTransport({ command: process.execPath, args: [upkeepMain, "wrap", url], env: process.env });

try {
  await client.connect(transport, limits);
  const offered = client.getServerCapabilities();
  if (offered.tools) await useTools(client);
  if (offered.resources) await useResources(client);
  if (offered.prompts) await usePrompts(client);
} finally {
  await client.close();
}
