import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { leaveBalancer } from "../../src/host/http/leave-balancer.ts";
import { VirtualClock } from "../support/virtual-clock.ts";

test("while a call runs, a leaving replica serves kept connections, and closes them before its fleet", async () => {
  const server = createServer({ keepAliveTimeout: 0 }, (_, response) => response.end()).listen(0, "127.0.0.1");
  await once(server, "listening");
  const socket = connect(server.address().port, "127.0.0.1");
  onTestFinished(() => void socket.destroy());
  socket.write("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n");
  await once(socket, "data");

  const clock = new VirtualClock();
  let hasLeft = false;
  void leaveBalancer(server, { runtime: { clock }, servers: [{ status: { queued: 0, inFlight: 1 } }] }, 0).then(() => {
    hasLeft = true;
  });
  await clock.advance(0);
  await expect.poll(() => server.listening).toBe(false);
  await clock.advance(9_000);
  expect([hasLeft, socket.closed]).toEqual([false, false]);
  await clock.advance(1_000);
  await expect.poll(() => [hasLeft, socket.closed]).toEqual([true, true]);
});
