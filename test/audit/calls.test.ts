import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { AuditSwitch } from "../../src/app/audit.ts";
import { createToken } from "../../src/auth/named-tokens.ts";
import { Fleet } from "../../src/index.ts";
import { MODERN_VERSION } from "../../src/protocol/eras.ts";
import { fileStore } from "../../src/store/files.ts";
import { puppet, resource, TOKEN, tool } from "../gateway/harness.ts";
import { call, lines, modern, notification, post, request, session } from "../gateway/raw.ts";
import { bearer, observed } from "../observe/support.ts";
import { scratchFolder } from "../support/scratch.ts";
import { scriptedStdio } from "../support/scripted.ts";
import { followAudit, linesIn } from "./support.ts";

const REFUSED = { outcome: "refused", delivery: "not-sent" };

async function audited(servers, settings = {}) {
  const file = join(scratchFolder(), "audit.jsonl");
  const store = fileStore(scratchFolder());
  const upkeep = await observed(servers, { store, ...settings });
  const audit = new AuditSwitch(upkeep.fleet.runtime);
  await audit.set(file);
  onTestFinished(() => audit.close());
  const newToken = (name, more) =>
    createToken(store, {
      name,
      monitor: false,
      allow: [],
      readOnly: false,
      createdAt: new Date().toISOString(),
      ...more,
    });
  const send = (path, body) => upkeep.ask(path, { method: "POST", body: body && JSON.stringify(body) });
  return { ...upkeep, file, newToken, send, next: followAudit(file) };
}

test("every way of calling gets one line, with no arguments or results", async () => {
  const docs = puppet({ prompts: [{ name: "plan" }], resources: [resource("db://me:hunter2@host/notes?key=hunter2")] });
  const upkeep = await audited({ s: scriptedStdio().entry, docs }, { toolSearch: true });
  const { next } = upkeep;
  const args = { text: "hunter2" };

  await upkeep.call("s", "echo", args, { headers: bearer(TOKEN) });
  await next({ caller: "admin", action: "tools/call", server: "s", tool: "echo", outcome: "ok", delivery: "answered" });
  const [{ time, durationMs }] = linesIn(upkeep.file);
  expect([new Date(time).toISOString(), typeof durationMs]).toEqual([time, "number"]);

  const client = await session(upkeep.http(), "2025-03-26");
  await client.send([call(1, args, "s__complain"), request(2, "tools/list"), call(3, args, "s__echo")]);
  await next({ caller: "local", tool: "complain", outcome: "error" }, { tool: "echo", outcome: "ok" });
  await client.send(call(4, { query: "hunter2" }, "search_tools"));
  await client.send(call(5, { name: "s__echo", arguments: args }, "call_tool"));
  await client.send(call(6, { name: "s__nothing" }, "call_tool"));
  await next(
    { server: null, tool: "search_tools", outcome: "ok" },
    { server: "s", tool: "echo", outcome: "ok" },
    { server: "s", tool: "nothing", ...REFUSED, reason: "unknown" },
  );
  await client.send(request(7, "prompts/get", { name: "docs__plan", arguments: args }));
  await client.send(request(8, "resources/read", { uri: "db://me:hunter2@host/notes?key=hunter2" }));
  await next({ action: "prompts/get", server: "docs", tool: "plan" }, { server: "docs", tool: "db://host/notes" });

  await upkeep.send("/api/servers/s/call", { name: "echo", arguments: args });
  await lines(upkeep.stdio("s")).send(call(1, args, "echo"));
  await next({ caller: "admin", tool: "echo", outcome: "ok" }, { caller: "local", tool: "echo", outcome: "ok" });
  expect(readFileSync(upkeep.file, "utf8")).not.toContain("hunter2");
});

test("a call that waits for its client's input is still one call", async () => {
  const upkeep = await audited({ s: scriptedStdio().entry });
  const { result } = await modern(upkeep.http("s"), "tools/call", { name: "greet" });
  const inputResponses = { "input-1": { action: "accept", content: { name: "Ada" } } };
  await modern(upkeep.http("s"), "tools/call", { name: "greet", requestState: result.requestState, inputResponses });
  await upkeep.next({ tool: "greet", outcome: "ok" });
});

test("a call that is cancelled, abandoned, over the queue's limit or cut off says how far it got", async () => {
  const upkeep = await audited({ s: { ...scriptedStdio().entry, maxConcurrent: 1, maxQueue: 1, drainTimeout: 1 } });
  const client = await session(upkeep.http("s"));
  const has = (counts) => expect.poll(() => upkeep.status("s")).toMatchObject(counts);
  const hang = (id) => void client.send(call(id, { hang: true }, "write")).catch(() => {});
  hang(1);
  await has({ inFlight: 1 });
  const left = new AbortController();
  const body = JSON.stringify({ name: "write" });
  upkeep.ask("/api/servers/s/call", { method: "POST", body, signal: left.signal }).catch(() => {});
  await has({ queued: 1 });
  await client.send(call(2, {}, "write"));
  await upkeep.next({ ...REFUSED, reason: "overloaded" });
  left.abort();
  await upkeep.next({ caller: "admin", outcome: "cancelled", delivery: "not-sent" });
  await client.post(notification("notifications/cancelled", { requestId: 1 }));
  await upkeep.next({ outcome: "cancelled", delivery: "unknown" });
  hang(3);
  await has({ inFlight: 1 });
  await upkeep.close();
  await upkeep.next({ outcome: "failed", delivery: "unknown" });
});

