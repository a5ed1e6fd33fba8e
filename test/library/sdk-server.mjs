// A server made with the official SDK, for what the scripted ones don't do: `sdk-server.mjs legacy|modern`.
import { inputRequired, Server } from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";

const NOTE = "note://one";
const says = (value) => ({ content: [{ type: "text", text: JSON.stringify(value) }] });
const serverRequests = {
  elicitation: inputRequired.elicit({ message: "Go on?", requestedSchema: { type: "object", properties: {} } }),
  sampling: inputRequired.createMessage({ messages: [], maxTokens: 7 }),
  roots: inputRequired.listRoots(),
};

function createServer() {
  const capabilities = {
    tools: { listChanged: true },
    prompts: {},
    resources: { subscribe: true },
    completions: {},
    logging: {},
  };
  const server = new Server({ name: "sdk", version: "1.0.0" }, { capabilities, instructions: "Be brief." });
  const subscribed = new Set();
  const tools = {
    ask: ({ what }, { inputResponses }) =>
      inputResponses ? says(inputResponses.it) : inputRequired({ inputRequests: { it: serverRequests[what] } }),
    async grow() {
      tools.grown = () => says("grown");
      await server.sendToolListChanged();
      return says("done");
    },
    async log(_, { log }) {
      await log("debug", "quiet");
      await log("error", "loud");
      return says("done");
    },
    async touch() {
      if (era === "modern" || subscribed.has(NOTE)) await server.sendResourceUpdated({ uri: NOTE });
      return says("done");
    },
  };
  const handlers = {
    "tools/list": () => ({ tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: "object" } })) }),
    "tools/call": ({ params }, { mcpReq }) => tools[params.name](params.arguments, mcpReq),
    "prompts/list": () => ({ prompts: [{ name: "hello" }] }),
    "prompts/get": ({ params }) => ({ description: params.arguments.to, messages: [] }),
    "resources/list": () => ({ resources: [{ name: "note", uri: NOTE }] }),
    "resources/templates/list": () => ({ resourceTemplates: [{ name: "notes", uriTemplate: "note://{id}" }] }),
    "resources/read": ({ params }) => ({ contents: [{ uri: params.uri, text: "Noted" }] }),
    "resources/subscribe": ({ params }) => subscribed.add(params.uri) && {},
    "resources/unsubscribe": ({ params }) => subscribed.delete(params.uri) && {},
    "completion/complete": ({ params }) => ({ completion: { values: [`${params.argument.value}ld`] } }),
  };
  for (const [method, handler] of Object.entries(handlers)) server.setRequestHandler(method, handler);
  return server;
}

const [era] = process.argv.slice(2);
if (era === "modern") await serveStdio(createServer, { legacy: "reject" });
else await createServer().connect(new StdioServerTransport());
