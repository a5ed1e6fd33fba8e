import { expect, test, vi } from "vitest";
import { CallersRun } from "./features/callers.mjs";
import { pass } from "./features/common.mjs";
import { HeadersRun } from "./features/headers.mjs";
import { World } from "./world.mjs";

/** A per-caller server that has answered its first caller. The fourth caller has the key that may go bad. */
async function perCallerServer(given) {
  const world = new World(1);
  const run = new CallersRun(world, { idleTimeout: 600_000, ...given });
  const [steady, second, , flaky] = run.clients;
  const call = async (client) => {
    const made = run.call(client, 1);
    await world.runUntil(() => made.outcome, 30_000);
    return made.outcome;
  };
  expect(await call(steady)).toBe("answered");
  const running = () => run.server.status.instances.filter(({ state }) => state === "ready").length;
  return { world, run, call, running, steady, second, flaky, flakyBackend: run.backends[3] };
}

test("an instance that was down does not come back past maxClients", async () => {
  const { world, call, running, second, flaky, flakyBackend } = await perCallerServer({
    transport: "stdio",
    maxClients: 1,
  });
  flakyBackend.break();
  expect(await call(flaky)).toBe("not-sent");
  await pass(world, 1_000);
  expect(await call(second)).toBe("answered");
  flakyBackend.repair();
  await pass(world, 30_000);
  expect(running()).toBe(1);
  expect(await call(flaky)).toBe("answered");
  expect(world.violation).toBeUndefined();
});

test("a bad key does not make the server down while the good callers' instances are stopping", async () => {
  const { world, run, call, flaky, flakyBackend } = await perCallerServer({ transport: "stdio", maxClients: 1 });
  const [good] = run.backends[0].open;
  const close = good.close.bind(good);
  good.close = (graceful) => new Promise((resolve) => world.after(5_000, () => resolve(close(graceful))));
  flakyBackend.break();
  await call(flaky);
  expect(world.violation).toBeUndefined();
  expect(run.server.status.cause).toBeUndefined();
});

test("a host that refuses connections is down, though it once worked for another caller", async () => {
  const { world, run, call, second } = await perCallerServer({ transport: "http", maxClients: 2, idleTimeout: 2_000 });
  await pass(world, 5_000);
  run.isServerSound = false;
  for (const backend of run.backends) backend.break("down");
  expect(await call(second)).toBe("not-sent");
  expect(run.server.status).toMatchObject({ cause: { kind: "unreachable" }, perCaller: { faults: [] } });
});

test("a start that times out while the headers callback runs names the callback", async () => {
  const world = new World(1);
  const run = new HeadersRun(world);
  run.delaysMs = [2_500];
  await vi.waitUntil(() => run.backend.connections.length > 0, 20_000);
  await world.runUntil(() => run.server.status.cause, 10_000);
  expect(run.server.status.cause.message).toMatch(/startTimeout \(4s\): the headers callback had not returned/);
});

test("a server that starts for nobody is down, though the first caller whom it failed has left", async () => {
  const { world, run, call, second, flaky } = await perCallerServer({ transport: "stdio", idleTimeout: 2_000 });
  await pass(world, 5_000);
  run.isServerSound = false;
  for (const backend of run.backends) backend.break();
  await call(flaky);
  await pass(world, 120_000);
  expect(run.server.status).toMatchObject({ state: "idle", perCaller: { faults: [] } });
  await call(second);
  expect(run.server.status).toMatchObject({ state: "parked", cause: { kind: "exited" } });
});

test("one caller's second bad key is still that caller's own", async () => {
  const { world, run, call, flaky } = await perCallerServer({ transport: "stdio", idleTimeout: 2_000 });
  await pass(world, 5_000);
  run.isServerSound = false;
  for (const backend of run.backends.slice(2)) backend.break();
  await call(flaky);
  flaky.token.key = "third";
  flaky.token.valuesChanged.emit();
  expect(await call(flaky)).toBe("not-sent");
  expect(run.server.status).toMatchObject({ state: "idle", perCaller: { faults: [{ callers: ["client-3"] }] } });
});
