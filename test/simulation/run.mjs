import { silentLogger } from "../../dist/base/logger.js";
import { Fleet } from "../../dist/supervisor/fleet.js";
import { Backend } from "./backend.mjs";
import { Director } from "./director.mjs";
import { Monitor } from "./monitor.mjs";
import { drawFleetSettings, drawHabits, drawSettings, specOf } from "./scenario.mjs";
import { World } from "./world.mjs";

const DEEDS = 32;
const LONGEST_SLOW_START_MS = 12_000;

/** The real fleet, over fake transports to `backends`. */
export function fleetOn(world, settings, backends) {
  const load = async ({ command, url }) => {
    const backend = backends.find(({ name }) => name === (command ?? url));
    return (_transport, _options, events) => backend.connect(events);
  };
  return new Fleet(settings, { clock: world.clock, random: () => world.random.next(), logger: silentLogger, load });
}

/** One seed: a storm, then calm and recovery, then a close. `trace` takes a line for each thing that happens. */
export async function simulate(seed, trace) {
  const world = new World(seed, trace);
  const { random } = world;
  const calls = new Map();
  const backends = ["one", "two"].slice(0, random.pick([1, 1, 1, 2])).map((name) => {
    const habits = drawHabits(random);
    const settings = drawSettings(random, habits);
    trace?.(`${name}: ${JSON.stringify({ ...habits, settings })}`);
    return new Backend(world, name, habits, settings, calls);
  });
  const fleet = fleetOn(world, drawFleetSettings(random), backends);
  const monitors = backends.map((backend) => new Monitor(backend));
  for (const monitor of monitors) monitor.watch(fleet.add(specOf(monitor.backend)));
  world.afterStep = (source) => {
    for (const monitor of monitors) monitor.afterStep(source);
  };
  const director = new Director(world, monitors);

  try {
    await world.runUntil(() => false, director.plan(DEEDS) + random.pick([0, 0, 60_000]));
    await recover(world, director, monitors);
    await close(world, director, monitors, fleet);
  } catch (error) {
    world.check(false, "no-throw", error.stack);
  }
  const count = (each) => backends.reduce((sum, backend) => sum + each(backend), 0);
  return {
    violation: world.violation,
    steps: world.steps,
    calls: calls.size,
    connections: count(({ connections }) => connections.length),
    faults: count(({ faults }) => faults.size),
  };
}

/** With nobody's help, unless it was stopped, every server must come back and answer a call. */
async function recover(world, director, monitors) {
  world.log("the faults stop");
  director.calm = true;
  const open = monitors.filter(({ closed }) => !closed);
  for (const { backend } of monitors) backend.heal();
  for (const monitor of open) if (monitor.orderedOff) director.order(monitor, "start");
  for (const monitor of open) {
    const { settings, backend } = monitor;
    const { waitTimeout, maxCallTime, parkedInterval, backoff } = settings;
    const limitMs =
      waitTimeout + maxCallTime + monitor.detectionMs + LONGEST_SLOW_START_MS + Math.max(parkedInterval, backoff.max);
    world.afterStep();
    const recovered = await world.runUntil(() => monitor.isRecovered, limitMs);
    world.check(recovered, "recovery", `${backend.name} is still ${monitor.status.state}`);
  }
  for (const monitor of open) {
    const call = director.call(monitor, { tool: "write", style: "plain", workMs: 1, timeout: undefined });
    await world.runUntil(() => call.outcome, monitor.settings.waitTimeout + monitor.settings.callTimeout);
    world.check(call.outcome === "answered", "recovery", `${call.tag} was ${call.outcome}`);
  }
}

/** The close comes in the middle of another storm, and must leave nothing. */
async function close(world, director, monitors, fleet) {
  director.calm = false;
  await world.runUntil(() => false, director.plan(DEEDS / 8));
  world.log("the fleet is closed");
  world.deeds++;
  for (const monitor of monitors) monitor.ordered("close");
  let closed = false;
  void fleet.close().then(() => {
    closed = true;
  });
  world.afterStep();
  const limitMs = Math.max(...monitors.map(({ settings }) => settings.drainTimeout + settings.closeTimeout));
  world.check(await world.runUntil(() => closed, limitMs), "in-time", "the close is overdue");
  const check = (holds, what) => world.check(holds, "nothing-left", `${what} outlived the close`);
  check(world.supervisorTimers === 0, "a timer");
  check(fleet.quota.take(fleet.quota.limit) && !fleet.quota.take(1), "a share of the quota");
  for (const { backend, unsettled, orders } of monitors) {
    check(
      backend.connections.every(({ gone }) => gone),
      "a connection",
    );
    check(unsettled.size === 0, "a call");
    check(orders.size === 0, "an order");
  }
}
