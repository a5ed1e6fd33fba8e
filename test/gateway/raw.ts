// Clients that write their own bytes.
import { createInterface } from "node:readline";
import { expect, onTestFinished } from "vitest";
import { MODERN } from "./clients.ts";

export const META = "io.modelcontextprotocol/";

export const request = (id, method, params = {}) => ({ jsonrpc: "2.0", id, method, params });
export const notification = (method, params) => ({ jsonrpc: "2.0", method, params });
export const call = (id, steps = {}, name = "do") => request(id, "tools/call", { name, arguments: steps });
export const initialize = (protocolVersion = "2025-11-25", capabilities = { elicitation: {} }) =>
  request(0, "initialize", { protocolVersion, capabilities, clientInfo: { name: "raw", version: "1" } });
export const requestMeta = (capabilities = { elicitation: {} }) => ({
  [`${META}protocolVersion`]: MODERN,
  [`${META}clientCapabilities`]: capabilities,
});

const textOf = (message) =>
  typeof message === "string" || Buffer.isBuffer(message) ? message : JSON.stringify(message);

/** `messages` fills as the response arrives; `ended` resolves to the last of them. */
export async function open(url, init) {
  const abort = new AbortController();
  onTestFinished(() => abort.abort());
  const response = await fetch(url, { ...init, signal: abort.signal });
  const streamed = response.headers.get("content-type") === "text/event-stream";
  const messages = [];
  const read = async () => {
    let rest = "";
    for await (const text of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
      const events = streamed ? (rest + text).split("\n\n") : [rest + text];
      rest = events.pop();
      for (const event of events.filter((each) => each.includes("data: "))) {
        const data = event.slice(event.indexOf("data: ") + 6);
        messages.push(event.startsWith("event: endpoint") ? { endpoint: data } : JSON.parse(data));
      }
    }
    if (rest) messages.push(JSON.parse(rest));
  };
  const last = () => messages.at(-1);
  return {
    status: response.status,
    headers: response.headers,
    messages,
    ended: read().then(last, last),
    abort: () => abort.abort(),
  };
}

export function post({ url }, message, headers = {}) {
  const usual = { "content-type": "application/json", accept: "application/json, text/event-stream" };
  return open(url, { method: "POST", body: textOf(message), headers: { ...usual, ...headers } });
}

/** The status, and the last message. */
export async function outcome(posted) {
  const { status, ended } = await posted;
  const message = await ended;
  return Array.isArray(message) ? { status, batch: message } : { status, ...message };
}

export async function session(endpoint, version, capabilities) {
  const response = await post(endpoint, initialize(version, capabilities));
  const headers = { "mcp-session-id": response.headers.get("mcp-session-id") };
  await post(endpoint, notification("notifications/initialized"), headers);
  return {
    headers,
    greeting: (await response.ended).result,
    post: (message, more) => post(endpoint, message, { ...headers, ...more }),
    send: (message, more) => outcome(post(endpoint, message, { ...headers, ...more })),
    get: () => open(endpoint.url, { headers: { ...headers, accept: "text/event-stream" } }),
    end: () => open(endpoint.url, { method: "DELETE", headers }),
  };
}

export function postModern(endpoint, method, params = {}, headers = {}) {
  const name = params.name ?? params.uri ?? params.taskId;
  const mirrored = { "mcp-protocol-version": MODERN, "mcp-method": method, ...(name && { "mcp-name": name }) };
  return post(endpoint, request(1, method, { ...params, _meta: { ...requestMeta(), ...params._meta } }), {
    ...mirrored,
    ...headers,
  });
}

export const modern = (...args) => outcome(postModern(...args));

/** A client on stdio. */
export function lines({ input, output }) {
  const received = [];
  createInterface({ input: output }).on("line", (line) => received.push(line));
  const write = (message) => input.write(`${textOf(message)}\n`);
  const lineWith = async (text) => {
    await expect.poll(() => received.some((line) => line.includes(text))).toBe(true);
    return received.find((line) => line.includes(text));
  };
  const send = async (message) => {
    write(message);
    return JSON.parse(await lineWith(`"id":${JSON.stringify(message.id)},`));
  };
  return { received, write, lineWith, send };
}
