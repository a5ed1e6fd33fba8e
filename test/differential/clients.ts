// The official clients: SDK 1 for the legacy era, and SDK 2, which prefers the modern era and falls back.
import { tmpdir } from "node:os";
import { pathToFileURL } from "node:url";
import * as v2 from "@modelcontextprotocol/client";
import { StdioClientTransport as StdioV2 } from "@modelcontextprotocol/client/stdio";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as StdioV1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as HttpV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

/** All that a shared instance declares by default. */
export const SHARED_CAPABILITIES = {
  elicitation: { form: {}, url: {} },
  sampling: { tools: {} },
  extensions: { "io.modelcontextprotocol/ui": { mimeTypes: ["text/html;profile=mcp-app"] } },
};
const MANY = { ...SHARED_CAPABILITIES, roots: { listChanged: true }, experimental: { "example/colours": {} } };

export const CLIENTS = {
  "legacy, few capabilities": { era: "legacy", capabilities: {} },
  "legacy, many capabilities": { era: "legacy", capabilities: MANY },
  "modern, few capabilities": { era: "modern", capabilities: {} },
  "modern, many capabilities": { era: "modern", capabilities: MANY },
};

/** Of the four clients, these two differ in both respects. */
export const TWO_CLIENTS = Object.fromEntries(Object.entries(CLIENTS).slice(1, 3));

const INFO = { name: "differential", version: "1.2.3" };
const ANSWERS = {
  "elicitation/create": { action: "accept", content: { name: "Zoë" } },
  "sampling/createMessage": { role: "assistant", model: "none", content: { type: "text", text: "Sampled" } },
  "roots/list": { roots: [{ uri: pathToFileURL(tmpdir()).href, name: "temporary files" }] },
};

/** `target` is a config entry, or a transport that is made already. */
export async function connect({ era, capabilities }, target) {
  const legacy = era === "legacy";
  const sdk = legacy
    ? new ClientV1(INFO, { capabilities })
    : new v2.Client(INFO, { capabilities, versionNegotiation: { mode: "auto" } });
  const asked = [];
  const answer = async ({ method, params }) => {
    if (method !== "roots/list") asked.push({ method, params });
    return ANSWERS[method];
  };
  const declared = Object.keys(ANSWERS).filter((method) => capabilities[method.split("/")[0]]);
  if (legacy && declared.length > 0) sdk.fallbackRequestHandler = answer;
  else for (const method of declared) sdk.setRequestHandler(method, answer);
  await sdk.connect(target.start ? target : transportTo(target, legacy));
  const call = (name, args = {}, options = undefined) =>
    legacy
      ? sdk.callTool({ name, arguments: args }, undefined, options)
      : sdk.callTool({ name, arguments: args }, options);
  return { sdk, call, asked, capabilities };
}

function transportTo({ url, headers, ...command }, legacy) {
  if (!url) return new (legacy ? StdioV1 : StdioV2)({ ...command, stderr: "ignore" });
  const Http = legacy ? HttpV1 : v2.StreamableHTTPClientTransport;
  return new Http(new URL(url), { requestInit: { headers }, fetch: fetchWithCookies() });
}

/** Browsers and Python's client send cookies back, and Node's fetch does not. */
function fetchWithCookies() {
  let cookie: string | undefined;
  return async (url, init) => {
    const headers = new Headers(init?.headers);
    if (cookie) headers.set("cookie", cookie);
    const response = await fetch(url, { ...init, headers });
    cookie = response.headers.getSetCookie()[0]?.split(";")[0] ?? cookie;
    return response;
  };
}
