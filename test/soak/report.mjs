import { figure, table } from "../../bench/support/table.mjs";
import { LIMITS } from "./plan.mjs";
import { ANSWER_MB } from "./stalled-client.mjs";

const EXAMPLES = 3;

const atLeast = (name, value, limit) => ({ name, value, limit: `≥ ${figure(limit)}`, holds: value >= limit });
const atMost = (name, value, limit) => ({ name, value, limit: `≤ ${figure(limit)}`, holds: value <= limit });
const zero = (name, value) => ({ name, value, limit: "0", holds: value === 0 });
const peak = (samples, key) => Math.max(...samples.map((sample) => sample[key]));

function checksOf({ counts, faults, traffic, leaked, memory, exitCode }, { calls, kills }) {
  return [
    atLeast("calls, by the journals", counts.calls, calls),
    atLeast("kills, by the journals", counts.kills, kills),
    zero("hung", faults.hung.length),
    zero("crossed", faults.crossed.length + faults.invented.length),
    zero("repeated writes, or reads run thrice", faults.repeated.length),
    zero("untrue not-sent or rejected", faults.untrue.length),
    zero("broken exchanges with upkeep", faults.broken.length),
    zero("failures on the steady server", faults.disturbed.length),
    atMost("slowest call to it, ms", traffic.slowestSteadyMs, LIMITS.stallMs),
    zero("leaked processes", leaked.processes),
    zero("leaked descriptors", leaked.descriptors),
    atMost("live memory, end over warm, MB", memory.end.liveMb - memory.warm.liveMb, LIMITS.growthMb),
    atMost("live memory, peak over warm, MB", peak(memory.samples, "liveMb") - memory.warm.liveMb, LIMITS.bufferedMb),
    zero("exit code on SIGTERM", exitCode),
  ];
}

function notesOn({ counts, traffic, freezes, memory }) {
  const told = (outcome) => `${figure(traffic.outcomes.filter((each) => each === outcome).length)} ${outcome}`;
  const course = (key) => [memory.warm[key], peak(memory.samples, key), memory.end[key]].map(figure).join(" / ");
  return [
    `Clients: ${["answered", "unknown", "not-sent", "rejected", "abandoned"].map(told).join(", ")}.`,
    `Servers: ${figure(counts.writes)} writes, ${figure(counts.replayedReads)} reads replayed.`,
    `Other faults: ${freezes.thawed} STOP and CONT, ${freezes.forGood} STOP alone, ${counts.resets} resets.`,
    `A client left ${figure(counts.large * ANSWER_MB)} MB unread; maxBufferedSize is ${LIMITS.bufferedMb} MB.`,
    `Memory in MB, warm / peak / end: live ${course("liveMb")}, resident ${course("residentMb")}.`,
    "Live is heap and buffers after a full collection. Warm is a pause a fifth of the way in.",
  ];
}

export function report(result, size) {
  const checks = checksOf(result, size);
  const rows = checks.map(({ name, value, limit, holds }) => [name, figure(value), limit, holds ? "ok" : "VIOLATED"]);
  const examples = Object.entries(result.faults).flatMap(([kind, found]) =>
    found.slice(0, EXAMPLES).map((example) => `${kind}: ${example}`),
  );
  return {
    text: [table([["", "found", "limit", ""], ...rows]), "", ...notesOn(result), ...examples].join("\n"),
    passed: checks.every(({ holds }) => holds),
  };
}
