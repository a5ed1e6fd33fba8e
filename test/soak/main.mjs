// npm run soak [-- --calls N --kills N --seed N]
// The seed fixes each party's choices but not how they interleave, so it repeats a mix of faults and not a run.
import { randomInt } from "node:crypto";
import { parseArgs } from "node:util";
import { figure } from "../../bench/support/table.mjs";
import { report } from "./report.mjs";
import { soak } from "./run.mjs";

function fail(message) {
  console.error(message);
  process.exit(1);
}

function readOptions() {
  const defaults = { calls: 1_000_000, kills: 1000, seed: randomInt(2 ** 31) };
  const options = Object.fromEntries(Object.keys(defaults).map((name) => [name, { type: "string" }]));
  const given = Object.entries(parseArgs({ options }).values).map(([name, text]) => {
    if (!/^\d+$/.test(text)) throw new Error(`--${name} must be a whole number, such as 20000`);
    return [name, Number(text)];
  });
  return { ...defaults, ...Object.fromEntries(given) };
}

try {
  if (process.platform !== "linux") throw new Error("The soak counts processes in /proc, so it needs Linux.");
  const { calls, kills, seed } = readOptions();
  const limitMs = 90_000 + calls + 500 * kills;
  setTimeout(fail, limitMs, `VIOLATED: the soak did not finish in ${figure(limitMs / 1000)} s.`);
  console.log(`Soak: ${figure(calls)} calls, ${figure(kills)} kills, seed ${seed}, Node ${process.version}\n`);
  const progress = (answered, killed) => console.error(`${figure(answered)} calls, ${figure(killed)} kills`);
  const { text, passed } = report(await soak({ calls, kills, seed }, progress), { calls, kills });
  console.log(`${text}\n\n${passed ? "Passed" : "FAILED"} in ${figure(process.uptime())} s.`);
  process.exit(passed ? 0 : 1);
} catch (error) {
  fail(error.message);
}
