// Gives a LangChain agent the tools of a fleet or of one server. See docs/frameworks.md.
import { loadMcpTools } from "@langchain/mcp-adapters";
import { Client } from "@modelcontextprotocol/client";
import { supervisedTransport } from "mcp-upkeep/sdk";

/** Longer than upkeep's `maxCallTime`. The SDK would give up after 60 s, with an error that carries no warning. */
const SDK_TIMEOUT_MS = 2 * 3_600_000;

/**
 * Through the transport a failure is a result, which the model reads as it is. A tool that throws gets "Please fix your
 * mistakes" added, and `toolRetryMiddleware` calls it again. The client closes when the servers do.
 *
 * @param {import("mcp-upkeep").Fleet | import("mcp-upkeep").SupervisedServer} servers
 */
export async function toolsFor(servers, name = "upkeep") {
  const client = new Client({ name, version: "1.0.0" });
  await client.connect(supervisedTransport(servers));
  return loadMcpTools(name, client, { defaultToolTimeout: SDK_TIMEOUT_MS });
}
