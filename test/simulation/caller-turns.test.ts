// Two replicas take turns at a server whose callers bring their own keys.
import { expect, test } from "vitest";
import { Replica } from "../../dist/replicas/replica.js";
import { clientWith } from "./features/callers.mjs";
import { drawBehaviour, drawSettings, fleetWith, NAME, PlainBackend, PlainCall, pass } from "./features/common.mjs";
import { FakeCache, FakeStore } from "./features/store.mjs";
import { specOf } from "./scenario.mjs";
import { World } from "./world.mjs";

const IDLE_MS = 120_000;
const CLIENTS = Object.fromEntries(["one", "two", "typo"].map((name) => [name, clientWith(name, name)]));

/** A process exits at once under the entry "bad", with the key "typo", or while `store.isBroken`. */
function hostOn(store, name) {
  const { world } = store;
  const calls = new Map();
  const settings = drawSettings(world.random, { idleTimeout: IDLE_MS });
  const backend = new PlainBackend(world, name, drawBehaviour(world.random, "stdio"), settings, calls);
  const fleet = fleetWith(world, ({ args }, _options, events) => {
    const connection = Object.assign(backend.connect(events), { entry: args[0] });
    if (store.isBroken || args[0] === "bad" || args[1] === "typo") connection.exit(1);
    return connection;
  });
  const replica = new Replica(fleet, new FakeCache(store, world.clock));
  function entryOf(definition) {
    const spec = { ...specOf(backend, 0), name: NAME, definition };
    const read = (values) => ({ ...spec, launch: { ...spec.launch, args: [definition, values.get("KEY")] } });
    return { ...spec, launch: { kind: "broken" }, perCaller: { names: ["KEY"], shown: spec.launch, read } };
  }
  const server = fleet.add(entryOf("first"));
  replica.announce("serving");
  return {
    server,
    restart: () => replica.turns.unlessHeld(NAME, server.restart()),
    reload: (definition) => server.update(entryOf(definition)),
    entries: () => backend.open.map(({ entry }) => entry),
    async call(caller) {
      const call = new PlainCall(world, calls, { client: CLIENTS[caller], workMs: 1 }).submitTo(server);
      await world.runUntil(() => call.outcome, 30_000);
      return call.outcome;
    },
  };
}

/** The second replica serves the caller "one". */
async function twoReplicas() {
  const world = new World(1);
  const store = new FakeStore(world);
  const [a, b] = ["a", "b"].map((name) => hostOn(store, name));
  await pass(world, 6_000);
  expect(await b.call("one")).toBe("answered");
  return { a, b, store, wait: (ms = 10_000) => pass(world, ms) };
}

test.each([[["one"]], [["two", "typo"]]])(
  "a replica keeps its process while another is down for %j",
  async (callers) => {
    const { a, b, wait } = await twoReplicas();
    a.reload("bad");
    for (const caller of callers) await a.call(caller);
    await wait();
    b.reload("bad");
    await wait();
    expect(await b.call("one")).toBe("answered");
  },
);

test("one caller's bad key on another replica holds up no reload", async () => {
  const { a, b, wait } = await twoReplicas();
  await a.call("typo");
  await wait();
  expect(a.server.status.perCaller.downFor).toEqual(["typo"]);
  b.reload("second");
  await wait();
  expect(b.entries()).toEqual(["second"]);
});

test("a failed turn holds the others after its callers have left, until the entry is fixed", async () => {
  const { a, b, wait } = await twoReplicas();
  for (const caller of ["one", "two"]) await a.call(caller);
  a.reload("bad");
  await wait();
  b.reload("bad");
  for (let round = 0; round < 6; round++) {
    await wait(IDLE_MS / 2);
    expect(await b.call("one")).toBe("answered");
  }
  expect(a.server.status.state).toBe("idle");
  for (const host of [a, b]) host.reload("fixed");
  await wait();
  expect(b.entries()).toEqual(["fixed"]);
});

test("a turn has failed if a caller who was served is not, though the fault may be that caller's own", async () => {
  const { a, b, store, wait } = await twoReplicas();
  await a.call("two");
  for (let round = 0; round < 3; round++) {
    await wait(IDLE_MS / 2);
    for (const host of [a, b]) await host.call("one");
  }
  store.isBroken = true;
  void a.restart();
  await wait(30_000);
  expect(await b.call("one")).toBe("answered");

  const held = b.restart();
  await wait();
  expect(await held).toContain("has had no working call since it failed");
});
