// Servers that are odd, and that the official clients work with. To add one, add an entry.
import { brotliCompressSync, gzipSync } from "node:zlib";
import { CLIENTS } from "../clients.ts";
import { ECHO, EXIT, NO_ANSWER, onStdio, overHttp, refuse, sendJson, sendOnGetStream } from "./scripted.ts";

const LEGACY_ONLY = Object.fromEntries(Object.entries(CLIENTS).slice(0, 2));
const FEW_CAPABILITIES = Object.fromEntries(Object.entries(CLIENTS).filter(([label]) => label.includes("few")));
const compressed = (coding, type, body) => (response) =>
  response.writeHead(200, { "content-type": type, "content-encoding": coding }).end(body);

export const QUIRKS = {
  "exits on server/discover": onStdio({ methods: { "server/discover": () => EXIT }, clients: LEGACY_ONLY }),

  "refuses capabilities that it doesn't know": onStdio({
    methods: {
      initialize: ({ capabilities }) => (capabilities.sampling?.tools ? refuse(-32602, "Unknown field") : undefined),
    },
    clients: FEW_CAPABILITIES,
  }),

  "lists a tool for each capability of its client": onStdio({
    methods: {
      "tools/list": (_, { initialize }) => ({
        tools: [ECHO, ...Object.keys(initialize.capabilities).map((name) => ({ ...ECHO, name }))],
      }),
    },
  }),

  "exits when asked for prompts, and never answers for resources": onStdio({
    capabilities: { tools: {}, prompts: {}, resources: {} },
    methods: { "prompts/list": () => EXIT, "resources/list": () => NO_ANSWER },
  }),

  "has endless pages of resources": onStdio({
    capabilities: { tools: {}, resources: {} },
    methods: { "resources/list": (params) => ({ resources: [], nextCursor: `${Number(params?.cursor ?? 0) + 1}` }) },
  }),

  "never lists its tools, but runs them": onStdio({
    methods: { "tools/list": () => NO_ANSWER },
    steps: { echo: ({ call }) => call("echo", { text: "unlisted" }) },
  }),

  "prints banners and ends its lines with CRLF": onStdio({
    write: (message) => `Listening on stdio\r\n${JSON.stringify(message)}\r\n`,
  }),

  "refuses server/discover at a front door, with 401": overHttp({
    front: (_, response, message) => message?.method === "server/discover" && response.writeHead(401).end(),
    clients: LEGACY_ONLY,
  }),

  "never answers server/discover": overHttp({
    front: (_request, _response, message) => message?.method === "server/discover",
    clients: LEGACY_ONLY,
  }),

  "is behind a balancer that pins sessions by cookie": overHttp({
    front({ headers }, response) {
      response.setHeader("set-cookie", "node=a; Path=/; HttpOnly");
      return headers["mcp-session-id"] && headers.cookie !== "node=a" && response.writeHead(404).end();
    },
  }),

  "compresses its answers with gzip": overHttp({
    send: (response, answer) => compressed("gzip", "application/json", gzipSync(JSON.stringify(answer)))(response),
  }),

  "compresses its event streams with brotli": overHttp({
    send: (response, answer) =>
      compressed("br", "text/event-stream", brotliCompressSync(`data: ${JSON.stringify(answer)}\n\n`))(response),
  }),

  "accepts requests with 202, and answers on the GET stream": overHttp({
    send(response, answer, session) {
      if (answer.result?.serverInfo) return sendJson(response, answer);
      response.writeHead(202).end();
      sendOnGetStream(session, answer);
    },
  }),

  "has room for one session": overHttp({
    front: (_, response, message, sessions) =>
      message?.method === "initialize" && sessions.size > 0 && response.writeHead(409).end(),
  }),
};
