import { silentLogger } from "../../dist/base/logger.js";
import { Fleet } from "../../dist/supervisor/fleet.js";
import { Backend } from "./backend.mjs";
import { Driver } from "./driver.mjs";
import { Monitor } from "./monitor.mjs";
import {
  drawBehaviour,
  drawFleetSettings,
  drawRestartSettings,
  drawSettings,
  hasPlannedRestarts,
  specOf,
} from "./scenario.mjs";
import { World } from "./world.mjs";

const ACTIONS = 32;
const LONGEST_SLOW_START_MS = 12_000;

/** The real fleet, over fake transports to `backends`. */
export function fleetOn(world, settings, backends) {
  const load = async ({ command, url, args = [] }) => {
    const backend = backends.find(({ name }) => name === (command ?? url));
    return (_transport, { session }, events) =>
      Object.assign(backend.connect(events, session), { version: Number(args[0] ?? 0) });
  };
  return new Fleet(settings, { clock: world.clock, random: () => world.random.next(), logger: silentLogger, load });
}

/** Runs one seed: random actions and faults, then recovery, then a close. `trace` gets a line for each event. */
export async function simulate(seed, trace) {
  const world = new World(seed, trace);
  const { random } = world;
  const calls = new Map();
  const backends = ["one", "two"].slice(0, random.pick([1, 1, 1, 2])).map((name) => {
    const behaviour = drawBehaviour(random);
    const settings = drawSettings(random, behaviour, name);
    if (hasPlannedRestarts(seed)) Object.assign(settings, drawRestartSettings(random, behaviour));
    trace?.(`${name}: ${JSON.stringify({ ...behaviour, settings })}`);
    return new Backend(world, name, behaviour, settings, calls);
  });
  const fleet = fleetOn(world, drawFleetSettings(random), backends);
  const monitors = backends.map((backend) => new Monitor(backend));
  for (const monitor of monitors) monitor.watch(fleet.add(specOf(monitor.backend)));
  world.afterStep = (source) => {
    for (const monitor of monitors) monitor.afterStep(source);
  };
  const driver = new Driver(world, monitors, hasPlannedRestarts(seed));

  try {
    await world.runUntil(() => false, driver.plan(ACTIONS) + random.pick([0, 0, 60_000]));
    await recover(world, driver, monitors);
    await close(world, driver, monitors, fleet);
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

/** Once the faults stop, every server must recover by itself and answer a call. Only stopped ones are started. */
async function recover(world, driver, monitors) {
  world.log("the faults stop");
  driver.paused = true;
  const open = monitors.filter(({ closed }) => !closed);
  for (const { backend } of monitors) backend.endOutage();
  for (const monitor of open) if (monitor.stopRequested) driver.command(monitor, "start");
  for (const monitor of open) await awaitRecovery(world, monitor);
  // Until all have recovered, one server's calls may hold the memory that another's call needs.
  for (const monitor of open) {
    // An idle server has shown nothing yet, and its first start may still meet what the faults have left.
    if (monitor.status.state === "idle") await callOnce(world, driver, monitor);
    await awaitRecovery(world, monitor);
    const { tag, outcome } = await callOnce(world, driver, monitor);
    world.check(outcome === "answered", "recovery", `${tag} was ${outcome}`);
  }
}

async function awaitRecovery(world, monitor) {
  const { settings, backend } = monitor;
  const { waitTimeout, maxCallTime, parkedInterval, backoff } = settings;
  const limitMs =
    waitTimeout + maxCallTime + monitor.detectionMs + LONGEST_SLOW_START_MS + Math.max(parkedInterval, backoff.max);
  const recoversWithin = (ms) => world.runUntil(() => monitor.isRecovered, ms);
  // Chance deaths may have got the listing banned for a while, and a ping may be banned too, or be ignored.
  const bannedMs = () => monitor.server.defaultPool.context.traits.probeRecords.listing.bannedUntil - world.now;
  world.afterStep();
  const recovered = (await recoversWithin(limitMs)) || (bannedMs() > 0 && (await recoversWithin(bannedMs() + limitMs)));
  world.check(recovered, "recovery", `${backend.name} is still ${monitor.status.state}`);
}

async function callOnce(world, driver, monitor) {
  const call = driver.call(monitor, { tool: "write", style: "plain", workMs: 1, timeout: undefined });
  await world.runUntil(() => call.outcome, monitor.settings.waitTimeout + monitor.settings.callTimeout);
  return call;
}

/** Closes the fleet in the middle of more faults, and checks that nothing is left behind. */
async function close(world, driver, monitors, fleet) {
  driver.paused = false;
  await world.runUntil(() => false, driver.plan(ACTIONS / 8));
  world.log("the fleet is closed");
  world.actions++;
  for (const monitor of monitors) monitor.commanded("close");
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
  for (const { backend, unsettled, commands } of monitors) {
    check(
      backend.connections.every(({ gone }) => gone),
      "a connection",
    );
    check(unsettled.size === 0, "a call");
    check(commands.size === 0, "a command");
  }
}
