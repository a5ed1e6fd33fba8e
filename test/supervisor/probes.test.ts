import { describe, expect, test } from "vitest";
import { SSE } from "../support/http-peer.ts";
import { MINUTE, readyHttp, readyStdio, refusing, SECOND } from "./harness.ts";

const INTERVAL = 15 * SECOND;
const TIMEOUT = 5 * SECOND;
const UNRESPONSIVE = { kind: "unresponsive", misses: 3 };

describe("probes", () => {
  test.each([
    ["legacy", "ping", 0],
    ["modern", "server/discover", 1],
  ])("of a %s server are %s, after probeInterval without a message", async (era, method, atStart) => {
    const { peer, clock, call, receives } = await readyStdio({ era });
    for (let round = 0; round < 3; round++) {
      await clock.advance(INTERVAL - 1);
      await call("pid");
    }
    expect(peer.received(method)).toHaveLength(atStart);
    await clock.advance(INTERVAL);
    await receives(method, atStart + 1);
  });

  test("take a refusal of ping for a sign of life", async () => {
    const { peer, server, clock, call, receives } = await readyStdio({ refuse: ["ping"] }, { probeMisses: 1 });
    for (let round = 1; round <= 3; round++) {
      await clock.advance(INTERVAL);
      await receives("ping", round);
      await call("pid");
    }
    expect(server.status).toMatchObject({ state: "ready", epoch: 1 });
    expect(peer.received("tools/list")).toHaveLength(1);
  });

  test("try a listing after a silent ping, and remember that it works", async () => {
    const { peer, server, clock, call, receives } = await readyStdio({ ignore: ["ping"] }, { probeMisses: 1 });
    await clock.advance(INTERVAL + TIMEOUT);
    await receives("tools/list", 2);
    await call("pid");
    await clock.advance(INTERVAL);
    await receives("tools/list", 3);
    expect(peer.received("ping")).toHaveLength(1);
    expect(server.status).toMatchObject({ state: "ready", epoch: 1 });
  });

  test("try a listing even if ping used to work", async () => {
    const { peer, server, clock, call, receives } = await readyStdio();
    await clock.advance(INTERVAL);
    await call("pid");
    peer.rescript({ ignore: ["ping"] });
    await server.restart();
    await clock.advance(INTERVAL + TIMEOUT);
    await receives("tools/list", 3);
    await call("pid");
    await clock.advance(2 * TIMEOUT);
    expect(server.status).toMatchObject({ state: "ready", epoch: 2 });
  });

  test("are not judged by what another instance has learnt meanwhile", async () => {
    const { server, clock, call, reaches, receives } = await readyStdio(
      { ignore: ["ping"] },
      { instances: 2, probeMisses: 1 },
    );
    await reaches({ instances: [{ state: "ready" }, { state: "ready" }] });
    // The first instance is spoken to later, so its probes run a second behind the other's.
    await clock.advance(SECOND);
    await call("pid", {}, { instance: 0 });
    await clock.advance(INTERVAL + TIMEOUT - SECOND);
    await receives("tools/list", 3);
    await call("pid", {}, { instance: 1 });
    await clock.advance(SECOND);
    expect(server.status).toMatchObject({ instances: [{ state: "ready" }, { state: "ready" }] });
    await receives("tools/list", 4);
  });

  test.each([
    ["a 5xx", (response) => response.writeHead(502).end()],
    ["an SSE comment", (response) => response.writeHead(200, SSE).write(": alive\n\n")],
  ])("take %s for no sign of life", async (_, reply) => {
    const { peer, server, clock, receives } = await readyHttp();
    peer.script.intercept = (_message, response) => reply(response) || true;
    await clock.advance(INTERVAL);
    await receives("ping");
    await clock.advance(TIMEOUT);
    await receives("tools/list", 2);
    await clock.advance(TIMEOUT);
    await receives("ping", 2);
    await clock.advance(TIMEOUT);
    expect(server.status.cause).toMatchObject(UNRESPONSIVE);
  });

  test("take a 429 for a sign of life, and wait out its Retry-After", async () => {
    const intercept = refusing({ ping: [429, { "retry-after": "120" }] });
    const { peer, server, clock, reaches } = await readyHttp({ intercept }, { probeMisses: 1 });
    await clock.advance(INTERVAL);
    await reaches({ cause: { status: 429 } });
    await clock.advance(2 * MINUTE - 1);
    expect(server.status).toMatchObject({ state: "ready", epoch: 1 });
    expect(peer.received("ping")).toHaveLength(1);
  });

  test("report a 401 as a need for credentials, not as silence", async () => {
    const { peer, clock, reaches } = await readyHttp();
    peer.script.intercept = refusing({ "*": [401] });
    await clock.advance(INTERVAL);
    await reaches({ state: "unauthorized", cause: { kind: "unauthorized" } });
  });

  test("are not deferred by an open listen stream", async () => {
    const script = { era: "modern", capabilities: { tools: { listChanged: true } }, ignore: ["subscriptions/listen"] };
    const { clock, receives } = await readyStdio(script);
    await receives("subscriptions/listen");
    await clock.advance(INTERVAL);
    await receives("server/discover", 2);
  });

  test.each([400, 409, 404])("that get %i beside a running call leave its session alone", async (status) => {
    const { peer, server, clock, call, begins, receives } = await readyHttp();
    call("write", { tag: "w", hang: true });
    await begins("w");
    peer.script.intercept = refusing({ "tools/list": [status] });
    await clock.advance(INTERVAL);
    await receives("tools/list", 2);
    await call("pid");
    expect(server.status).toMatchObject({ state: "ready", epoch: 1, inFlight: 1 });
  });
});
