import { CreateTaskResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { expect, test } from "vitest";
import { connect, form } from "./clients.ts";
import { official, puppet, start, TOKEN } from "./harness.ts";
import { call, META, modern, postModern, request, session } from "./raw.ts";

const BEARER = { authorization: `Bearer ${TOKEN}` };
const LEGACY = { capabilities: { tools: {}, tasks: { list: {}, cancel: {}, requests: { tools: { call: {} } } } } };
const MODERN = { era: "modern", capabilities: { tools: {}, extensions: { [`${META}tasks`]: {} } } };
const TASK = { taskId: "1", status: "working" };
const CREATE = { result: { task: TASK } };

test("a legacy task is its own client's, under a name that tells its server", async () => {
  const server = puppet(LEGACY);
  const upkeep = await start({ s: server });
  await upkeep.reaches("s", "ready");
  const [owner, other] = [await session(upkeep.http()), await session(upkeep.http())];
  const streams = [await owner.get(), await other.get()];
  const shown = { ...TASK, taskId: "s__1" };
  expect((await owner.send(call(1, CREATE, "s__do"))).result.task).toEqual(shown);
  expect((await owner.send(request(2, "tasks/list"))).result.tasks).toEqual([shown]);
  expect((await other.send(request(2, "tasks/list"))).result.tasks).toEqual([]);
  for (const method of ["tasks/get", "tasks/result", "tasks/cancel"]) {
    expect((await other.send(request(3, method, { taskId: "s__1" }))).error.code).toBe(-32602);
    expect((await owner.send(request(3, method, { taskId: "s__1" }))).result).toEqual(shown);
    expect(server.received(method).at(-1).params).toEqual({ taskId: "1" });
  }

  // What the server says of the task goes to its owner, though only the other client has a call open.
  const related = (taskId) => ({ _meta: { [`${META}related-task`]: { taskId } } });
  const { method, params } = form("Who?");
  const steps = {
    notify: [["notifications/tasks/status", TASK]],
    ask: { method, params: { ...params, ...related("1") } },
  };
  const bystander = other.post(call(4, steps, "s__do"));
  await expect.poll(() => streams[0].messages).toMatchObject([{ params: shown }, { method, params: related("s__1") }]);
  await owner.send({ jsonrpc: "2.0", id: streams[0].messages[1].id, result: { action: "decline" } });
  const { ended, messages } = await bystander;
  await ended;
  expect([...messages, ...streams[1].messages]).toMatchObject([{ id: 4 }]);
});

test("the v1 client makes, lists and cancels a task of server-everything", async () => {
  const upkeep = await start({ all: official("everything") }, { dedicated: true });
  const { sdk } = await connect("v1", upkeep.stdio("all"));
  const params = { name: "simulate-research-query", arguments: { topic: "tides" }, task: {} };
  const { taskId } = (await sdk.request({ method: "tools/call", params }, CreateTaskResultSchema)).task;
  expect((await sdk.experimental.tasks.listTasks()).tasks).toMatchObject([{ taskId }]);
  expect(await sdk.experimental.tasks.cancelTask(taskId)).toMatchObject({ taskId, status: "cancelled" });
});

test("a task id that a server hands out again is no longer its first owner's", async () => {
  const upkeep = await start({ s: puppet(LEGACY) });
  const [first, second] = [await session(upkeep.http("s")), await session(upkeep.http("s"))];
  await first.send(call(1, CREATE));
  await upkeep.fleet.get("s").restart();
  await second.send(call(1, CREATE));
  const get = request(2, "tasks/get", { taskId: "1" });
  expect((await first.send(get)).error.code).toBe(-32602);
  expect((await second.send(get)).result).toEqual(TASK);
});

test("a modern task is its own token's, to poll and to listen to", async () => {
  const endpoint = (await start({ s: puppet(MODERN) })).http();
  const run = (steps) => modern(endpoint, "tools/call", { name: "s__do", arguments: steps }, BEARER);
  const { taskId } = (await run({ result: { resultType: "task", ...TASK } })).result;
  expect(taskId).toBe("s__1");
  expect((await modern(endpoint, "tasks/get", { taskId }, BEARER)).result).toMatchObject({ taskId, status: "working" });
  expect((await modern(endpoint, "tasks/get", { taskId })).error.code).toBe(-32602);

  const listen = (headers) =>
    postModern(endpoint, "subscriptions/listen", { notifications: { taskIds: [taskId] } }, headers);
  const [own, foreign] = [await listen(BEARER), await listen({})];
  await run({ notify: [["notifications/tasks", { ...TASK, status: "completed" }]] });
  await expect.poll(() => own.messages.at(1)?.params).toMatchObject({ taskId, status: "completed" });
  expect(foreign.messages).toMatchObject([{ params: { notifications: { taskIds: [] } } }]);
});

test("tasks are offered only within one era", async () => {
  const upkeep = await start({ old: puppet(LEGACY), new: puppet(MODERN) });
  const toLegacy = async (name) => Object.keys((await session(upkeep.http(name))).greeting.capabilities);
  const toModern = async (name) =>
    Object.keys((await modern(upkeep.http(name), "server/discover")).result.capabilities);
  expect([await toLegacy("old"), await toLegacy("new")]).toEqual([["tools", "tasks"], ["tools"]]);
  expect([await toModern("old"), await toModern("new")]).toEqual([["tools"], ["tools", "extensions"]]);
});
