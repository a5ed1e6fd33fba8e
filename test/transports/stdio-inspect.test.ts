import { spawn } from "node:child_process";
import { expect, onTestFinished, test } from "vitest";
import { systemClock } from "../../src/base/clock.ts";
import { ProcessInspector } from "../../src/transports/stdio/inspect/inspector.ts";
import { parseStat, readStat } from "../../src/transports/stdio/inspect/linux.ts";
import { parsePsMemory } from "../../src/transports/stdio/inspect/memory.ts";
import { parsePs } from "../../src/transports/stdio/inspect/ps.ts";
import { parseSighting } from "../../src/transports/stdio/terminate/descendants/proc-reader.ts";
import { parseListing } from "../../src/transports/stdio/terminate/descendants/ps-listing.ts";

test.each([
  ["node", "S", "sleeping"],
  ["a) T (b", "R", "runnable"],
  ["npm exec x", "T", "stopped"],
  ["python3", "t", "debugged"],
])("a process named %s in Linux's state %s is %s", (name, letter, state) => {
  const stat = `41 (${name}) ${letter} 7 40 40 0 -1 4194304 2953 0 0 0 12 3 100 5 20 0 7 0 1338 1021 9840\n`;
  expect(parseStat(stat)).toEqual({ pid: 41, parent: 7, group: 40, state, cpuMs: 1_200 });
});

test("the states and times of macOS's ps are read", () => {
  const output = [
    "    1     0 Ss    112:03.45",
    "  812     1 R+      0:00.02",
    "  813   812 T       0:01.00",
    "  814   812 TX      0:00.00",
    "  815   812 Z       0:00.00",
    "",
  ];
  expect(parsePs(output.join("\n"))).toEqual([
    { pid: 1, parent: 0, state: "sleeping", cpuMs: 6_723_450 },
    { pid: 812, parent: 1, state: "runnable", cpuMs: 20 },
    { pid: 813, parent: 812, state: "stopped", cpuMs: 1_000 },
    { pid: 814, parent: 812, state: "debugged", cpuMs: 0 },
    { pid: 815, parent: 812, state: "zombie", cpuMs: 0 },
  ]);
});

// The values are from `ps axu` and `ps -ef` on macOS 10.14.6, as captured for the jc project's tests
// (tests/fixtures/osx-10.14.6). The columns are put in the order that upkeep asks for.
test("a real Mac's processes are read", () => {
  const states = `    1     0 Ss     1:08.19
  192     1 Ss    10:51.11
  452     1 SNs    0:00.19
 1043  1040 Z      0:00.00
 1046  1041 S      7:53.61
`;
  expect(parsePs(states)).toEqual([
    { pid: 1, parent: 0, state: "sleeping", cpuMs: 68_190 },
    { pid: 192, parent: 1, state: "sleeping", cpuMs: 651_110 },
    { pid: 452, parent: 1, state: "sleeping", cpuMs: 190 },
    { pid: 1043, parent: 1040, state: "zombie", cpuMs: 0 },
    { pid: 1046, parent: 1041, state: "sleeping", cpuMs: 473_610 },
  ]);
  const sizes = "    1     0  21308\n  192     1 101144\n 1043  1040      0\n 1046  1041 498788\n";
  expect(parsePsMemory(sizes)(1)).toBe((21_308 + 101_144) * 1_024);
});

// These lines are made up. In Apple's source (adv_cmds, ps/print.c), a start is strftime's %c padded to 28 columns,
// and a state begins with one of "RUSITHZ?".
test("the start times of macOS's ps are read", () => {
  const output = [
    "  812     1   812 S<s  Sun May  3 15:38:46 2026    ",
    "99998   812   812 ?E   Tue Oct 13 08:04:11 2026    ",
    "  815   812   815 Z    Tue Oct 13 08:04:12 2026    ",
  ];
  expect(parseListing(output.join("\n"))).toEqual([
    { pid: 812, parent: 1, group: 812, isZombie: false, start: "Sun_May_3_15:38:46_2026" },
    { pid: 99_998, parent: 812, group: 812, isZombie: false, start: "Tue_Oct_13_08:04:11_2026" },
    { pid: 815, parent: 812, group: 815, isZombie: true, start: "Tue_Oct_13_08:04:12_2026" },
  ]);
});

test.each([
  [17, false],
  [-1, true],
])("on Linux, the start time and name are read, and exit signal %i tells a thread", (exitSignal, isThread) => {
  const stat = `41 (a) Z (b) S 7 40 40 ${"0 ".repeat(15)}1338 ${"0 ".repeat(15)}${exitSignal} 1 0\n`;
  const sighting = { pid: 41, parent: 7, group: 40, start: "1338", name: "a) Z (b", isZombie: false, isThread };
  expect(parseSighting(stat)).toEqual(sighting);
});

test.skipIf(process.platform === "win32")("the work of a child counts as its server's", async () => {
  const child = spawn("sh", ["-c", "(while :; do :; done); exit"], { detached: true, stdio: "ignore" });
  const inspector = new ProcessInspector(child.pid, systemClock);
  onTestFinished(() => {
    inspector.close();
    process.kill(-child.pid, "SIGKILL");
  });
  await expect.poll(() => inspector.cpuMs() ?? 0).toBeGreaterThanOrEqual(50);
  process.kill(-child.pid, "SIGSTOP");
  await expect.poll(() => inspector.state()).toBe("stopped");
});

test.runIf(process.platform === "linux")("a process that has run between two stops is not stopped", async () => {
  const child = spawn("sh", ["-c", "while :; do :; done"], { stdio: "ignore" });
  const inspector = new ProcessInspector(child.pid, systemClock);
  onTestFinished(() => void child.kill("SIGKILL"));
  const stop = async () => {
    child.kill("SIGSTOP");
    await expect.poll(() => readStat(child.pid).state).toBe("stopped");
  };
  await stop();
  expect(inspector.state()).toBe("stopped");
  const before = inspector.cpuMs();
  child.kill("SIGCONT");
  await expect.poll(() => inspector.cpuMs()).toBeGreaterThan(before);
  await stop();
  expect([inspector.state(), inspector.state()]).toEqual(["runnable", "stopped"]);
});
