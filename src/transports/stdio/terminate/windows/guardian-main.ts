// The guardian's own process. Its input ends when upkeep does, however that happens. Then it ends what is left.
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Family, type FamilyState } from "./family.ts";
import { type Kernel, windowsKernel } from "./kernel.ts";

/** A server behind a shim has just seen the end of its stdin, and gets this long to exit by itself. */
const GRACE_MS = 1_000;
const POLL_MS = 50;

const handlesOf = (states: readonly FamilyState[]) => states.flatMap(({ members }) => members.map((m) => m.handle));

async function lastReport(kernel: Kernel): Promise<FamilyState[]> {
  let states: FamilyState[] = [];
  try {
    for await (const line of createInterface({ input: process.stdin })) {
      const before = handlesOf(states);
      states = JSON.parse(line);
      const kept = new Set(handlesOf(states));
      for (const handle of before) if (!kept.has(handle)) kernel.close(handle);
    }
  } catch {
    // upkeep died in the middle of a line, so the one before it holds.
  }
  return states;
}

async function end(kernel: Kernel, state: FamilyState): Promise<void> {
  const family = new Family(kernel, state);
  // Windows ends Node's direct children with it, so the root's exit tells when upkeep died.
  const [root] = state.members;
  family.stop(root && kernel.exitOf(root.handle)?.at);
  family.update();
  const isExiting = () => family.running().some(({ isEarly }) => isEarly);
  for (let waited = 0; waited < GRACE_MS && isExiting(); waited += POLL_MS) await sleep(POLL_MS);
  family.kill();
}

const kernel = windowsKernel();
if (kernel) await Promise.all((await lastReport(kernel)).map((state) => end(kernel, state)));
