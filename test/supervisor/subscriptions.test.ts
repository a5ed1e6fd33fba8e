import { describe, expect, test } from "vitest";
import { decode } from "../../src/protocol/json.ts";
import { answer, event, JSON_TYPE, SSE } from "../support/http-peer.ts";
import { eventually, readyHttp, SECOND } from "./harness.ts";

const capabilities = { tools: {}, logging: {}, resources: { subscribe: true } };
const ERROR = { code: -32602, message: "Not that one" };
const subscribe = (pool) => pool.subscribe({ kind: "resource", id: "note://1" }, () => {});

const FAULTS = {
  "a 503": (_, response) => response.writeHead(503).end(),
  "a cut": (_, response) => response.destroy(),
  "no answer": () => {},
};
const refuse = ({ id }, response, status = 200) =>
  response.writeHead(status, JSON_TYPE).end(JSON.stringify({ jsonrpc: "2.0", id, error: ERROR }));

function accept({ id, method, params }, response) {
  if (method !== "subscriptions/listen") return response.writeHead(200, JSON_TYPE).end(answer(id));
  const acknowledgement = {
    jsonrpc: "2.0",
    method: "notifications/subscriptions/acknowledged",
    params: { notifications: params.notifications, _meta: { "io.modelcontextprotocol/subscriptionId": id } },
  };
  response.writeHead(200, SSE).write(event(JSON.stringify(acknowledgement)));
}

describe.each([
  ["resources/subscribe", "legacy", subscribe],
  ["subscriptions/listen", "modern", subscribe],
  ["logging/setLevel", "legacy", (pool) => pool.logLevel.set("debug")],
])("%s", (method, era, ask) => {
  /** The next requests get `replies`, and later ones are accepted. */
  async function replying(...replies) {
    const held = [];
    const intercept = (message, response) => {
      if (message.method !== method) return false;
      if (replies.length === 0) held.push(message);
      (replies.shift() ?? accept)(message, response);
      return true;
    };
    const context = await readyHttp({ era, capabilities, intercept }, { probeInterval: "1h", probeMisses: 100 });
    const holds = (count) =>
      eventually(() => context.clock.advance(SECOND / 4).then(() => held.length)).toBeGreaterThanOrEqual(count);
    return { ...context, pool: context.server.defaultPool, replies, holds };
  }

  test.each(Object.keys(FAULTS))("is sent again after %s, at first and when it is restored", async (fault) => {
    const { pool, server, replies, holds } = await replying(FAULTS[fault]);
    const asked = ask(pool);
    await holds(1);
    expect(await asked).toBeUndefined();
    replies.push(FAULTS[fault], refuse);
    await server.restart();
    await holds(2);
  });

  test.each([200, 400, 500])(
    "passes on the server's own error with status %i, and can be asked again",
    async (status) => {
      const { pool } = await replying((message, response) => refuse(message, response, status));
      expect(decode((await ask(pool)).error)).toEqual(ERROR);
      expect(await ask(pool)).toBeUndefined();
    },
  );

  test("fails after a 403", async () => {
    const { pool } = await replying((_, response) => response.writeHead(403).end());
    expect(decode((await ask(pool)).error).message).toContain("403");
  });
});
