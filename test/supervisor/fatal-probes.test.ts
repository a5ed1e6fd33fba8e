import { expect, test } from "vitest";
import { eventually, MINUTE, readyHttp, readyStdio, SECOND } from "./harness.ts";

const INTERVAL = 15 * SECOND;

test("a server that exits on ping is probed with a listing from then on, even after a restart", async () => {
  const { peer, server, clock, reaches, receives, logged } = await readyStdio({ exitOn: ["ping"] });
  await clock.advance(INTERVAL);
  await reaches({ state: "ready", epoch: 2 });
  await server.restart();
  await clock.advance(INTERVAL);
  await receives("tools/list", 4);
  expect(peer.received("ping")).toHaveLength(1);
  expect(logged("warn").map(({ message }) => message)).toContainEqual(expect.stringContaining("did not survive ping"));
});

test("a server that is killed while a probe is out is still pinged", async () => {
  const { clock, signal, reaches, receives } = await readyStdio({ ignore: ["ping"] });
  await clock.advance(INTERVAL);
  await receives("ping");
  signal("SIGKILL");
  await reaches({ state: "ready", epoch: 2 });
  await clock.advance(INTERVAL);
  await receives("ping", 2);
});

test("a server that drops its session at every probe is left alone, but not for good", async () => {
  const { peer, server, clock, reaches, call } = await readyHttp();
  let isListed = true;
  peer.script.intercept = ({ method }) => {
    if (method === "initialize") isListed = false;
    else if (method === "ping" || (method === "tools/list" && isListed)) peer.sessions.clear();
    else isListed ||= method === "tools/list";
  };
  for (let epoch = 2; epoch <= 7; epoch++) {
    await clock.advance(INTERVAL);
    await reaches({ state: "ready", epoch });
    await call("pid");
  }
  expect(server.logs().map(({ text }) => text)).toContainEqual(expect.stringContaining("No other probe is left"));
  await clock.advance(14 * MINUTE);
  await call("pid");
  expect(server.status.epoch).toBe(7);
  await clock.advance(MINUTE);
  await eventually(() => server.status.epoch).toBe(8);
  expect(peer.received("ping")).toHaveLength(2);
});
