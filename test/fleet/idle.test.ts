import { expect, test } from "vitest";
import { connect } from "../gateway/clients.ts";
import { isRunning, puppet, resource, start } from "../gateway/harness.ts";
import { call, request, session } from "../gateway/raw.ts";

test("a lazy server runs once to be listed, then from a call until it has been idle", async () => {
  const server = puppet({}, { lazy: true, idleTimeout: "10s" });
  const upkeep = await start({ s: server });
  const client = await connect("v1", upkeep.stdio("s"));
  await upkeep.reaches("s", "idle");
  expect([await client.toolNames(), server.pids().length]).toEqual([["do"], 1]);

  const slow = client.call("do", { wait: true });
  await server.called(1);
  upkeep.clock.skip(10_000);
  const { pid } = await client.call("do", { release: true });
  expect((await slow).pid).toBe(pid);
  upkeep.clock.skip(10_000);
  await upkeep.reaches("s", "idle");
  expect([isRunning(pid), upkeep.status("s").cause, upkeep.status("s").restarts]).toEqual([false, undefined, 0]);
});

test("a vanished session's subscription keeps no instance running, and returns with it", async () => {
  const server = puppet({ resources: [resource("a://b")] }, { isolation: "client", idleTimeout: "1m" });
  const upkeep = await start({ s: server });
  const client = await session(upkeep.http("s"));
  await client.send(request(1, "resources/subscribe", { uri: "a://b" }));
  await expect
    .poll(() => {
      upkeep.clock.skip(60_000);
      return upkeep.status("s").state;
    })
    .toBe("idle");
  await client.send(call(2));
  expect(server.received("resources/subscribe")).toHaveLength(2);
});
