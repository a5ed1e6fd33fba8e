// Preloaded into upkeep's process. Reports the memory in use after a full collection, which is steadier than RSS.
import { setImmediate as nextTurn } from "node:timers/promises";

process.on("message", async () => {
  globalThis.gc();
  // Buffers are given back after the collection that finds them dead.
  await nextTurn();
  globalThis.gc();
  process.send(process.memoryUsage());
});
process.channel.unref();
