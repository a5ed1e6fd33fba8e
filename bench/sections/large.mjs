import { atMost } from "../report.mjs";
import { stdioServer } from "../servers.mjs";
import { RELAY, UPKEEP, withLaunched } from "../subjects.mjs";
import { interleave, textOf, timed } from "../support/measure.mjs";

/** From the request to the parsed result, so the server's and the client's work are in it too. */
async function measure(launched, bytes, rounds) {
  const fetchLarge = async ({ name, call }) => {
    if (textOf(await call("large", { bytes })).length < 0.98 * bytes) throw new Error(`${name} cut a result short`);
  };
  for (const subject of launched) await fetchLarge(subject);
  return interleave(launched, rounds, async (subject) => ({ ms: await timed(() => fetchLarge(subject)) }));
}

export async function* large({ subjects, rounds }) {
  const rows = await withLaunched(subjects, stdioServer(), "legacy", async (launched) => {
    const ours = launched.filter(({ name }) => name === UPKEEP.name || name === RELAY.name);
    const small = await measure(launched, 4e6, 3 * rounds);
    const big = await measure(ours, 40e6, rounds);
    return Object.fromEntries(launched.map(({ name }) => [name, { small: small[name].ms, big: big[name]?.ms }]));
  });
  yield {
    title: "Large results: legacy client, stdio server",
    columns: { small: "4 MB, ms", big: "40 MB, ms" },
    rows,
    targets: [
      atMost("4 MB ÷ the relay's", rows.upkeep.small / rows.relay.small, 0.8),
      atMost("40 MB ÷ 4 MB", rows.upkeep.big / rows.upkeep.small, 12),
    ],
    notes: subjects.length > 2 ? ["The peers are not sent 40 MB."] : [],
  };
}
