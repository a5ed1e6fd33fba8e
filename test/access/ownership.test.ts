import { once } from "node:events";
import { request as httpRequest } from "node:http";
import { expect, test } from "vitest";
import { TOKEN_CACHE_MS, TOKENS_KEY, TOKENS_SPACE } from "../../src/auth/named-tokens.ts";
import { form } from "../gateway/clients.ts";
import { ERAS, isRunning, puppet, TOKEN } from "../gateway/harness.ts";
import { call, initialize, META, modern, outcome, post, postModern, request } from "../gateway/raw.ts";
import { bearer, startWithStore } from "./support.ts";

async function openSession(endpoint, token) {
  const response = await post(endpoint, initialize(), token);
  return { ...token, "mcp-session-id": response.headers.get("mcp-session-id") };
}

test.each(ERAS)(
  "what a token has begun on a %s server is its own, even against a new token of the same name",
  async (era) => {
    const upkeep = await startWithStore({ s: puppet({ era }) });
    const endpoint = upkeep.http("s");
    const [own, other] = [bearer(await upkeep.token("own", ["s"])), bearer(await upkeep.token("other", ["s"]))];
    const session = await openSession(endpoint, own);
    const asking = { name: "do", arguments: { ask: form("?") } };
    const begin = async () => {
      const { requestState, inputRequests } = (await modern(endpoint, "tools/call", asking, own)).result;
      return { ...asking, requestState, inputResponses: { [Object.keys(inputRequests)[0]]: { action: "decline" } } };
    };
    await modern(
      endpoint,
      "tools/call",
      { name: "do", arguments: { result: { resultType: "task", taskId: "1" } } },
      own,
    );
    const isRefused = async (token, continuation) => {
      expect((await post(endpoint, request(1, "ping"), { ...session, ...token })).status).toBe(404);
      expect((await modern(endpoint, "tasks/get", { taskId: "1" }, token)).error.message).toContain("Task not found");
      expect((await modern(endpoint, "tools/call", continuation, token)).error.message).toContain("requestState");
    };

    const continuation = await begin();
    await isRefused(other, continuation);
    expect((await modern(endpoint, "tools/call", continuation, own)).result.content[0].text).toContain("decline");
    expect((await modern(endpoint, "tasks/get", { taskId: "1" }, own)).result.status).toBe("working");
    const unfinished = await begin();
    await upkeep.revoke("own");
    await isRefused(bearer(await upkeep.token("own", ["s"])), unfinished);
  },
);

test("neither another spelling of a key nor `_meta` names what is another token's", async () => {
  const server = puppet({ era: "modern" });
  const upkeep = await startWithStore({ s: server });
  const [own, other] = [bearer(await upkeep.token("own", ["s"])), bearer(await upkeep.token("other", ["s"]))];
  const send = (token, method, params) => modern(upkeep.http(), method, params, token);
  const begin = (token, taskId) =>
    send(token, "tools/call", { name: "s__do", arguments: { result: { resultType: "task", taskId } } });
  await Promise.all([begin(own, "1"), begin(other, "2")]);
  for (const [method, params] of [
    ["tasks/cancel", { taskId: "s__1", TaskID: "2" }],
    ["tasks/cancel", { taskId: "s__1", "ta\u017fkId": "2" }],
    ["tools/call", { name: "s__do", Name: "hidden" }],
    ["tools/call", { name: "s__do", requeststate: "asked" }],
  ])
    expect((await send(own, method, params)).error?.message).toContain("only in case");

  const RELATED = `${META}related-task`;
  for (const taskId of ["s__1", "s__2", "2"])
    await send(own, "tools/call", { name: "s__do", _meta: { [RELATED]: { taskId } } });
  const named = server.received("tools/call").map(({ params }) => params._meta[RELATED]);
  expect(named.slice(2)).toEqual([{ taskId: "1" }, undefined, undefined]);
});

