import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import { needsPosix } from "../support/posix.ts";
import { scratchFolder } from "../support/scratch.ts";
import { fixture, found, isAlive } from "./stdio-harness.ts";

const PLAIN = "echo $$ >&2; exec sleep 60";
const STUBBORN_WITH_HELPER = "trap '' TERM; sleep 60 & echo $$ $! >&2; exec sleep 60";

/** Runs raw-host.mjs in a group of its own, and waits until each script has named its processes. */
async function startHost(...scripts: string[]) {
  needsPosix("a POSIX shell");
  const host = spawn(process.execPath, [fixture("raw-host.mjs"), ...scripts], { detached: true });
  onTestFinished(() => void host.kill("SIGKILL"));
  const lines: string[] = [];
  createInterface({ input: host.stdout }).on("line", (line) => lines.push(line));
  await expect.poll(() => lines).toHaveLength(scripts.length);
  const guardians = () =>
    spawnSync("ps", ["-A", "-ww", "-o", "pid=,ppid=,args="], { encoding: "utf8" })
      .stdout.split("\n")
      .map((row) => row.trim().split(/\s+/))
      .filter(([, parent, ...args]) => Number(parent) === host.pid && args.includes("upkeep-guardian"))
      .map(([pid]) => Number(pid));
  return { host, lines, guardians, pids: lines.flatMap((line) => line.split(" ").map(Number)) };
}

test.for([
  ["the host", 1],
  ["the host's whole group", -1],
] as const)("when %s is killed, every server ends, and then the guardian", async ([, sign]) => {
  const { host, pids, guardians } = await startHost(PLAIN, STUBBORN_WITH_HELPER);
  const all = [...pids, ...guardians()];
  expect(all.filter(isAlive)).toHaveLength(4);
  process.kill(sign * Number(host.pid), "SIGKILL");
  await expect.poll(() => all.filter(isAlive)).toEqual([]);
});

test("TERM comes before KILL, so that a server can clean up", async () => {
  const mark = join(scratchFolder(), "cleaned");
  const { host } = await startHost(`trap ': > "${mark}"' TERM; sh -c '${PLAIN}' & wait`);
  host.kill("SIGKILL");
  await expect.poll(() => existsSync(mark)).toBe(true);
});

test("a guardian that keeps being killed is replaced by one that knows every group", async () => {
  const { host, pids, guardians } = await startHost(PLAIN, PLAIN);
  for (let kills = 0; kills < 2; kills++) {
    const old = await found(() => guardians()[0]);
    process.kill(old, "SIGKILL");
    await found(() => guardians().find((pid) => pid !== old));
  }
  // The host answers only between turns, so by then it has written the list.
  host.stdin.write("mark\n");
  await once(host.stdout, "data");
  host.kill("SIGKILL");
  await expect.poll(() => pids.filter(isAlive)).toEqual([]);
});

test("the guardian exits with the last group, and nothing keeps the host alive", async () => {
  const { host, lines, guardians } = await startHost(PLAIN, STUBBORN_WITH_HELPER);
  host.stdin.write("close 0\n");
  await expect.poll(() => lines.at(-1)).toBe("close 0");
  expect(guardians()).toHaveLength(1);
  host.stdin.write("close 1\n");
  await expect.poll(guardians).toEqual([]);
  host.stdin.end();
  expect(await once(host, "close")).toEqual([0, null]);
});
