import { readFileSync } from "node:fs";
import { request } from "node:https";
import { Readable } from "node:stream";
import * as v2 from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { expect, onTestFinished } from "vitest";
import { MODERN } from "../gateway/clients.ts";
import { configFile, runUpkeep, type ServingUpkeep, startUpkeep, TOKEN } from "../support/upkeep.ts";
import { CERT, HOST, startRedis } from "./services.ts";

/** Replicas that share nothing but a Redis and a config: each has a home of its own. */
export async function startTeam(size: number, mcpServers: object) {
  const redis = await startRedis();
  const file = configFile({ store: redis.url, allowedHosts: [HOST], mcpServers });
  const join = (port = 0) => startUpkeep(file, { args: ["--port", String(port), "--drain-delay", "200ms"] });
  const replicas = await Promise.all(Array.from({ length: size }, () => join()));
  await redis.settle();
  const cli = (...args: string[]) => runUpkeep([...args, "--config", file]);
  const newToken = async (name: string) => (await cli("token", "create", name, "--allow", "*")).stdout.trim();
  return { redis, file, replicas, join, cli, newToken };
}

export const portOf = ({ url }: ServingUpkeep) => Number(new URL(url).port);
export const overview = async (replica: ServingUpkeep) => (await replica.api("/servers")).json();

export async function storeIs(state: string, replicas: readonly ServingUpkeep[]) {
  for (const replica of replicas) await expect.poll(() => overview(replica)).toMatchObject({ store: { state } });
}

/** A fetch that reaches the balancer on loopback, under the team's name. The test certificate is for localhost. */
export function teamFetch(port: number) {
  const ca = readFileSync(CERT);
  return (url, { method, headers, body, signal } = {}) =>
    new Promise((resolve, reject) => {
      const sent = { ...Object.fromEntries(new Headers(headers)), host: HOST };
      const target = { host: "127.0.0.1", port, ca, servername: "localhost", path: new URL(url).pathname };
      request({ ...target, method, headers: sent }, (response) => {
        const abort = () => response.destroy();
        signal?.addEventListener("abort", abort);
        response.on("close", () => signal?.removeEventListener("abort", abort));
        resolve(new Response(Readable.toWeb(response), { status: response.statusCode, headers: response.headers }));
      })
        .on("error", reject)
        .end(body);
    });
}

/** An SDK's client behind the balancer. */
export async function teamClient(kind: string, port: number, token: string) {
  const info = { name: kind, version: "1" };
  const capabilities = { elicitation: {} };
  const versionNegotiation = { mode: kind === "v2 modern" ? { pin: MODERN } : "legacy" };
  const sdk = new (kind === "v1" ? Client : v2.Client)(info, { capabilities, versionNegotiation });
  const accept = async () => ({ action: "accept", content: { name: kind } });
  if (kind === "v1") sdk.fallbackRequestHandler = accept;
  else sdk.setRequestHandler("elicitation/create", accept);
  const Http = kind === "v1" ? StreamableHTTPClientTransport : v2.StreamableHTTPClientTransport;
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  const transport = new Http(new URL(`https://${HOST}/mcp`), { requestInit, fetch: teamFetch(port) });
  onTestFinished(() => sdk.close());
  await sdk.connect(transport);
  return { transport, call: (name: string, args: object = {}) => sdk.callTool({ name, arguments: args }) };
}

/** A legacy session whose every request goes to the replica that the test names. */
export async function openSession(
  first: ServingUpkeep,
  { path = "/mcp", token = TOKEN, protocolVersion = "2025-11-25" } = {},
) {
  const headers = {
    authorization: `Bearer ${token}`,
    accept: "application/json, text/event-stream",
    "content-type": "application/json",
  };
  const send = ({ url }: ServingUpkeep, method: string, message?: object, more = {}) => {
    const body = message && JSON.stringify(Array.isArray(message) ? message : { jsonrpc: "2.0", ...message });
    return fetch(url + (more.path ?? path), { method, body, headers: { ...headers, ...more.headers } });
  };
  let lastId = 0;
  const post = (replica: ServingUpkeep, method: string, params = {}, more = {}) =>
    send(replica, "POST", { id: ++lastId, method, params }, more);
  const hello = { protocolVersion, capabilities: { elicitation: {} }, clientInfo: { name: "é" } };
  headers["mcp-session-id"] = (await post(first, "initialize", hello)).headers.get("mcp-session-id");
  const ask = async (replica: ServingUpkeep, method: string, params = {}) => {
    const stream = listenTo(await post(replica, method, params));
    await stream.ended;
    return stream.messages.at(-1);
  };
  const call = async (replica: ServingUpkeep, name: string, args = {}) =>
    (await ask(replica, "tools/call", { name, arguments: args })).result;
  return { send, post, ask, call };
}

/** Collects a response's messages as they come. */
export function listenTo(response: Response) {
  const messages = [];
  const read = async () => {
    let text = "";
    for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
      const lines = (text + chunk).split("\n");
      text = lines.pop();
      for (const line of lines) if (line.startsWith("data: ")) messages.push(JSON.parse(line.slice(6)));
    }
    if (text) messages.push(JSON.parse(text));
  };
  return { messages, ended: read().catch(() => {}) };
}
