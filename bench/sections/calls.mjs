import { againstBestPeer, atLeast, atMost } from "../report.mjs";
import { startHttpServers, stdioServer } from "../servers.mjs";
import { withLaunched } from "../subjects.mjs";
import { CALL_COLUMNS, interleave, latency, median, medians, throughput } from "../support/measure.mjs";
import { stop } from "../support/processes.mjs";

const WINDOWS = 4;

async function measureLaunched(launched, { windowMs, warmUpMs }) {
  for (const { echo, child } of launched) await throughput(echo, child.pid, warmUpMs);
  return interleave(launched, WINDOWS, async ({ echo, child }) => ({
    ...(await throughput(echo, child.pid, windowMs)),
    ...(await latency(echo, windowMs / 3)),
  }));
}

/**
 * Compares a subject with its baseline. Two processes of one build can differ by a tenth for as long as they run, so
 * each round has new ones, and a ratio is the median of the rounds' own.
 */
export async function compareCalls(pair, server, era, options) {
  const rounds = [];
  const measure = (launched) => measureLaunched(launched, options);
  for (let round = 0; round < options.rounds; round++)
    rounds.push(await withLaunched(round % 2 ? pair.toReversed() : pair, server, era, measure));
  const [subject, baseline] = pair.map(({ name }) => name);
  const ratios = (key) => rounds.map((each) => each[subject][key] / each[baseline][key]);
  const [least, most] = [Math.min, Math.max].map((pick) => pick(...ratios("cpu")).toFixed(2));
  return {
    rows: Object.fromEntries([subject, baseline].map((name) => [name, medians(rounds.map((each) => each[name]))])),
    ratio: (key) => median(ratios(key)),
    notes: [`The rounds' CPU ratios were ${least} to ${most}.`],
  };
}

function targetsFor(rows, ratio) {
  return [
    atMost("CPU a call ÷ the relay's", ratio("cpu"), 1.1),
    ...againstBestPeer(rows, "cpu", (value) => atMost("CPU a call ÷ the best peer's", value, 0.25)),
    atLeast("calls/s ÷ the relay's", ratio("rate"), 0.9),
    atMost("p50 ÷ the relay's", ratio("p50"), 1.2),
  ];
}

export async function* calls(options) {
  const http = await startHttpServers(1);
  for (const [transport, server] of Object.entries({ stdio: stdioServer(), http: http.entries[0] })) {
    for (const era of ["legacy", "modern"]) {
      const able = options.subjects.filter((each) => each.eras.includes(era) && each.transports.includes(transport));
      const [upkeep, relay, ...peers] = able;
      const { rows, ratio, notes } = await compareCalls([upkeep, relay], server, era, options);
      // The peers are several times slower, so one round tells enough.
      Object.assign(rows, await withLaunched(peers, server, era, (launched) => measureLaunched(launched, options)));
      const title = `Calls: ${era} client, legacy ${transport} server`;
      yield { title, columns: CALL_COLUMNS, rows, targets: targetsFor(rows, ratio), notes };
    }
  }
  await stop(http.child);
}
