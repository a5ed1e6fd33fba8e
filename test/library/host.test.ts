// What the built library does to the process that imports it.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scriptedHttp, scriptedStdio } from "../support/scripted.ts";
import { isAlive, project, runNode } from "./support.ts";

const QUIET = { stdout: "", stderr: "" };

/** Fails unless the program exits by itself, having added no signal handler and written no file. */
async function runHost(entry, body) {
  const folder = project({
    "main.mjs": `
      import assert from "node:assert";
      process.env.UPKEEP_HOME = "home";
      const signals = () => process.eventNames().filter((name) => /^(SIG|uncaught|unhandled)/.test(String(name)));
      const { supervise, Fleet } = await import("mcp-upkeep");
      const entry = ${JSON.stringify(entry)};
      ${body}
      assert.deepEqual(signals(), []);`,
  });
  expect(await runNode(folder, "main.mjs")).toEqual(QUIET);
  expect(readdirSync(folder).sort()).toEqual(["main.mjs", "node_modules"]);
}

test("importing the root loads no CLI, web or OAuth code, and prints nothing", async () => {
  const folder = project({
    "hooks.mjs": `
      import { appendFileSync } from "node:fs";
      export function load(url, context, next) {
        appendFileSync("loaded.txt", url + "\\n");
        return next(url, context);
      }`,
    "main.mjs": `
      const { register, registerHooks } = await import("node:module");
      if (registerHooks) registerHooks(await import("./hooks.mjs"));
      else register("./hooks.mjs", import.meta.url);
      await import("mcp-upkeep");`,
  });
  expect(await runNode(folder, "main.mjs")).toEqual(QUIET);
  const loaded = readFileSync(join(folder, "loaded.txt"), "utf8").split("\n");
  const heavy =
    /\/dist\/(cli|admin|auth|host|web)\/|^node:https?$|node_modules\/(commander|@?hono|undici|@modelcontextprotocol)\//;
  expect(loaded).toContainEqual(expect.stringMatching(/dist\/supervisor\/fleet\.js$/));
  expect(loaded.filter((url) => heavy.test(url))).toEqual([]);
});

const USE = `const server = supervise(entry); await server.callTool("pid"); await server.close();`;

test.each([
  ["a stdio server", {}, USE],
  ["a server that is starting", { startDelay: 60_000 }, "await supervise({ ...entry, closeTimeout: 200 }).close();"],
  [
    "a server that others still wait for",
    { ignore: ["server/discover", "initialize"] },
    `const server = supervise(entry);
     const waits = Promise.allSettled([server.ready(), server.listTools(), server.callTool("pid")]);
     await server.close();
     assert.deepEqual((await waits).map(({ reason }) => reason.fault.kind), ["stopped", "stopped", "stopped"]);`,
  ],
  [
    "a server in backoff",
    { exitCode: 1 },
    `const server = supervise({ ...entry, era: "legacy", backoff: { initial: "1h", max: "1h" } });
     await assert.rejects(server.ready());
     assert.equal(server.status.state, "backoff");
     await server.close();`,
  ],
  [
    "an SDK client",
    {},
    `const { Client } = await import("@modelcontextprotocol/client");
     const { supervisedTransport } = await import("mcp-upkeep/sdk");
     const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: "auto" } });
     await client.connect(supervisedTransport(entry));
     await client.callTool({ name: "pid" });
     await client.close();`,
  ],
  [
    "a fleet and its gateway, with a session open",
    {},
    `const { serve } = await import("mcp-upkeep/gateway");
     const fleet = new Fleet({ mcpServers: { a: entry, b: { ...entry, idleTimeout: "1h" }, broken: {} } });
     const gateway = await serve(fleet, { port: 0, auth: false });
     await assert.rejects(fleet.ready());
     const params = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "test", version: "1" } };
     const response = await fetch(gateway.url, {
       method: "POST",
       headers: { "content-type": "application/json", accept: "application/json, text/event-stream" },
       body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "initialize", params }),
     });
     assert(response.headers.has("mcp-session-id"), await response.text());
     await fleet.close();
     await gateway.close();`,
  ],
])("a host exits by itself once it has closed %s", async (_, script, body) => {
  const peer = scriptedStdio(script);
  await runHost(peer.entry, body);
  expect(peer.pids().filter(isAlive)).toEqual([]);
});

test("a host exits by itself once it has closed an HTTP server with a stream open", async () => {
  const intercept = ({ method }, response) =>
    method === "(GET)" && response.writeHead(200, { "content-type": "text/event-stream" }).write(": open\n\n");
  const peer = await scriptedHttp({ intercept });
  await runHost(peer.entry, USE);
  expect(peer.received("(DELETE)")).toHaveLength(1);
});