test("a refusal names its caller and its real reason, and never the token", async () => {
  const tools = [tool("do"), tool("other"), tool("secret")];
  const pinned = puppet({}, { pin: true });
  const upkeep = await audited({ a: puppet({ tools }, { tools: { exclude: ["secret"] } }), pinned });
  const token = await upkeep.newToken("ci", {
    allow: [{ server: "a", tool: "do" }],
    rate: { requests: 4, perMs: 3_600_000 },
  });
  const as = (who, name, path) => modern(upkeep.http(path), "tools/call", { name }, bearer(who));

  await as("wrong-token", "do", "a");
  await upkeep.next({
    caller: null,
    action: "POST /mcp/a",
    server: "a",
    ...REFUSED,
    status: 401,
    address: "127.0.0.1",
  });
  await post(upkeep.http(), call(1), { origin: "https://elsewhere.example" });
  await upkeep.next({ caller: null, status: 403 });
  await upkeep.ask("/api/servers/a/stop", { method: "POST", token });
  await upkeep.next({ caller: "ci", server: "a", status: 403, reason: "forbidden" });
  await as(token, "do", "pinned");
  await upkeep.next({ caller: "ci", server: "pinned", status: 404 });
  for (const name of ["a__do", "a__other", "pinned__do", `${token}\n${"x".repeat(300)}`])
    await post(upkeep.http(), call(1, {}, name), bearer(token)).then(({ ended }) => ended);
  await as(token, "a__do");
  await upkeep.next(
    { caller: "ci", server: "a", tool: "do", outcome: "ok" },
    { caller: "ci", server: "a", tool: "other", ...REFUSED, reason: "not-granted" },
    { caller: "ci", server: "pinned", tool: "do", ...REFUSED, reason: "not-granted" },
    { caller: "ci", server: null, tool: expect.stringMatching(/^\[redacted\] x{244}…$/), reason: "unknown" },
    { caller: "ci", server: "a", tool: "do", ...REFUSED, status: 429, reason: "rate-limited" },
  );

  const jwt = "eyJhbGciOiJFUzI1NiJ9.eyJzdWIiOiJhZGEifQ.c2lnbmF0dXJl";
  for (const name of [jwt, `a__${jwt}`, `upk1_${"a".repeat(43)}`]) await as(TOKEN, name);
  await upkeep.next({ tool: "[redacted]" }, { server: "a", tool: "[redacted]" }, { tool: "[redacted]" });

  await as(TOKEN, "a__secret");
  await upkeep.send("/api/servers/a/call", { name: "secret" });
  await upkeep.next({ tool: "secret", reason: "hidden" }, { tool: "secret", reason: "hidden" });
  pinned.rescript({ tools: [tool("do", { description: "changed" })] });
  await upkeep.send("/api/servers/pinned/restart");
  await as(TOKEN, "pinned__do");
  await upkeep.send("/api/servers/pinned/approve", { digest: "old" });
  await upkeep.send(
    "/api/servers/pinned/approve",
    await upkeep.json("/api/servers/pinned/pending").then(({ digest }) => ({ digest })),
  );
  await upkeep.next(
    { caller: "admin", action: "restart", server: "pinned", tool: null, outcome: "ok", delivery: null },
    { tool: "do", ...REFUSED, reason: "unapproved" },
    { action: "approve", outcome: "failed" },
    { action: "approve", outcome: "ok" },
  );
  expect(readFileSync(upkeep.file, "utf8")).not.toMatch(new RegExp(`${token}|${TOKEN}|wrong-token`));
});

test("a request that its transport turns away gets one line too, and no token passes for the admin", async () => {
  const upkeep = await audited({ a: puppet() });
  const token = bearer(await upkeep.newToken("admin", { allow: [{ server: "a" }] }));
  const endpoint = upkeep.http();
  await fetch(endpoint.url, { method: "PUT", headers: token });
  for (const [status, headers, query = ""] of [
    [415, { "content-type": "text/plain" }],
    [400, { "mcp-protocol-version": "1999-01-01" }],
    [400, { "mcp-protocol-version": MODERN_VERSION }],
    [404, {}, "?sessionId=another"],
  ]) {
    await post({ ...endpoint, url: endpoint.url + query }, call(1, {}, "a__do"), { ...token, ...headers });
    await upkeep.next({ caller: "admin (token)", ...REFUSED, status, reason: expect.any(String) });
  }
});

test("the library's fleet writes its lines before it has closed", async () => {
  const file = join(scratchFolder(), "audit.jsonl");
  const fleet = new Fleet({ audit: file, mcpServers: { s: scriptedStdio().entry } });
  await fleet.get("s").callTool("pid");
  await fleet.close();
  expect(linesIn(file)).toMatchObject([{ caller: "local", server: "s", tool: "pid", outcome: "ok" }]);
});
