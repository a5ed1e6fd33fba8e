import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../gateway/clients.ts";
import { puppet, start, tool } from "../gateway/harness.ts";

const capabilities = { elicitation: { url: {} } };
const open = (elicitationId) => ({ mode: "url", elicitationId, url: "https://login.test/", message: "Log in" });
const complete = (elicitationId) => ["notifications/elicitation/complete", { elicitationId }];
const completed = (client) => client.heard("elicitation/complete").map(({ elicitationId }) => elicitationId);
const twoClients = (upkeep, name) => Promise.all([1, 2].map(() => connect("v1", upkeep.stdio(name), { capabilities })));

test("only the client that was asked hears that a URL elicitation is complete, even after a restart", async () => {
  const server = puppet();
  const upkeep = await start({ s: server });
  const [asked, other] = await twoClients(upkeep, "s");
  await asked.call("do", { ask: { method: "elicitation/create", params: open("request") } });
  const error = { code: -32042, message: "Log in", data: { elicitations: [open("error")] } };
  const raw = [`{"jsonrpc":"2.0","id":$ID,"error":${JSON.stringify(error)}}\n`];
  await expect(asked.call("do", { raw })).rejects.toThrow("Log in");
  await other.call("do", { notify: [complete("request"), complete("request"), complete("unknown")] });
  server.kill();
  await expect.poll(() => server.pids()).toHaveLength(2);
  await other.call("do", { notify: [complete("error")] });
  await expect.poll(() => completed(asked)).toEqual(["request", "error"]);
  expect(completed(other)).toEqual([]);
});

/** A call's arguments give its result, and the notifications to send on its stream first. */
async function streamingServer() {
  const server = createServer(async (request, response) => {
    const { id, method, params } = request.method === "POST" ? await json(request) : {};
    if (id === undefined) return void response.writeHead(method ? 202 : 405).end();
    const send = (message) => response.write(`data: ${JSON.stringify({ jsonrpc: "2.0", ...message })}\n\n`);
    const { notify = [], ...answer } = params?.arguments ?? {};
    const results = {
      initialize: { ...params, capabilities: { tools: {} }, serverInfo: { name: "s", version: "1" } },
      "tools/list": { tools: [tool("do")] },
    };
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const [method, params] of notify) send({ method, params });
    send({ id, ...(answer.error ? answer : { result: answer.result ?? results[method] ?? { content: [] } }) });
    response.end();
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return { url: `http://127.0.0.1:${server.address().port}/mcp`, era: "legacy" };
}

test("what a server says of one client's elicitation or task on another's stream reaches the first", async () => {
  const upkeep = await start({ s: await streamingServer() });
  const [first, second] = await twoClients(upkeep, "s");
  const call = (client, steps) => client.callTool({ name: "do", arguments: steps });
  const error = { code: -32042, message: "Log in", data: { elicitations: [open("e")] } };
  await expect(call(first, { error })).rejects.toThrow("Log in");
  await call(first, { result: { content: [], task: { taskId: "t" } } });
  await call(second, { notify: [complete("e"), ["notifications/tasks/status", { taskId: "t", status: "completed" }]] });
  await expect.poll(() => [completed(first), first.heard("tasks/status").length]).toEqual([["e"], 1]);
  expect([completed(second), second.heard("tasks/status")]).toEqual([[], []]);
});
