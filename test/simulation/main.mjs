// Runs the built supervisor through simulated faults. See docs/reliability.md.
import { parseArgs } from "node:util";
import { simulate } from "./run.mjs";

const USAGE = `Usage: npm run simulate -- [options]
  --count N   run N seeds (1000)
  --from N    begin with this seed (1)
  --bail      stop at the first seed that breaks an invariant
  --until I   stop at the first seed that breaks the invariant I
  --seed N    run one seed, and print its trace`;
const MAX_SHOWN = 10;

function readOptions() {
  const text = { type: "string" };
  try {
    const options = { seed: text, count: text, from: text, bail: { type: "boolean" }, until: text };
    const { bail, until, ...numbers } = parseArgs({ options }).values;
    const bad = Object.keys(numbers).find((name) => !/^[1-9]\d{0,8}$/.test(numbers[name]));
    if (bad) throw new Error(`--${bad} must be a whole number from 1 to 999999999, not "${numbers[bad]}"`);
    const { seed, from = 1, count = 1_000 } = numbers;
    if (seed) return { from: Number(seed), count: 1, trace: console.log };
    return { from: Number(from), count: Number(count), bail, until };
  } catch (error) {
    console.error(`${error.message}\n${USAGE}`);
    return process.exit(2);
  }
}

const { from, count, bail, until, trace } = readOptions();
const totals = { seeds: 0, steps: 0, calls: 0, connections: 0, faults: 0 };
const broken = new Map();
const startedAt = performance.now();
for (let seed = from; seed < from + count && !(bail && broken.size > 0) && !broken.has(until); seed++) {
  const { violation, ...counts } = await simulate(seed, trace);
  totals.seeds++;
  for (const name in counts) totals[name] += counts[name];
  if (!violation) continue;
  const times = (broken.get(violation.invariant) ?? 0) + 1;
  broken.set(violation.invariant, times);
  if (times <= MAX_SHOWN) console.log(`seed ${seed} breaks ${violation.invariant}: ${violation.detail}`);
}

const list = (entries) => entries.map(([name, number]) => `${number} ${name}`).join(", ");
console.log(`${list(Object.entries(totals))} in ${((performance.now() - startedAt) / 1_000).toFixed(1)} s`);
console.log(broken.size === 0 ? "Every invariant held." : `Broken: ${list([...broken])}. Trace one with --seed N.`);
process.exitCode = broken.size === 0 ? 0 : 1;
