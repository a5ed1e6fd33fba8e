// node notes-server.mjs JOURNAL: a stdio server on the official SDK, which journals each call before it answers.
import { appendFileSync } from "node:fs";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";

const [journal] = process.argv.slice(2);
const record = (tool) => appendFileSync(journal, `${JSON.stringify({ tool, pid: process.pid })}\n`);
const server = new McpServer({ name: "notes", version: "1.0.0" });

server.registerTool("read", { description: "Reads the notes.", annotations: { readOnlyHint: true } }, () => {
  record("read");
  const text = `Read in ${process.cwd()} for ${process.env.NOTES_OWNER}.`;
  return { content: [{ type: "text", text }] };
});

// It never answers, so a test can kill the server between the effect and the answer.
server.registerTool("save", { description: "Saves a note." }, () => {
  record("save");
  return new Promise(() => {});
});

await server.connect(new StdioServerTransport());
