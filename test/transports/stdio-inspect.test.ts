import { spawn } from "node:child_process";
import { expect, onTestFinished, test } from "vitest";
import { systemClock } from "../../src/base/clock.ts";
import { ProcessInspector } from "../../src/transports/stdio/inspect/inspector.ts";
import { parseStat, readStat } from "../../src/transports/stdio/inspect/linux.ts";
import { parsePs } from "../../src/transports/stdio/inspect/ps.ts";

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
