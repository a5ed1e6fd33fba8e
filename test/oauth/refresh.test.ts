import { statSync } from "node:fs";
import { expect, test } from "vitest";
import { failureOf, textOf } from "../library/support.ts";
import { protectedServer } from "./provider.ts";
import { callTool, host, leaveTokens, storedTokens, tokenFiles, wrapped } from "./support.ts";

async function loggedIn(options) {
  const server = await protectedServer(options);
  await server.logIn();
  return server;
}

test("five processes with ten calls each cause one refresh, and lose neither the login nor a session", async () => {
  const server = await loggedIn();
  const clients = await Promise.all(Array.from({ length: 5 }, () => wrapped(server)));
  await Promise.all(clients.map((client) => client.call("read", {})));
  server.live.clear();

  const tags = Array.from({ length: 50 }, (_, index) => `call-${index}`);
  const texts = await Promise.all(tags.map((tag, index) => textOf(clients[index % 5].call("put", { tag }))));
  expect(texts).toEqual(tags);
  expect(tags.map((tag) => server.runs(tag).length)).toEqual(tags.map(() => 1));
  expect(server.provider).toMatchObject({ grants: ["authorization_code", "refresh_token"], revoked: 0 });
  expect(server.received("initialize")).toHaveLength(5);
  expect(storedTokens(server.home)).toMatchObject([
    { version: 1, refreshToken: server.provider.lastIssued.refresh_token },
  ]);
  if (process.platform !== "win32") expect(statSync(tokenFiles(server.home)[0]).mode & 0o777).toBe(0o600);
});

test.each([
  ["about to expire", 30_000],
  ["expired", -1],
])("a token that is %s is refreshed once, before the server can refuse it", async (_, leftMs) => {
  const server = await loggedIn({ era: "modern" });
  const knocks = server.journal().length;
  leaveTokens(server.home, leftMs);
  await Promise.all([host(server), host(server)].map((library) => callTool(library)));
  await expect.poll(() => server.provider.grants).toEqual(["authorization_code", "refresh_token"]);
  expect(
    server
      .journal()
      .slice(knocks)
      .filter(({ refused }) => refused),
  ).toEqual([]);
});

test.each([
  ["is cut off", (response) => response.destroy(), { kind: "stream-closed" }],
  [
    "answers 503",
    (response) => response.writeHead(503).end('{"error":"invalid_grant"}'),
    { kind: "http", status: 503 },
  ],
  ["is behind a firewall's page", (response) => response.writeHead(403).end("<h1>No</h1>"), { kind: "protocol" }],
  ["says too much", (response) => response.end("x".repeat(2 ** 21)), { kind: "too-large" }],
])("the tokens survive while the provider %s, and the server recovers by itself", async (_, override, cause) => {
  const server = await loggedIn();
  const library = host(server, { waitTimeout: 50, backoff: { initial: 50, max: 50 }, maxFailures: 1_000 });
  await expect.poll(() => library.status.state).toBe("ready");
  const before = storedTokens(server.home);
  server.provider.override = override;
  server.live.clear();

  expect((await failureOf(callTool(library))).delivery).toBe("rejected");
  expect(library.status.cause).toMatchObject({ ...cause, message: expect.stringContaining("new access token") });
  expect(storedTokens(server.home)).toEqual(before);
  server.provider.override = undefined;
  await expect.poll(() => library.status.state).toBe("ready");
  expect(await textOf(callTool(library))).toBe("hi");
});

test("a token that still works is used while its refresh fails", async () => {
  const server = await loggedIn();
  leaveTokens(server.home, -1);
  server.provider.override = (response) => response.writeHead(503).end();
  expect(await textOf(callTool(host(server)))).toBe("hi");
});

test.each([
  ["invalid_grant", 0],
  ["invalid_client", 1],
])("after %s a login is asked for, %i tokens are left, and none is shown", async (error, left) => {
  const server = await loggedIn();
  const { access_token, refresh_token } = server.provider.lastIssued;
  const lines = [];
  const log = (...parts) => lines.push(parts);
  const library = host(server, {}, { logger: { debug: log, info: log, warn: log, error: log } });
  await callTool(library);
  server.live.clear();
  const body = JSON.stringify({ error, error_description: `not ${refresh_token}` });
  server.provider.override = (response) => response.writeHead(400).end(body);

  const failure = await failureOf(callTool(library));
  expect(failure.fault).toMatchObject({
    kind: "unauthorized",
    hint: expect.stringContaining(`upkeep login ${server.url}`),
  });
  expect(tokenFiles(server.home)).toHaveLength(left);
  const shown = JSON.stringify([failure.message, failure.fault, library.status, library.logs(), lines]);
  expect(shown).toContain(`${error}: not [redacted]`);
  for (const token of [access_token, refresh_token]) expect(shown).not.toContain(token);
});

test("a server that refuses every token costs one refresh, not one a request", async () => {
  const server = await loggedIn();
  const library = host(server);
  await callTool(library);
  server.script.intercept = (_, response, { headers }) => response.writeHead(401).end(headers.authorization);
  const failures = await Promise.all([1, 2, 3].map(() => failureOf(callTool(library))));
  await expect.poll(() => library.status.state).toBe("unauthorized");
  expect(server.provider.grants).toEqual(["authorization_code", "refresh_token"]);
  expect(failures[0].fault.message).toContain("Bearer [redacted]");
});

test("no token follows a redirect to another origin, from the server or from the provider", async () => {
  const [server, other] = await Promise.all([loggedIn(), protectedServer()]);
  const redirect = (response) => response.writeHead(307, { location: other.url }).end();
  leaveTokens(server.home, -1);
  server.provider.override = redirect;
  server.script.intercept = (_, response) => redirect(response);
  expect((await failureOf(callTool(host(server, { maxFailures: 1 })))).fault).toMatchObject({ status: 307 });
  expect(other.journal()).toEqual([]);
});

test("an entry with its own Authorization header, or with oauth off, is sent no token", async () => {
  const server = await loggedIn();
  for (const settings of [{ headers: { Authorization: "Bearer mine" } }, { oauth: false }]) {
    const { fault } = await failureOf(callTool(host(server, settings)));
    expect(fault).toMatchObject({ kind: "unauthorized", hint: expect.not.stringContaining("upkeep login") });
  }
  expect(new Set(server.journal().map(({ headers }) => headers.authorization))).toEqual(
    new Set([undefined, "Bearer mine"]),
  );
});
