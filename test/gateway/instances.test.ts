// Two instances that hand out the same task ids and request states.
import { expect, test } from "vitest";
import { readEntry } from "../../src/config/entry.ts";
import { isInDoubt } from "../../src/lifecycle/admission.ts";
import { Body } from "../../src/protocol/body.ts";
import { form } from "./clients.ts";
import { puppet, start, TOKEN } from "./harness.ts";
import { call, META, modern, postModern, request, session } from "./raw.ts";

const BEARER = { authorization: `Bearer ${TOKEN}` };
const LEGACY = { capabilities: { tools: {}, tasks: { list: {}, cancel: {}, requests: { tools: { call: {} } } } } };
const MODERN = { era: "modern", capabilities: { tools: {}, extensions: { [`${META}tasks`]: {} } } };
const TASK = { taskId: "1", status: "working" };
const CREATE = { result: { task: TASK } };
const related = (taskId) => ({ [`${META}related-task`]: { taskId } });

async function pair(script) {
  const server = puppet(script, { instances: 2 });
  const upkeep = await start({ s: server });
  const instances = () => upkeep.status("s").instances;
  await expect.poll(instances).toMatchObject([{ state: "ready" }, { state: "ready" }]);
  const spec = readEntry("s", { ...server.entry, instances: 1 }, { env: process.env, folder: process.cwd() });
  return {
    server,
    upkeep,
    instances,
    pids: instances().map(({ pid }) => pid),
    lastPid: (method) => server.received(method).at(-1).pid,
    shrink: () => upkeep.fleet.get("s").update(spec),
    /** Keeps the first instance busy while `work` runs, so that its call goes to the second. */
    async onSecond(work) {
      const params = Body.of({ name: "do", arguments: { wait: true } });
      const caller = { client: { id: "busy", profile: { capabilities: "{}", info: "{}" } }, notified() {} };
      const pool = upkeep.fleet.get("s").defaultPool;
      const busy = pool.submit({ method: "tools/call", params, caller, instance: 0 });
      await expect.poll(instances).toMatchObject([{ inFlight: 1 }, { inFlight: 0 }]);
      const outcome = await work();
      busy.cancel("done");
      await expect.poll(() => isInDoubt(pool.instances[0].state)).toBe(false);
      return outcome;
    },
  };
}

test.each([
  ["merged", undefined, "s__"],
  ["single", "s", ""],
])("one client's two tasks stay apart, on a %s endpoint", async (_, endpoint, prefix) => {
  const { server, upkeep, pids, lastPid, onSecond } = await pair(LEGACY);
  const client = await session(upkeep.http(endpoint));
  const stream = await client.get();
  const create = async () => (await client.send(call(1, CREATE, `${prefix}do`))).result.task.taskId;
  const ids = [await create(), await onSecond(create)];
  expect(ids).toEqual([`${prefix}1`, `${prefix}1~1`]);
  expect((await client.send(request(2, "tasks/list"))).result.tasks.map(({ taskId }) => taskId)).toEqual(ids);
  for (const [index, taskId] of ids.entries()) {
    expect((await client.send(request(3, "tasks/get", { taskId }))).result.taskId).toBe(taskId);
    expect(lastPid("tasks/get")).toBe(pids[index]);
  }

  const steps = { notify: [["notifications/tasks/status", TASK]] };
  const params = { name: `${prefix}do`, arguments: steps, _meta: related(ids[1]) };
  const { ended, messages } = await client.post(request(4, "tools/call", params));
  await ended;
  expect(server.received("tools/call").at(-1)).toMatchObject({ pid: pids[1], params: { _meta: related("1") } });
  await expect.poll(() => [...stream.messages, ...messages][0]?.params).toMatchObject({ taskId: ids[1] });
});

test("a task whose instance is taken away does not become another client's", async () => {
  const { server, upkeep, onSecond, shrink } = await pair(LEGACY);
  const [first, second] = [await session(upkeep.http("s")), await session(upkeep.http("s"))];
  await first.send(call(1, CREATE));
  const { taskId } = (await onSecond(() => second.send(call(1, CREATE)))).result.task;
  shrink();
  expect((await second.send(request(2, "tasks/cancel", { taskId }))).error.message).toContain("Task not found");
  expect((await second.send(request(3, "tasks/list"))).result.tasks).toEqual([]);
  expect([...server.received("tasks/cancel"), ...server.received("tasks/get")]).toEqual([]);
});

test("each token hears only of its own instance's task", async () => {
  const { upkeep, onSecond } = await pair(MODERN);
  const endpoint = upkeep.http("s");
  const run = (steps, headers) => modern(endpoint, "tools/call", { name: "do", arguments: steps }, headers);
  const listen = async (headers) => {
    const { taskId } = (await run({ result: { resultType: "task", ...TASK } }, headers)).result;
    const stream = await postModern(
      endpoint,
      "subscriptions/listen",
      { notifications: { taskIds: [taskId] } },
      headers,
    );
    await expect.poll(() => stream.messages).toHaveLength(1);
    return stream;
  };
  const [first, second] = [await listen(BEARER), await onSecond(() => listen({}))];
  const announce = (statusMessage) => run({ notify: [["notifications/tasks", { ...TASK, statusMessage }]] }, BEARER);
  await announce("first");
  await onSecond(() => announce("second"));
  await announce("first again");
  const heard = ({ messages }) => messages.slice(1).map(({ params }) => [params.taskId, params.statusMessage]);
  await expect
    .poll(() => [heard(first), heard(second)])
    .toEqual([
      [
        ["1", "first"],
        ["1", "first again"],
      ],
      [["1~1", "second"]],
    ]);
});

test("a continuation goes to the instance that asked, or nowhere once that is taken away", async () => {
  const { server, upkeep, pids, lastPid, onSecond, shrink } = await pair(MODERN);
  const _meta = { [`${META}clientCapabilities`]: { elicitation: {} } };
  const run = (more) =>
    modern(upkeep.http("s"), "tools/call", { name: "do", arguments: { ask: form("Who?") }, _meta, ...more });
  const ask = async () => (await run()).result.requestState;
  const resume = (requestState) => run({ requestState, inputResponses: { it: { action: "decline" } } });
  const states = [await ask(), await onSecond(ask)];
  for (const [index, state] of states.entries()) {
    expect((await resume(state)).result.resultType).toBe("complete");
    expect(lastPid("tools/call")).toBe(pids[index]);
  }

  shrink();
  const calls = server.received("tools/call").length;
  expect(JSON.stringify(await resume(states[1]))).toContain("was removed");
  expect(server.received("tools/call")).toHaveLength(calls);
  expect((await resume(states[0])).result.resultType).toBe("complete");
});

test("status counts an instance that is taken away until its calls have ended", async () => {
  const { server, upkeep, instances, pids, shrink } = await pair(LEGACY);
  const client = await session(upkeep.http("s"));
  const posts = [1, 2].map((id) => client.post(call(id, { wait: true })));
  await server.called(2);
  shrink();
  expect(upkeep.status("s")).toMatchObject({ inFlight: 2, instances: [{}, { state: "stopping", pid: pids[1] }] });
  for (const pid of pids) process.kill(pid, "SIGKILL");
  await Promise.all(posts.map(async (post) => (await post).ended));
  await expect.poll(instances).toHaveLength(1);
});
