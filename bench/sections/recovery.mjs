import { setTimeout as delay } from "node:timers/promises";
import { atMost, below } from "../report.mjs";
import { PIPED, stdioServer } from "../servers.mjs";
import { launch, UPKEEP } from "../subjects.mjs";
import { openStdio } from "../support/matched-clients.mjs";
import { interleave, textOf, timed } from "../support/measure.mjs";
import { signal, startNode, stop } from "../support/processes.mjs";
import { allReady } from "../support/upkeep.mjs";

/** The one setting that is changed: a server that has lasted this long is restarted with no backoff. */
const STABLE_MS = 100;
const SLOW_START_MS = 1000;

async function ownStart({ args }) {
  const spawnedAt = performance.now();
  const child = startNode(args, PIPED);
  const client = await openStdio(child);
  await client.request("tools/call", { name: "pid", arguments: {} });
  const ms = performance.now() - spawnedAt;
  await stop(child);
  return { ms };
}

/**
 * Two calls follow the kill at once, so that with two instances one of them reaches the dead one. The slower call is
 * measured.
 */
async function killToAnswer(upkeep) {
  const pid = async () => Number(textOf(await upkeep.call("pid", {})));
  await allReady(upkeep);
  await delay(2 * STABLE_MS);
  const victim = await pid();
  const ms = await timed(async () => {
    signal(victim, "SIGKILL");
    if ((await Promise.all([pid(), pid()])).includes(victim)) throw new Error("A killed server answered");
  });
  return { ms };
}

export async function* recovery({ rounds }) {
  const quick = { ...stdioServer(), stableAfter: STABLE_MS };
  const slow = { ...stdioServer("--start-ms", String(SLOW_START_MS)), stableAfter: STABLE_MS, instances: 2 };
  const [single, pair] = await Promise.all([launch(UPKEEP, quick), launch(UPKEEP, slow)]);
  const subjects = [
    { name: "the server's own start", measure: () => ownStart(quick) },
    { name: "one instance", measure: () => killToAnswer(single) },
    // The wait keeps the restart out of the next subject's time.
    { name: "two slow starters", measure: () => killToAnswer(pair).finally(() => allReady(pair)) },
  ];
  const rows = await interleave(subjects, 2 * rounds + 1, ({ measure }) => measure());
  await Promise.all([single.close(), pair.close()]);
  const [own, one, two] = subjects.map(({ name }) => rows[name].ms);
  yield {
    title: "Recovery: from KILL, or a bare spawn, to the next answer",
    columns: { ms: "ms" },
    rows,
    targets: [atMost("ms over the server's own start", one - own, 25), below("ms with two instances", two, 25)],
    notes: [`stableAfter is ${STABLE_MS} ms. A slow starter takes ${SLOW_START_MS} ms longer.`],
  };
}
