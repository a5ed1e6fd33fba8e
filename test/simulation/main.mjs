// Runs the built supervisor through simulated faults. See docs/reliability.md.
import { parseArgs } from "node:util";
import { FEATURES, featureOf, simulateFeature } from "./features/index.mjs";
import { simulate } from "./run.mjs";

const USAGE = `Usage: npm run simulate -- [options]
  --count N   run N seeds (1000)
  --from N    begin with this seed (1)
  --bail      stop at the first seed that breaks an invariant
  --until I   stop at the first seed that breaks the invariant I
  --only F    run only the scenario of one feature: ${FEATURES.join(", ")}
  --seed N    run one seed, and print its trace`;
const MAX_SHOWN = 10;

function readOptions() {
  const text = { type: "string" };
  try {
    const options = { seed: text, count: text, from: text, bail: { type: "boolean" }, until: text, only: text };
    const { bail, until, only, ...numbers } = parseArgs({ options }).values;
    const bad = Object.keys(numbers).find((name) => !/^[1-9]\d{0,8}$/.test(numbers[name]));
    if (bad) throw new Error(`--${bad} must be a whole number from 1 to 999999999, not "${numbers[bad]}"`);
    if (only !== undefined && !FEATURES.includes(only))
      throw new Error(`--only must be one of ${FEATURES.join(", ")}, not "${only}"`);
    const { seed, from = 1, count = 1_000 } = numbers;
    if (seed) return { from: Number(seed), count: 1, only, trace: console.log };
    return { from: Number(from), count: Number(count), bail, until, only };
  } catch (error) {
    console.error(`${error.message}\n${USAGE}`);
    return process.exit(2);
  }
}

const { from, count, bail, until, only, trace } = readOptions();

async function runSeed(seed) {
  if (only) return simulateFeature(only, seed, trace);
  const result = await simulate(seed, trace);
  if (result.violation || !featureOf(seed)) return result;
  const { violation } = await simulateFeature(featureOf(seed), seed, trace);
  return { ...result, violation, "feature scenarios": 1 };
}

const totals = { seeds: 0 };
const broken = new Map();
const startedAt = performance.now();
for (let seed = from; seed < from + count && !(bail && broken.size > 0) && !broken.has(until); seed++) {
  const { violation, ...counts } = await runSeed(seed);
  totals.seeds++;
  for (const name in counts) totals[name] = (totals[name] ?? 0) + counts[name];
  if (!violation) continue;
  const times = (broken.get(violation.invariant) ?? 0) + 1;
  broken.set(violation.invariant, times);
  if (times <= MAX_SHOWN) console.log(`seed ${seed} breaks ${violation.invariant}: ${violation.detail}`);
}

const list = (entries) => entries.map(([name, number]) => `${number} ${name}`).join(", ");
console.log(`${list(Object.entries(totals))} in ${((performance.now() - startedAt) / 1_000).toFixed(1)} s`);
const advice = `Trace one with ${only ? `--only ${only} ` : ""}--seed N.`;
console.log(broken.size === 0 ? "Every invariant held." : `Broken: ${list([...broken])}. ${advice}`);
process.exitCode = broken.size === 0 ? 0 : 1;
