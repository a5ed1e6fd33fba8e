import { readdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { SESSION_IDLE_MS } from "../../src/gateway/wire/http/sessions.ts";
import { bearer } from "../access/support.ts";
import { form, report } from "../gateway/clients.ts";
import { puppet } from "../gateway/harness.ts";
import { call, initialize, notification, open, outcome, post, request } from "../gateway/raw.ts";
import { needsPosix } from "../support/posix.ts";
import { scratchFolder } from "../support/scratch.ts";
import { configFile, startUpkeep, TOKEN } from "../support/upkeep.ts";

const PING = request(1, "ping");

/** `serve`, with clients that follow it to its next port. */
async function serving(mcpServers = {}, home = scratchFolder()) {
  const file = configFile({ mcpServers });
  const start = (env) => startUpkeep(file, { home, env, args: ["--no-auth"] });
  const serve = {
    upkeep: await start(),
    files: () => readdirSync(join(home, "sessions")).map((name) => join(home, "sessions", name)),
    async restart(signal, env) {
      serve.upkeep.child.kill(signal);
      await serve.upkeep.exited;
      serve.upkeep = await start(env);
    },
    async handshake(path = "/mcp", token = bearer(TOKEN)) {
      const at = (other = path) => ({ url: serve.upkeep.url + other });
      const response = await post(at(), initialize("2025-03-26"), token);
      const headers = { ...token, "mcp-session-id": response.headers.get("mcp-session-id") };
      return {
        id: headers["mcp-session-id"],
        post: (message, more, other) => post(at(other), message, { ...headers, ...more }),
        ping: async (more, other) => (await post(at(other), PING, { ...headers, ...more })).status,
        open: (method) => open(at().url, { method, headers: { ...headers, accept: "text/event-stream" } }),
      };
    },
  };
  return serve;
}

test("after a restart, a session is told once of each server that it had used", async () => {
  const serve = await serving({ used: puppet().entry, unused: puppet().entry });
  const client = await serve.handshake();
  const noticeOf = async (server) => {
    const { result } = await (await client.post(call(1, {}, `${server}__do`))).ended;
    return result._meta?.["upkeep/restarted"];
  };
  expect(await noticeOf("used")).toBeUndefined();
  await expect.poll(() => readFileSync(serve.files()[0], "utf8")).toContain('["used"]');
  await serve.restart("SIGKILL");
  expect(await noticeOf("unused")).toBeUndefined();
  expect(await noticeOf("used")).toMatchObject({ server: "used", cause: { message: "upkeep itself was restarted" } });
  expect(await noticeOf("used")).toBeUndefined();
});

test("a session goes on after a kill, with what its client had told it", async () => {
  const server = puppet({ capabilities: { tools: {}, resources: { subscribe: true }, logging: {} } });
  const serve = await serving({ s: { ...server.entry, isolation: "client" } });
  const client = await serve.handshake("/mcp/s");
  await client.post(notification("notifications/initialized"));
  await client.open("GET");
  await client.post(request(1, "logging/setLevel", { level: "error" }));
  for (const uri of ["a://kept", "a://dropped"]) await client.post(request(1, "resources/subscribe", { uri }));
  await client.post(request(1, "resources/unsubscribe", { uri: "a://dropped" }));
  const before = await client.post(call(2, { ask: form("Before?") }));
  await expect.poll(() => before.messages.length).toBe(1);
  await serve.restart("SIGKILL");

  const after = await client.post(call(3, { ask: form("After?") }));
  const question = () => after.messages.find(({ method }) => method === "elicitation/create");
  await expect.poll(question).toBeDefined();
  const answer = (id, action) => outcome(client.post({ jsonrpc: "2.0", id, result: { action } }));
  await answer(before.messages[0].id, "cancel");
  await answer(question().id, "decline");
  const { pid, answer: answered } = report((await after.ended).result);
  expect(answered).toEqual({ action: "decline" });
  const seen = (method) => server.received(method).flatMap((each) => (each.pid === pid ? [each.params] : []));
  expect(seen("initialize")).toMatchObject([{ clientInfo: { name: "raw" } }]);
  await expect.poll(() => seen("resources/subscribe")).toEqual([{ uri: "a://kept" }]);

  // The client has not opened its GET stream again, and a batch needs the old revision.
  const batch = await client.post([PING]);
  expect(await batch.ended).toMatchObject([{ result: {} }]);
  const changes = ["tools", "resources"].map((kind) => ({ method: `notifications/${kind}/list_changed` }));
  expect([...after.messages, ...batch.messages].filter(({ method }) => /changed/.test(method))).toMatchObject(changes);
  const stream = await client.open("GET");
  await expect.poll(() => stream.messages).toMatchObject(changes);
  const logs = ["info", "error"].map((level) => ["notifications/message", { level, data: "" }]);
  const logged = await client.post(call(4, { notify: logs }));
  await logged.ended;
  expect(logged.messages).toMatchObject([{ params: { level: "error" } }, { id: 4 }]);
});

test("after a restart, only a live session's own token and endpoint reach it", async () => {
  needsPosix("signals");
  const serve = await serving({ s: { ...puppet().entry, lazy: true } });
  const [expired, damaged] = [await serve.handshake(), await serve.handshake()];
  const [first, second] = serve.files();
  utimesSync(first, 0, (Date.now() - SESSION_IDLE_MS) / 1_000);
  writeFileSync(second, readFileSync(second).subarray(0, 40));
  const [live, deleted, idle] = [await serve.handshake(), await serve.handshake(), await serve.handshake()];
  const anonymous = await serve.handshake("/mcp", {});
  await deleted.open("DELETE");
  expect(await deleted.ping()).toBe(404);
  for (const file of serve.files()) expect(file + readFileSync(file)).not.toContain(live.id);
  await serve.restart("SIGTERM");

  for (const client of [expired, damaged, deleted]) expect(await client.ping()).toBe(404);
  expect(await live.ping({ "mcp-session-id": "../token" })).toBe(404);
  expect(await live.ping({}, "/mcp/s")).toBe(404);
  expect(await anonymous.ping(bearer(TOKEN))).toBe(404);
  expect(await Promise.all([live.ping(), live.ping()])).toEqual([200, 200]);
  expect((await idle.open("DELETE")).status).toBe(200);
  await expect.poll(serve.files).toHaveLength(3);
  await serve.restart("SIGKILL", { UPKEEP_TOKEN: "another-admin-token" });

  expect(await live.ping(bearer("another-admin-token"))).toBe(404);
  expect(await anonymous.ping()).toBe(200);
});

test("few unused sessions are saved, and one that is used after all is saved again", async () => {
  const serve = await serving();
  const late = await serve.handshake();
  for (let round = 0; round < 13; round++) await Promise.all(Array.from({ length: 20 }, () => serve.handshake()));
  await expect.poll(serve.files).toHaveLength(256);
  expect(await late.ping()).toBe(200);
  await expect.poll(serve.files).toHaveLength(257);
});

test("sessions work where they can't be saved, with one warning", async () => {
  const home = scratchFolder();
  writeFileSync(join(home, "sessions"), "");
  const serve = await serving({}, home);
  const [client, deleted] = [await serve.handshake(), await serve.handshake()];
  await deleted.open("DELETE");
  expect([await client.ping(), await deleted.ping()]).toEqual([200, 404]);
  await expect.poll(() => serve.upkeep.output.stderr.match(/Sessions can't be saved/g)).toHaveLength(1);
});
