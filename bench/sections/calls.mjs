import { againstBestPeer, atLeast, atMost } from "../report.mjs";
import { startHttpServers, stdioServer } from "../servers.mjs";
import { withLaunched } from "../subjects.mjs";
import { CALL_COLUMNS, interleave, latency, throughput } from "../support/measure.mjs";
import { stop } from "../support/processes.mjs";

export async function measureCalls(launched, { rounds, windowMs, warmUpMs }) {
  for (const { echo, child } of launched) await throughput(echo, child.pid, warmUpMs);
  return interleave(launched, rounds, async ({ echo, child }) => ({
    ...(await throughput(echo, child.pid, windowMs)),
    ...(await latency(echo, windowMs / 3)),
  }));
}

function targetsFor(rows) {
  const ratio = (key) => rows.upkeep[key] / rows.relay[key];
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
      const rows = await withLaunched(able, server, era, (launched) => measureCalls(launched, options));
      const title = `Calls: ${era} client, legacy ${transport} server`;
      yield { title, columns: CALL_COLUMNS, rows, targets: targetsFor(rows) };
    }
  }
  await stop(http.child);
}
