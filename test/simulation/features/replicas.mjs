// Two or three replicas take turns to restart one server, which may not come back, and one may die in its turn.
import { settleTimeout } from "../../../dist/lifecycle/pool.js";
import { Replica } from "../../../dist/replicas/replica.js";
import { Backend } from "../backend.mjs";
import { specOf } from "../scenario.mjs";
import { act, checkClose, drawBehaviour, drawSettings, fleetWith, NAME, pass } from "./common.mjs";
import { FakeCache, FakeStore } from "./store.mjs";

const LEASE_MS = 10_000;

/** One upkeep process: the real fleet and replica, on a clock that stops when it dies. */
class Host {
  isDead = false;
  /** Processes that start here exit at once. */
  isBroken = false;
  /** So do those of this version of the entry. */
  badVersion;
  #timers = new Set();

  constructor(store, name, behaviour, settings) {
    const { world } = store;
    const clock = { ...world.clock, after: (delayMs, action) => this.#after(delayMs, action) };
    Object.assign(this, { world, name, backend: new Backend(world, name, behaviour, settings, new Map()) });
    this.cache = new FakeCache(store, clock);
    this.fleet = fleetWith(world, (launch, _options, events) => this.#connect(launch, events), clock);
    this.replica = new Replica(this.fleet, this.cache);
    this.server = this.fleet.add(this.#spec(0));
    this.replica.announce("serving");
  }

  get isReady() {
    return this.server.defaultPool.instances.some(({ ready }) => ready);
  }

  get turn() {
    return this.replica.turns.stateOf(this.server);
  }

  reload(version) {
    if (this.isDead || this.fleet.isClosed) return;
    this.world.log(`${this.name} reloads`);
    this.server.update(this.#spec(version));
  }

  die() {
    this.world.log(`${this.name} dies`);
    this.isDead = true;
    this.cache.connection.close();
    for (const timer of this.#timers) timer.cancel();
    for (const connection of this.backend.connections) Object.assign(connection, { closed: true, gone: true });
  }

  async close() {
    this.replica.announce("leaving");
    await this.fleet.close();
    await this.replica.close();
  }

  #spec(version) {
    return { ...specOf(this.backend, 2 * version), name: NAME, definition: String(version) };
  }

  #connect({ args }, events) {
    const connection = Object.assign(this.backend.connect(events), { version: args[0] / 2, openedAt: this.world.now });
    if (this.isBroken || this.isDead || connection.version === this.badVersion) connection.exit(1);
    if (this.isDead) Object.assign(connection, { closed: true, gone: true });
    return connection;
  }

  #after(delayMs, action) {
    const timer = this.world.clock.after(delayMs, action);
    if (this.isDead) timer.cancel();
    else this.#timers.add(timer);
    return timer;
  }
}

class Run {
  version = 0;
  /** When the last restart command was given. */
  orderedAt = 0;
  /** The restart commands that have not returned. */
  orders = new Set();
  /** The next replica to be seen in its turn dies. */
  isDeathDue = false;

  constructor(world) {
    const { random } = world;
    const store = new FakeStore(world);
    const behaviour = drawBehaviour(random, "stdio");
    this.world = world;
    this.settings = drawSettings(random, { instances: random.pick([1, 1, 2]), overlap: random.chance(0.2) });
    world.log(JSON.stringify({ ...behaviour, settings: this.settings }));
    this.hosts = ["a", "b", "c"]
      .slice(0, random.between(2, 3))
      .map((name) => new Host(store, name, behaviour, this.settings));
  }

  get live() {
    return this.hosts.filter(({ isDead }) => !isDead);
  }

  /** The longest that one round of turns may take. */
  get roundMs() {
    return this.hosts.length * this.settings.instances * settleTimeout(this.settings) + LEASE_MS;
  }

  /** Does as `upkeep restart` does. */
  restart() {
    const host = this.world.random.pick(this.live);
    const order = { host };
    this.world.log(`${host.name} is told to restart`);
    this.orderedAt = this.world.now;
    this.orders.add(order);
    void host.replica.turns.unlessHeld(NAME, host.server.restart()).then(() => this.orders.delete(order));
  }

  /** Each replica notices the new config in its own time. */
  reload() {
    this.version++;
    for (const host of this.live)
      this.world.after(this.world.random.pick([0, 0, 50, 700]), () => host.reload(this.version));
  }

  setBroken(hosts, isBroken) {
    for (const host of hosts) host.isBroken = isBroken;
    this.world.log(`starts ${isBroken ? "fail" : "work"} on ${hosts.map(({ name }) => name)}`);
  }

  afterStep() {
    const { live } = this;
    const ready = live.filter(({ isReady }) => isReady);
    // A replica that is left alone has nobody to take turns with.
    this.world.check(live.length < 2 || ready.length > 0, "ready-somewhere", "it is ready on no replica");
    const victim = this.isDeathDue && live.length > 1 && live.find(({ turn }) => turn === "restarting");
    if (!victim || ready.every((host) => host === victim) || !this.world.random.chance(0.3)) return;
    this.isDeathDue = false;
    victim.die();
  }

  get hasNoOrders() {
    return [...this.orders].every(({ host }) => host.isDead);
  }

  /** A replica that has yet to carry out the last order or reload. */
  get laggard() {
    const isDone = ({ backend: { connections, open }, server }) => {
      const hasTried = connections.some(
        ({ openedAt, version }) => openedAt >= this.orderedAt && version === this.version,
      );
      // With `overlap`, the old process serves on if its successor has failed.
      const hasFailed = server.defaultPool.instances.some(({ status, attempt }) => status.restartFailed && !attempt);
      return hasTried && (hasFailed || open.every(({ version }) => version === this.version));
    };
    return this.live.find((host) => !host.isReady || host.turn || !isDone(host));
  }
}

export async function play(world) {
  const run = new Run(world);
  const { random } = world;
  await pass(world, random.between(2_100, 4_000));
  world.afterStep = () => run.afterStep();
  const orders = [() => run.restart(), () => run.reload()];
  const faults = [
    () => run.setBroken(random.chance(0.5) ? run.live : [random.pick(run.live)], true),
    () => run.setBroken([random.pick(run.live)], false),
    () => Object.assign(run, { isDeathDue: random.chance(0.5) }),
  ];
  await act(world, 7, [...orders, ...orders, ...faults, faults[0]], [0, 30, 300, 1_500, 5_000]);
  world.check(await world.runUntil(() => run.hasNoOrders, run.roundMs), "order-ends", "a restart command is overdue");

  run.setBroken(run.live, false);
  await world.runUntil(() => !run.laggard, run.roundMs + run.settings.parkedInterval);
  world.check(!run.laggard, "order-ends", `${run.laggard?.name} has not carried out the last order`);

  // With a second process, a replica goes on serving as it tries an entry, and so each may try it.
  const { instances, overlap } = run.settings;
  if (run.live.length > 1 && instances === 1 && !overlap && random.chance(0.5)) await fixBadEntry(run);
  await act(world, 1, orders, [0, 30, 300]);
  world.afterStep = () => {};
  const backends = run.hosts.map(({ backend }) => backend);
  await checkClose(world, Promise.all(run.live.map((host) => host.close())), backends);
  world.check(run.hasNoOrders, "nothing-left", "a restart command outlived the close");
}

/** An entry fails on one replica, and its fix reaches that one first. No other may run the bad entry meanwhile. */
async function fixBadEntry(run) {
  const { world, live } = run;
  const bad = ++run.version;
  run.isDeathDue = false;
  for (const host of live) Object.assign(host, { badVersion: bad }).reload(bad);
  const haveTried = () => live.filter(({ backend }) => backend.connections.some(({ version }) => version === bad));
  await world.runUntil(() => haveTried()[0]?.turn === "failed", run.roundMs);
  await pass(world, world.random.between(1_000, 6_000));
  haveTried()[0]?.reload(++run.version);
  await pass(world, world.random.pick([300, 8_000]));
  if (world.random.chance(0.5)) run.restart();
  await pass(world, world.random.pick([300, 8_000]));
  world.check(haveTried().length === 1, "bad-entry-held", `${haveTried().length} replicas ran the bad entry`);
  for (const host of live) host.reload(run.version);
  await world.runUntil(() => !run.laggard, run.roundMs);
  world.check(!run.laggard, "order-ends", `${run.laggard?.name} has not taken the fix`);
}
