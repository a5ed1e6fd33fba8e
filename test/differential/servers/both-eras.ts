// A server on SDK 2 that speaks both eras, and whose tools depend on what its client declares.
import { randomUUID } from "node:crypto";
import { NodeStreamableHTTPServerTransport, toNodeHandler } from "@modelcontextprotocol/node";
import { CLIENT_CAPABILITIES_META_KEY, createMcpHandler, inputRequired, Server } from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import { ifDeclared } from "./reference.ts";

const FORM = {
  message: "Who is there?",
  requestedSchema: { type: "object", properties: { name: { type: "string" } } },
};
const says = (value) => ({ content: [{ type: "text", text: JSON.stringify(value) }] });

function createServer() {
  const server = new Server(
    { name: "both", version: "2.0.0" },
    { capabilities: { tools: {} }, instructions: "Be brief." },
  );
  const declared = ({ envelope }) => envelope?.[CLIENT_CAPABILITIES_META_KEY] ?? server.getClientCapabilities();
  const ask = (it, { inputResponses }) =>
    inputResponses ? says(inputResponses.it) : inputRequired({ inputRequests: { it } });
  const tools = {
    era: ({ envelope }) => says(envelope ? "modern" : "legacy"),
    // Only a legacy connection lets a server send a request of its own.
    push: async () => says(await server.elicitInput(FORM)),
    form: (request) => (declared(request).elicitation ? ask(inputRequired.elicit(FORM), request) : says("no form")),
    roots: (request) => ask(inputRequired.listRoots(), request),
  };
  server.setRequestHandler("tools/list", (_, { mcpReq }) => {
    const names = Object.keys(tools).filter((name) => name !== "roots" || declared(mcpReq).roots);
    return { tools: names.map((name) => ({ name, inputSchema: { type: "object" } })) };
  });
  server.setRequestHandler("tools/call", ({ params }, { mcpReq }) => tools[params.name](mcpReq));
  return server;
}

const steps = {
  tools: ({ sdk }) => sdk.listTools(),
  era: ({ call }) => call("era"),
  form: ({ call }) => call("form"),
  roots: ifDeclared("roots", ({ call }) => call("roots")),
  "a request of its own, which fails in the modern era": ifDeclared("elicitation", ({ call }) => call("push")),
};

export const bothErasOnStdio = {
  speaksModern: true,
  steps,
  stdio: (input, output) => void serveStdio(createServer, { transport: new StdioServerTransport(input, output) }),
};

export const bothErasOverHttp = {
  speaksModern: true,
  steps,
  http() {
    const modern = toNodeHandler(createMcpHandler(createServer, { legacy: "reject" }));
    const sessions = new Map();
    return async (request, response, message) => {
      if (message?.method !== "initialize") {
        const session = sessions.get(request.headers["mcp-session-id"]);
        return session ? session.handleRequest(request, response, message) : modern(request, response, message);
      }
      const transport = new NodeStreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (id) => void sessions.set(id, transport),
      });
      await createServer().connect(transport);
      return transport.handleRequest(request, response, message);
    };
  },
};
