import { setTimeout as delay } from "node:timers/promises";
import { atMost } from "../report.mjs";
import { PIPED, stdioServer } from "../servers.mjs";
import { NODE_ARGS, resultOf } from "../subjects.mjs";
import { openStdio } from "../support/matched-clients.mjs";
import { CALL_COLUMNS, interleave, latency, throughput } from "../support/measure.mjs";
import { scratchFolder, startNode, stop } from "../support/processes.mjs";
import { UPKEEP_BIN } from "../support/upkeep.mjs";
import { residentMb } from "../support/usage.mjs";

async function measure({ args, silent }, { windowMs, warmUpMs }) {
  const spawnedAt = performance.now();
  const child = startNode(args, { ...PIPED, env: { UPKEEP_HOME: scratchFolder() } });
  const idleMb = () => delay(Math.max(windowMs / 2, 300)).then(() => residentMb(child.pid));
  try {
    if (silent) return { idleMb: await idleMb() };
    const client = await openStdio(child);
    const echo = async (text) => resultOf(await client.request("tools/call", { name: "echo", arguments: { text } }));
    await echo("up");
    const atRest = { startMs: performance.now() - spawnedAt, idleMb: await idleMb() };
    // `wrap` leaves its code unoptimized for its first five seconds.
    await throughput(echo, child.pid, 3 * warmUpMs);
    return { ...atRest, ...(await throughput(echo, child.pid, windowMs / 2)), ...(await latency(echo, windowMs / 4)) };
  } finally {
    await stop(child);
  }
}

export async function* wrap(options) {
  const { command, args } = stdioServer();
  const subjects = [
    { name: "upkeep wrap", args: [...NODE_ARGS, UPKEEP_BIN, "wrap", "--", command, ...args] },
    { name: "the server alone", args },
    { name: "idle Node", args: ["-e", "process.stdin.resume()"], silent: true },
  ];
  const rows = await interleave(subjects, options.rounds, (subject) => measure(subject, options));
  yield {
    title: "Wrap: legacy stdio client, stdio server",
    columns: { startMs: "start, ms", idleMb: "idle MB", ...CALL_COLUMNS },
    rows,
    targets: [atMost("MB over idle Node", rows["upkeep wrap"].idleMb - rows["idle Node"].idleMb, 15)],
  };
}
