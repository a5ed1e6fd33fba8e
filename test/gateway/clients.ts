// The official SDKs' clients, behind one interface.
import { createInterface } from "node:readline";
import * as v2 from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { onTestFinished } from "vitest";

export const CLIENTS = ["v1", "v2 legacy", "v2 modern"];
export const MODERN = "2026-07-28";

export const form = (message) => ({
  method: "elicitation/create",
  params: { mode: "form", message, requestedSchema: { type: "object", properties: { by: { type: "string" } } } },
});
export const SAMPLING = {
  method: "sampling/createMessage",
  params: { messages: [{ role: "user", content: { type: "text", text: "Hi" } }], maxTokens: 5 },
};

function lineTransport({ input, output }) {
  const transport = {
    start: async () =>
      void createInterface({ input: output }).on("line", (line) => transport.onmessage(JSON.parse(line))),
    send: async (message) => void input.write(`${JSON.stringify(message)}\n`),
    async close() {
      input.end();
      transport.onclose?.();
    },
  };
  return transport;
}

/** `endpoint` is `{ url }` or `{ input, output }`. The client signs its answers with `name`. */
export async function connect(
  kind,
  endpoint,
  { name = kind, token, roots, capabilities = { elicitation: {}, sampling: {} } } = {},
) {
  const modern = kind === "v2 modern";
  const heard = [];
  const asked = [];
  const answers = {
    "elicitation/create": () => ({ action: "accept", content: { by: name } }),
    "sampling/createMessage": () => ({ role: "assistant", model: name, content: { type: "text", text: name } }),
    "roots/list": () => ({ roots: roots.map((uri) => ({ uri })) }),
  };
  const answer = async (request) => {
    asked.push(request);
    return answers[request.method]();
  };
  const options = { capabilities: { ...capabilities, ...(roots && { roots: { listChanged: true } }) } };
  const sdk =
    kind === "v1"
      ? new Client({ name, version: "1" }, options)
      : new v2.Client(
          { name, version: "1" },
          { ...options, versionNegotiation: { mode: modern ? { pin: MODERN } : "legacy" } },
        );
  sdk.fallbackNotificationHandler = async (notification) => void heard.push(notification);
  if (kind === "v1") sdk.fallbackRequestHandler = answer;
  else
    for (const method of Object.keys(answers))
      if (options.capabilities[method.split("/")[0]]) sdk.setRequestHandler(method, answer);

  const Http = kind === "v1" ? StreamableHTTPClientTransport : v2.StreamableHTTPClientTransport;
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  const transport = endpoint.url
    ? new Http(new URL(endpoint.url), { requestInit: { headers } })
    : lineTransport(endpoint);
  onTestFinished(() => sdk.close());
  await sdk.connect(transport);

  const callTool = (params, more) =>
    kind === "v1" ? sdk.callTool(params, undefined, more) : sdk.callTool(params, more);
  return {
    sdk,
    transport,
    modern,
    asked,
    callTool,
    heard: (method) => heard.filter((each) => each.method === `notifications/${method}`).map(({ params }) => params),
    /** Calls a puppet's tool, and reads its report. */
    call: async (tool, steps = {}, more = {}) => report(await callTool({ name: tool, arguments: steps }, more)),
    toolNames: async () => (await sdk.listTools()).tools.map((each) => each.name),
    subscribe: (uri) => (modern ? sdk.listen({ resourceSubscriptions: [uri] }) : sdk.subscribeResource({ uri })),
  };
}

export function report({ content: [{ text }], isError }) {
  if (isError) throw new Error(text);
  return JSON.parse(text);
}
