// Gives an agent of @openai/agents the tools of a fleet or of one server. See docs/frameworks.md.
import { ServerError, UpkeepError } from "mcp-upkeep";

/**
 * @typedef {import("@openai/agents").MCPServer} MCPServer
 * @param {import("mcp-upkeep").Fleet | import("mcp-upkeep").SupervisedServer} servers
 * @returns {MCPServer}
 */
export function mcpServerFor(servers, name = "upkeep") {
  return {
    name,
    // upkeep keeps the listing itself, and follows its changes.
    cacheToolsList: false,
    async invalidateToolsCache() {},
    // The servers run for as long as their owner keeps them.
    async connect() {},
    async close() {},
    // The framework's type asks for parts of a schema that it fills in by itself.
    listTools: () => /** @type {ReturnType<MCPServer["listTools"]>} */ (servers.listTools()),
    async callTool(tool, args, meta, options) {
      const { content } = await servers.callTool(tool, args ?? {}, {
        _meta: meta ?? undefined,
        signal: options?.signal,
      });
      return /** @type {Awaited<ReturnType<MCPServer["callTool"]>>} */ (content);
    },
    // Without this, the model is told "Please try again", even after a write that may have run.
    errorFunction({ error }) {
      if (error instanceof UpkeepError || error instanceof ServerError) return error.message;
      return "The tool failed. The call may have run. Check its effect before repeating it.";
    },
  };
}
