import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { eventually, freePort, isRunning, scratchFolder, signal, stop } from "../../bench/support/processes.mjs";
import { allReady, spawnUpkeep, statuses } from "../../bench/support/upkeep.mjs";
import { MB } from "../../bench/support/usage.mjs";
import { Chaos } from "./chaos.mjs";
import { audit } from "./journals.mjs";
import { configFor, LIMITS, SERVERS } from "./plan.mjs";
import { childrenOf, descriptorsOf, isAlive, processesOfRun } from "./processes.mjs";
import { randomFor } from "./random.mjs";
import { startStalledClient } from "./stalled-client.mjs";
import { Traffic } from "./traffic.mjs";

/** The share of the run after which code is compiled and caches are full. */
const WARM_UP = 0.2;
const SAMPLE_MS = 2000;
/** How long upkeep gets to notice that the clients have gone. */
const CLOSING_MS = 250;
const PROBED = {
  nodeArgs: ["--expose-gc", "--import", new URL("memory-probe.mjs", import.meta.url).href],
  stdio: ["pipe", "ignore", "pipe", "ipc"],
};

async function memoryOf({ child }) {
  child.send("measure");
  const [{ heapUsed, external, rss }] = await once(child, "message", { signal: AbortSignal.timeout(LIMITS.hungMs) });
  return { liveMb: (heapUsed + external) / MB, residentMb: rss / MB };
}

/** Calls under faults until both counts are reached. The faults keep pace with the calls. */
async function storm({ upkeep, traffic, chaos, samples }, { calls, kills }) {
  const isDone = () => traffic.answered >= calls && chaos.killed.size >= kills;
  const striking = setInterval(() => {
    if (chaos.killed.size < Math.min(kills, (kills * traffic.answered) / calls)) chaos.injectFaults();
  }, 20);
  const stopStalledClient = startStalledClient(upkeep);
  const calling = traffic.runUntil(isDone);
  do {
    await Promise.race([calling, delay(SAMPLE_MS)]);
    samples.push(await memoryOf(upkeep));
  } while (!isDone());
  await calling;
  clearInterval(striking);
  stopStalledClient();
}

/** Once the faults stop, everything must recover by itself. Returns the resources then held beyond `baseline`. */
async function excessAtRest({ upkeep, chaos, journals }, baseline) {
  await chaos.calm();
  const excess = () => {
    const now = resourcesHeld(upkeep, journals);
    return {
      processes: Math.max(0, now.processes - baseline.processes),
      descriptors: Math.max(0, now.descriptors - baseline.descriptors),
    };
  };
  await allReady(upkeep, LIMITS.recoveryMs);
  // Idle connections take a few seconds to expire.
  await eventually(() => Object.values(excess()).every((count) => count === 0), LIMITS.recoveryMs, 100);
  return excess();
}

function resourcesHeld({ child }, journals) {
  const processes = new Set([...processesOfRun(journals), ...childrenOf(child.pid)]);
  return { processes: processes.size, descriptors: descriptorsOf(child.pid) };
}

/** Returns how many processes outlive upkeep. */
async function shutDown({ upkeep, chaos, journals }) {
  const children = childrenOf(upkeep.child.pid);
  await stop(upkeep.child, 20_000);
  await chaos.close();
  const survivors = () => new Set([...processesOfRun(journals), ...children.filter(isAlive)]).size;
  await eventually(() => survivors() === 0, 3000);
  return survivors();
}

export async function soak({ calls, kills, seed }, onProgress) {
  const journals = scratchFolder();
  process.on("exit", () => {
    for (const pid of processesOfRun(journals)) signal(pid, "SIGKILL");
  });
  const servers = [];
  for (const server of SERVERS) servers.push(server.http ? { ...server, port: await freePort() } : server);
  const chaos = new Chaos(servers, journals, randomFor(seed, "chaos"));
  const upkeep = await spawnUpkeep(configFor(servers, journals), PROBED);
  const traffic = new Traffic(upkeep, servers, seed);
  const run = { upkeep, traffic, chaos, journals, samples: [] };
  setInterval(() => onProgress(traffic.answered, chaos.killed.size), 15_000).unref();

  try {
    await allReady(upkeep);
    const baseline = resourcesHeld(upkeep, journals);
    await storm(run, { calls: calls * WARM_UP, kills: kills * WARM_UP });
    await delay(CLOSING_MS);
    const warm = await memoryOf(upkeep);
    await storm(run, { calls, kills });
    const leaked = await excessAtRest(run, baseline);
    const memory = { warm, end: await memoryOf(upkeep), samples: run.samples };
    const steady = (await statuses(upkeep)).find(({ name }) => name === "steady");
    if (steady.cause) traffic.faults.disturbed.push(`steady has a cause: ${steady.cause.message}`);
    leaked.processes += await shutDown(run);
    const { counts, faults } = audit(journals, traffic.outcomes, chaos.killed);
    const { exitCode } = upkeep.child;
    return {
      counts,
      faults: { ...faults, ...traffic.faults },
      traffic,
      freezes: chaos.freezes,
      leaked,
      memory,
      exitCode,
    };
  } catch (error) {
    const state = isRunning(upkeep.child) ? "is running" : "has exited";
    throw new Error(`${error.message}\nupkeep ${state}. Its log ends:\n${upkeep.child.stderrTail}`, { cause: error });
  }
}
