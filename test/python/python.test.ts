import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { fileURLToPath } from "node:url";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { startUpkeep } from "../support/upkeep.ts";

const python = process.env.UPKEEP_PYTHON ?? "python3";
const script = fileURLToPath(new URL("server.py", import.meta.url));
const overStdio = { command: python, args: [script, "stdio"] };

beforeAll(() => {
  try {
    execFileSync(python, ["-c", "import mcp.server.fastmcp"], { stdio: "ignore" });
  } catch {
    throw new Error(`${python} can't import mcp 1.x. Set UPKEEP_PYTHON to a Python that can: see docs/development.md.`);
  }
});

async function connect(upkeep, era = "legacy") {
  const versionNegotiation = era === "modern" ? { mode: { pin: "2026-07-28" } } : undefined;
  const client = new Client(
    { name: "test", version: "1.0.0" },
    { capabilities: { elicitation: { form: {} } }, versionNegotiation },
  );
  client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { name: "Zoë" } }));
  await client.connect(
    new StreamableHTTPClientTransport(new URL(`${upkeep.url}/mcp/snake`), { requestInit: { headers: upkeep.headers } }),
  );
  onTestFinished(() => client.close());
  const say = async (name, args = {}, options = {}) =>
    (await client.callTool({ name, arguments: args }, options)).content[0].text;
  return { client, say };
}

async function freePort() {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address();
  await once(listener.close(), "close");
  return port;
}

async function listening(transport, port) {
  const child = spawn(python, [script, transport, String(port)], { stdio: "ignore" });
  onTestFinished(() => child.kill("SIGKILL"));
  await expect.poll(() => fetch(`http://127.0.0.1:${port}/nowhere`).then(({ status }) => status)).toBe(404);
  return child;
}

describe("a Python server on stdio", () => {
  test.each(["legacy", "modern"])("serves a %s client tools, questions, progress and resources", async (era) => {
    const { client, say } = await connect(await startUpkeep({ mcpServers: { snake: overStdio } }), era);
    const progress = [];
    expect(client.getInstructions()).toBe("Mind the tail.");
    expect(await say("greet", {}, { onprogress: (update) => progress.push(update) })).toBe("Grüß dich, Zoë");
    expect(progress).toContainEqual(expect.objectContaining({ progress: 1, total: 2 }));
    expect((await client.readResource({ uri: "snake://skin/green" })).contents[0].text).toBe("A green skin");
  });

  test("gets and gives integers that a double can't hold", async () => {
    const upkeep = await startUpkeep({ mcpServers: { snake: overStdio } });
    const { client } = await connect(upkeep);
    const response = await fetch(`${upkeep.url}/mcp/snake`, {
      method: "POST",
      headers: { ...upkeep.headers, "content-type": "application/json", "mcp-session-id": client.transport.sessionId },
      body: '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"successor","arguments":{"number":9007199254740994}}}',
    });
    expect(await response.text()).toContain('{"result":9007199254740995}');
  });

  test("has its crash explained by its own last words, not its warnings about server/discover", async () => {
    const upkeep = await startUpkeep({ mcpServers: { snake: overStdio } });
    const { say } = await connect(upkeep);
    const before = await say("pid");
    expect(await say("crash")).toMatch(/code 7.*may have run.*out of mice/s);
    expect(await say("pid")).not.toBe(before);
    const { cause } = await upkeep.status("snake");
    expect(cause).toMatchObject({ kind: "exited", exitCode: 7 });
    expect(cause.stderr).not.toMatch(/validation error|server\/discover/);
  });

  test("is left alone while a tool blocks its event loop", async () => {
    const eager = { ...overStdio, probeInterval: "50ms", probeTimeout: "300ms" };
    const { say } = await connect(await startUpkeep({ mcpServers: { snake: eager } }));
    const before = await say("pid");
    expect(await say("nap", { seconds: 1.5 })).toBe("awake");
    expect(await say("pid")).toBe(before);
  });
});

test.each([
  ["streamable-http", "/mcp", "http"],
  ["sse", "/sse", "sse"],
])("a Python server on %s is found, and found again after it is replaced", async (kind, path, transport) => {
  const port = await freePort();
  const first = await listening(kind, port);
  const snake = {
    url: `http://127.0.0.1:${port}${path}`,
    backoff: { initial: "50ms", max: "200ms" },
    maxFailures: 1000,
  };
  const upkeep = await startUpkeep({ mcpServers: { snake } });
  const { say } = await connect(upkeep);
  expect(await say("greet")).toBe("Grüß dich, Zoë");
  expect(await upkeep.status("snake")).toMatchObject({ state: "ready", transport });

  first.kill("SIGKILL");
  await once(first, "exit");
  const second = await listening(kind, port);
  expect(await say("pid")).toBe(String(second.pid));
});
