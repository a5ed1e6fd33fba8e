import { describe, expect, test } from "vitest";
import { openStreamable } from "../../src/transports/http/streamable.ts";
import { answer, call, event, note, pair, SSE } from "../support/http-peer.ts";

async function legacy() {
  const both = await pair(openStreamable);
  both.transport.setProtocolVersion("2025-11-25");
  return both;
}

describe("a response stream that is cut", () => {
  test("is resumed from its last event, after the server's retry", async () => {
    const { transport, requests, messages, clock } = await legacy();
    transport.request(1, call(1));
    const first = await requests.next();
    first.res.writeHead(200, SSE).write("id: e0\nretry: 700\n\n", () => first.req.socket.destroy());
    for (let poll = 0; poll < 6; poll++) {
      await clock.fire(700);
      const { req, res } = await requests.next();
      expect(req).toMatchObject({ method: "GET", headers: { "last-event-id": `e${poll}` } });
      res.writeHead(200, SSE).end(event(poll < 5 ? "" : answer(1), `e${poll + 1}`));
    }
    expect(await messages.next()).toMatchObject({ stream: 1, message: { id: "1" } });
  });

  test.each([
    ["it had no event id", true, event(note())],
    ["the era is modern", false, event("", "e1")],
  ])("fails at once where %s", async (_, agreed, body) => {
    const { transport, requests, failures } = await (agreed ? legacy() : pair(openStreamable));
    transport.request(1, call(1), agreed ? {} : { "mcp-method": "tools/call" });
    (await requests.next()).res.writeHead(200, SSE).end(body);
    expect(await failures.next()).toMatchObject({ delivery: "unknown", fault: { kind: "stream-closed" } });
  });

  test.each([
    [404, [100]],
    [401, [100]],
    [503, [100, 200, 400, 800]],
    [200, [100, 200, 400, 800]],
  ])("may have run when its limited resuming GETs bring only %i", async (status, delays) => {
    const { transport, requests, failures, clock } = await legacy();
    transport.request(1, call(1));
    (await requests.next()).res.writeHead(200, SSE).end(event("", "e1"));
    for (const delay of delays) {
      await clock.fire(delay);
      (await requests.next()).res.writeHead(status, SSE).end();
    }
    const fault = expect.objectContaining({ kind: "stream-closed" });
    expect(await failures.next()).toEqual({ id: 1, delivery: "unknown", fault });
  });

  test("may have run when the server is gone by then", async () => {
    const { transport, requests, failures, clock, stop } = await legacy();
    transport.request(1, call(1));
    (await requests.next()).res.writeHead(200, SSE).write(event("", "e1"), stop);
    await clock.fire(100);
    expect(await failures.next()).toMatchObject({ delivery: "unknown", fault: { kind: "stream-closed" } });
  });

  test("counts as sent when it is abandoned during a resumption", async () => {
    const { transport, requests, clock } = await legacy();
    transport.request(1, call(1));
    (await requests.next()).res.writeHead(200, { ...SSE, connection: "close" }).end(event("", "e1"));
    await clock.fire(100);
    expect(transport.abandon(1)).toBe(true);
  });
});

describe("the GET stream", () => {
  test("is reopened from its last event however often it ends, and that is no fault", async () => {
    const { transport, requests, messages, probeRequests, failures, clock } = await legacy();
    transport.listen();
    for (let round = 0; round < 10; round++) {
      const { req, res } = await requests.next();
      expect(req.headers["last-event-id"]).toBe(round === 0 ? undefined : `e${round - 1}`);
      res.writeHead(200, SSE).write(event(note(), `e${round}`));
      expect(await messages.next()).toMatchObject({ stream: undefined, message: { kind: "notification" } });
      if (round % 2) res.end();
      else res.destroy();
      await clock.fire(100);
    }
    expect([probeRequests.all, failures.all]).toEqual([[], []]);
  });

  test("slows down when it ends at once, even with retry: 0", async () => {
    const { transport, requests, clock } = await legacy();
    transport.listen();
    for (const delay of [100, 200, 400, 800, 1_600, 2_000, 2_000]) {
      (await requests.next()).res.writeHead(200, SSE).end("retry: 0\n\n");
      await clock.fire(delay);
    }
    expect((await requests.next()).req.method).toBe("GET");
  });

  test.each([405, 404, 400, 200])("is not offered by a server whose first answer is a plain %i", async (status) => {
    const { transport, requests, probeRequests, clock, sockets } = await legacy();
    transport.listen();
    (await requests.next()).res.writeHead(status, { connection: "close" }).end();
    await expect.poll(() => sockets.size).toBe(0);
    transport.request(1, call(1));
    await requests.next();
    clock.advance(60_000);
    transport.request(2, call(2));
    expect((await requests.next()).req.method).toBe("POST");
    expect(probeRequests.all).toEqual([]);
  });

  test.each([429, 409, 503])("is asked for again when the first answer is a %i", async (status) => {
    const { transport, requests, probeRequests, clock } = await legacy();
    transport.listen();
    (await requests.next()).res.writeHead(status, { "retry-after": "2" }).end();
    await clock.fire(2_000);
    expect((await requests.next()).req.method).toBe("GET");
    expect(probeRequests.all).toEqual([]);
  });

  test("asks for a probe when it had worked and is refused or can't be reached, and goes on trying", async () => {
    const { transport, requests, probeRequests, clock, stop } = await legacy();
    transport.listen();
    (await requests.next()).res.writeHead(200, SSE).end(event("", "e1"));
    await clock.fire(100);
    (await requests.next()).res.writeHead(400).end();
    await probeRequests.next();
    await clock.fire(100);
    const { req, res } = await requests.next();
    expect(req.headers["last-event-id"]).toBeUndefined();
    res.writeHead(429, { "retry-after": "9" }).end();
    await probeRequests.next();
    stop();
    await clock.fire(9_000);
    await probeRequests.next();
    await clock.fire(400);
  });
});
