// A small legacy server that a quirk can change in any way. See quirks.ts.
import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";
import { TWO_CLIENTS } from "../clients.ts";

export const ECHO = { name: "echo", inputSchema: { type: "object", properties: { text: { type: "string" } } } };
export const NO_ANSWER = Symbol("no answer");
export const EXIT = Symbol("exit");
export const refuse = (code, message, data?) => ({ error: { code, message, data } });

const METHODS = {
  initialize: ({ protocolVersion }, { capabilities = { tools: {} } }) => ({
    protocolVersion,
    capabilities,
    serverInfo: { name: "odd", version: "1" },
  }),
  ping: () => ({}),
  "tools/list": () => ({ tools: [ECHO] }),
  "tools/call": (params) => ({ content: [{ type: "text", text: params.arguments.text }] }),
};

const STEPS = {
  tools: ({ sdk }) => sdk.listTools(),
  echo: ({ call }) => call("echo", { text: "Grüße" }),
};

/** A quirk's method returns a result or a refusal, or undefined to leave the request to the usual method. */
function respond(quirk, { id, method, params }, session) {
  if (method === "initialize") session.initialize = params;
  if (id === undefined || method === undefined) return NO_ANSWER;
  const outcome =
    quirk.methods?.[method]?.(params, session) ??
    METHODS[method]?.(params, quirk) ??
    refuse(-32601, "Method not found");
  if (typeof outcome === "symbol") return outcome;
  return { jsonrpc: "2.0", id, ...(outcome.error ? outcome : { result: outcome }) };
}

const common = ({ steps = STEPS, clients = TWO_CLIENTS }) => ({ steps, clients });

/** `write(message)` may change the text of each line. */
export function onStdio(quirk) {
  const { write = (message) => `${JSON.stringify(message)}\n` } = quirk;
  function stdio(input, output) {
    const session = {};
    createInterface({ input }).on("line", (line) => {
      const answer = respond(quirk, JSON.parse(line), session);
      if (answer === EXIT) output.end();
      else if (answer !== NO_ANSWER && output.writable) output.write(write(answer));
    });
  }
  return { ...common(quirk), stdio };
}

/**
 * `front(request, response, message, sessions)` stands before the server, and returns true if it has answered.
 * `send(response, answer, session)` writes an answer.
 */
export function overHttp(quirk) {
  const { front = () => false, send = sendJson } = quirk;
  function http() {
    const sessions = new Map();
    return (request, response, message) => {
      if (front(request, response, message, sessions)) return;
      let id = request.headers["mcp-session-id"];
      if (message?.method === "initialize") {
        id = randomUUID();
        sessions.set(id, { waiting: [] });
        response.setHeader("mcp-session-id", id);
      }
      const session = sessions.get(id);
      if (!session) return response.writeHead(id ? 404 : 400).end();
      if (request.method === "DELETE") return response.writeHead(sessions.delete(id) ? 200 : 404).end();
      if (request.method === "GET") return openStream(response, session);
      const answer = respond(quirk, message, session);
      return answer === NO_ANSWER ? response.writeHead(202).end() : send(response, answer, session);
    };
  }
  return { ...common(quirk), http };
}

export function sendJson(response, answer) {
  response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(answer));
}

export function sendOnGetStream(session, answer) {
  const event = `data: ${JSON.stringify(answer)}\n\n`;
  if (session.stream) session.stream.write(event);
  else session.waiting.push(event);
}

function openStream(response, session) {
  session.stream = response.writeHead(200, { "content-type": "text/event-stream" });
  response.write([": open\n\n", ...session.waiting.splice(0)].join(""));
}
