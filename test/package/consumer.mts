// A strict TypeScript user of the installed package. It is only type-checked.
import { createMCPClient } from "@ai-sdk/mcp";
import { Client } from "@modelcontextprotocol/client";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { type Delivery, Fleet, type ServerConfig, type ServerStatus, supervise, UpkeepError } from "mcp-upkeep";
import { serve } from "mcp-upkeep/gateway";
import { supervisedTransport } from "mcp-upkeep/sdk";

const config: ServerConfig = { command: "node", args: ["server.mjs"], callTimeout: "30s" };
const info = { name: "consumer", version: "1.0.0" };

export async function callOne(signal: AbortSignal): Promise<string | number | null | Delivery> {
  await using server = supervise(config, {
    logger: console,
    handlers: { elicitation: ({ message }) => ({ action: "accept", content: { message } }), roots: () => [] },
  });
  server.on("status", ({ state }) => state.toUpperCase());
  try {
    const { content } = await server.callTool("add", { a: 1 }, { signal, onProgress: ({ progress }) => progress + 1 });
    return content[0]?.type === "text" ? content[0].text : null;
  } catch (error) {
    if (!(error instanceof UpkeepError)) throw error;
    return error.fault.kind === "exited" ? error.fault.exitCode : error.delivery;
  }
}

export async function serveMany(): Promise<[string, ServerStatus[]]> {
  await using fleet = new Fleet({ mcpServers: { example: config } });
  await using gateway = await serve(fleet, { port: 0 });
  return [gateway.url, await fleet.ready()];
}

export async function connectClients(): Promise<void> {
  await new ClientV1(info).connect(supervisedTransport(config));
  await new Client(info).connect(supervisedTransport(config));
  await createMCPClient({ transport: supervisedTransport(config) });
}

export async function mistakes(fleet: Fleet): Promise<unknown[]> {
  return [
    // @ts-expect-error: neither a command nor a URL
    supervise({ args: [] }),
    // @ts-expect-error: no such event
    fleet.on("crash", () => {}),
    // @ts-expect-error: the SDK's types reach the results
    (await fleet.listTools())[0]?.name.toFixed(),
    // @ts-expect-error: no such state
    supervisedTransport(config).server.status.state === "dead",
    // @ts-expect-error: a port is a number
    serve(fleet, { port: "80" }),
  ];
}
