import { cpuMicros } from "./usage.mjs";

const AT_ONCE = 32;

export const CALL_COLUMNS = { rate: `calls/s, ${AT_ONCE} at once`, cpu: "CPU µs a call", p50: "p50 µs, 1 at once" };

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** The median of each figure. */
export function medians(samples) {
  return Object.fromEntries(Object.keys(samples[0]).map((key) => [key, median(samples.map((each) => each[key]))]));
}

/** Throws unless a tool's result is a success. */
export function textOf(result) {
  if (result.isError) throw new Error(`A call failed: ${result.content[0].text}`);
  return result.content[0].text;
}

/** Every answer is checked, so that a gateway can't score well with wrong answers. */
async function checkedEcho(echo, number) {
  const text = `hello ${number}`;
  if (textOf(await echo(text)) !== text) throw new Error("An echo came back changed");
}

/** `pid` is the process whose CPU time counts. */
export async function throughput(echo, pid, ms) {
  const cpuBefore = cpuMicros(pid);
  const start = performance.now();
  let calls = 0;
  const keepCalling = async () => {
    while (performance.now() - start < ms) await checkedEcho(echo, calls++);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, keepCalling));
  return { rate: (1000 * calls) / (performance.now() - start), cpu: (cpuMicros(pid) - cpuBefore) / calls };
}

export async function latency(echo, ms) {
  const times = [];
  for (const end = performance.now() + ms; performance.now() < end; ) {
    times.push(await timed(() => checkedEcho(echo, times.length)));
  }
  return { p50: 1000 * median(times) };
}

export async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/**
 * Measures each subject once a round, taking turns to go first, so that a drift in the machine falls on all alike.
 * Resolves to `{ [subject.name]: { [figure]: median } }`.
 */
export async function interleave(subjects, rounds, measure) {
  const samples = new Map(subjects.map((subject) => [subject, []]));
  for (let round = 0; round < rounds; round++) {
    for (let turn = 0; turn < subjects.length; turn++) {
      const subject = subjects[(round + turn) % subjects.length];
      samples.get(subject).push(await measure(subject));
    }
  }
  return Object.fromEntries([...samples].map(([{ name }, all]) => [name, medians(all)]));
}
