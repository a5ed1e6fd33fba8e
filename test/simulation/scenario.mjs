// What a seed decides before the run: the servers, their behaviour and their settings.
import { DEFAULT_FLEET_SETTINGS, DEFAULT_SETTINGS } from "../../dist/config/settings.js";

export function drawFleetSettings(random) {
  return { ...DEFAULT_FLEET_SETTINGS, maxStarting: random.pick([1, 4]), maxBufferedSize: random.pick([300, 1e6, 1e6]) };
}

export function drawBehaviour(random) {
  const transport = random.pick(["stdio", "http"]);
  return {
    transport,
    era: random.pick(["legacy", "modern"]),
    singleThreaded: transport === "stdio" && random.chance(0.3),
    systemReports: random.pick(["always", "always", "when-asked", "never"]),
    onOtherEra: random.pick(["refuse", "refuse", "ignore", transport === "stdio" ? "exit" : "refuse"]),
    // It refuses capabilities that it doesn't know.
    strict: random.chance(0.2),
    onPing: random.pick(["answer", "answer", "refuse", "ignore", transport === "stdio" ? "exit" : "err"]),
    // With 200, the answer is a JSON-RPC error.
    lostSessionStatus: random.pick([404, 404, 400, 410, 200]),
    // It has room for one session an instance, and refuses more with this status.
    crowdedStatus: random.pick([undefined, undefined, 400, 409, 503]),
    // Its refusal of a lost session is not an SDK's, and requests that were running at the time get it too.
    refusesAfterRun: random.chance(0.6),
    // The share of its tools' results, health checks included, that are errors.
    toolErrorShare: random.pick([0, 0, 0.5, 1]),
  };
}

export function drawSettings(random, { era }, name) {
  const healthCheck = { tool: "read", arguments: { tag: `check-${name}` }, interval: random.pick([1_000, 7_000]) };
  return {
    ...DEFAULT_SETTINGS,
    startTimeout: random.pick([3_000, 10_000]),
    callTimeout: random.pick([2_000, 5_000, 15_000]),
    maxCallTime: random.pick([8_000, 40_000]),
    waitTimeout: random.pick([5_000, 20_000]),
    drainTimeout: random.pick([200, 3_000]),
    closeTimeout: random.pick([200, 1_000]),
    probeInterval: random.pick([2_000, 6_000, 15_000]),
    probeTimeout: random.pick([500, 2_000]),
    probeMisses: random.between(1, 3),
    maxConcurrent: random.pick([1, 3, 256]),
    maxQueue: random.pick([2, 1_024]),
    backoff: { initial: random.pick([100, 250, 1_000]), max: random.pick([2_000, 30_000]) },
    maxFailures: random.pick([3, 10]),
    parkedInterval: random.pick([8_000, 30_000]),
    stableAfter: random.pick([2_000, 10_000]),
    replay: random.pick(["safe", "safe", "idempotent", "always", "never"]),
    era: random.pick(["auto", "auto", era]),
    lazy: random.chance(0.25),
    idleTimeout: random.pick([undefined, undefined, 500, 5_000]),
    instances: random.pick([1, 1, 2, 3]),
    healthCheck: random.chance(0.25) && healthCheck,
  };
}

export const MAX_MEMORY = 1_000;

/** Only some runs have reloads, `overlap` and `maxMemory`, which would otherwise crowd out the faults. */
export const hasPlannedRestarts = (seed) => seed % 5 === 0;

export function drawRestartSettings(random, { transport }) {
  return transport === "stdio" ? { overlap: random.chance(0.6), maxMemory: random.chance(0.7) && MAX_MEMORY } : {};
}

/** Every odd `version` hides a tool. */
export function specOf({ name, behaviour, settings: given }, version = 0) {
  const settings = version % 2 === 0 ? given : { ...given, tools: { ...given.tools, exclude: ["put"] } };
  const launch =
    behaviour.transport === "stdio"
      ? { kind: "command", command: name, args: [String(version)], env: {}, baseEnv: {} }
      : { kind: "url", url: name, headers: {}, transport: "http" };
  return { name, launch, settings, secrets: [], variables: [] };
}