test("revoking ends streams, running and suspended calls and own instances, and nobody else's", async () => {
  const [shared, isolated] = [puppet(), puppet({}, { isolation: "client" })];
  const upkeep = await startWithStore({ shared, isolated });
  const endpoint = upkeep.http();
  const [token, other] = [bearer(await upkeep.token("t", ["*"])), bearer(await upkeep.token("other", ["*"]))];
  await modern(endpoint, "tools/list", {}, token);
  const session = await openSession(endpoint, token);
  await outcome(post(endpoint, call(1, {}, "isolated__do"), session));
  await modern(endpoint, "tools/call", { name: "isolated__do" }, token);
  const ownPids = isolated.received("tools/call").map(({ pid }) => pid);
  await modern(endpoint, "tools/call", { name: "shared__do", arguments: { ask: form("?") } }, token);
  const waiting = { name: "shared__do", arguments: { wait: true } };
  const stream = await fetch(endpoint.url, { headers: { ...session, accept: "text/event-stream" } });
  const listening = await postModern(endpoint, "subscriptions/listen", { notifications: {} }, token);
  const running = [
    outcome(post(endpoint, request(2, "tools/call", waiting), session)),
    modern(endpoint, "tools/call", waiting, token),
  ];
  const bystander = modern(endpoint, "tools/call", waiting, other);
  await shared.called(4);

  await upkeep.revoke("t");
  for (const answer of await Promise.all([...running, listening.ended]))
    expect(answer.error.message).toContain("revoked");
  await stream.text();
  await expect.poll(() => shared.received("notifications/cancelled")).toHaveLength(3);
  await expect.poll(() => ownPids.map(isRunning)).toEqual([false, false]);
  await modern(endpoint, "tools/call", { name: "shared__do", arguments: { release: true } }, other);
  expect((await bystander).result.isError).toBeUndefined();
});

test("a request whose body ends after the revocation is not run", async () => {
  const upkeep = await startWithStore({});
  const token = bearer(await upkeep.token("t", ["*"]));
  const listening = await postModern(upkeep.http(), "subscriptions/listen", { notifications: {} }, token);
  const slow = httpRequest(upkeep.http().url, {
    method: "POST",
    agent: false,
    headers: { ...token, "content-type": "application/json", expect: "100-continue" },
  });
  await once(slow, "continue");
  await upkeep.revoke("t");
  await listening.ended;
  const [response] = await once(slow.end(JSON.stringify(initialize())), "response");
  expect(response.resume().statusCode).toBe(401);
});

test("where anonymous callers are let in, a wrong or revoked token still is not", async () => {
  const upkeep = await startWithStore({});
  const statusOf = async (headers) => (await modern(upkeep.http(), "tools/list", {}, headers)).status;
  const token = await upkeep.token("t", ["*"]);
  expect([await statusOf({}), await statusOf(bearer(token))]).toEqual([200, 200]);
  await upkeep.revoke("t");
  for (const wrong of [token, "wrong", ""]) expect(await statusOf(bearer(wrong))).toBe(401);
});

test("while the tokens can't be read, only the admin gets in", async () => {
  const upkeep = await startWithStore({});
  const statusOf = async (token) => (await modern(upkeep.http(), "tools/list", {}, bearer(token))).status;
  const token = await upkeep.token("t", ["*"]);
  const stored = await upkeep.store.get(TOKENS_SPACE, TOKENS_KEY);
  for (const bad of ["{", stored.replace('"version":1', '"version":2'), stored.replace('"readOnly":false', '"x":0')]) {
    await upkeep.store.set(TOKENS_SPACE, TOKENS_KEY, bad);
    upkeep.clock.skip(TOKEN_CACHE_MS);
    expect([await statusOf(token), await statusOf(TOKEN)]).toEqual([503, 200]);
    await upkeep.store.set(TOKENS_SPACE, TOKENS_KEY, stored);
    expect(await statusOf(token)).toBe(200);
  }
});
