// Preloaded into upkeep's process. Tells the soak what a full collection leaves, which unlike RSS has no slack in it.
import { setImmediate as nextTurn } from "node:timers/promises";

process.on("message", async () => {
  globalThis.gc();
  // Buffers are given back after the collection that finds them dead.
  await nextTurn();
  globalThis.gc();
  process.send(process.memoryUsage());
});
process.channel.unref();
