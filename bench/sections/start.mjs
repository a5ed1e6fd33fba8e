import { setTimeout as delay } from "node:timers/promises";
import { againstBestPeer, below } from "../report.mjs";
import { stdioServer } from "../servers.mjs";
import { withLaunched } from "../subjects.mjs";
import { interleave } from "../support/measure.mjs";
import { residentMb } from "../support/usage.mjs";

export async function* start({ subjects, rounds, windowMs }) {
  const rows = await interleave(subjects, rounds, (subject) =>
    withLaunched([subject], stdioServer(), "legacy", async ([{ startMs, child }]) => {
      await delay(windowMs / 2);
      return { startMs, idleMb: residentMb(child.pid) };
    }),
  );
  yield {
    title: "Start and idle memory: one stdio server",
    columns: { startMs: "spawn to first answer, ms", idleMb: "idle MB" },
    rows,
    targets: [
      ...againstBestPeer(rows, "startMs", (value) => below("start ÷ the best peer's", value, 1)),
      ...againstBestPeer(rows, "idleMb", (value) => below("idle memory ÷ the best peer's", value, 1)),
    ],
  };
}
