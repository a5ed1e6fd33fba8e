import { setTimeout as delay } from "node:timers/promises";
import { oneLine } from "../../base/text.ts";
import { CommandError, EXIT } from "../exit.ts";
import { IDLE_TIMEOUT_MS } from "./client.ts";
import { type RunningServer, serversOf } from "./find.ts";

const POLL_MS = 250;

/** Waits until the other replicas have had their turns at a restart. Throws if the server is not back on one of them. */
export async function awaitOtherReplicas({ upkeep, status: { name }, replication }: RunningServer): Promise<void> {
  if (!replication) return;
  const deadline = AbortSignal.timeout(IDLE_TIMEOUT_MS.start);
  while (!deadline.aborted) {
    const [first] = await serversOf(upkeep);
    // Without Redis the reports are old, and nobody takes turns.
    if (first?.replication?.store.state !== "connected") return;
    const unfinished = first.replication.replicas.flatMap(({ id, host, state, servers }) => {
      const turn = servers.find((server) => server.name === name)?.turn;
      return turn && state === "serving" ? { id, host, turn } : [];
    });
    if (unfinished.length === 0) return;
    const failed = unfinished.find(({ turn }) => turn === "failed");
    if (failed) {
      const message = oneLine(`"${name}" has not come back on replica ${failed.id} on ${failed.host}`);
      throw new CommandError(EXIT.failed, message, "`upkeep why` has the cause. Any other replicas wait for it.");
    }
    await delay(POLL_MS);
  }
  throw new CommandError(EXIT.failed, "The restart has not reached every replica", "`upkeep status` shows who waits.");
}
