import { readdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { type Clock, systemClock } from "../../src/base/clock.ts";
import { Listeners } from "../../src/base/listeners.ts";
import { LogReader } from "../../src/cli/local/log-reader.ts";
import { FILES_KEPT, keepLogs, logFolder } from "../../src/host/logs/files.ts";
import type { LogLine } from "../../src/supervisor/server/log.ts";
import { needsPosix } from "../support/posix.ts";
import { scratchFolder } from "../support/scratch.ts";
import { scriptedStdio } from "../support/scripted.ts";
import { spawnUpkeep, startUpkeep } from "../support/upkeep.ts";

const hasty: Clock = { ...systemClock, after: (_, action) => systemClock.after(0, action) };

function writer(home: string) {
  const output = new Listeners<[LogLine["source"], string]>();
  keepLogs({ name: "s", logs: () => [], onOutput: (listener) => output.add(listener) }, home, hasty);
  return (text: string) => output.emit("stderr", text);
}

function follower(home: string) {
  const reader = new LogReader(home, "s");
  const seen: string[] = [];
  return async () => {
    for (const { text } of await reader.read()) seen.push(text.trimEnd());
    return seen;
  };
}

test("two writers rotate under the cap, and a follower misses nothing", async () => {
  const home = scratchFolder();
  const [writers, follow] = [[writer(home), writer(home)], follower(home)];
  const written: string[] = [];
  for (let round = 0; round < 16; round++) {
    for (const write of writers) {
      write(String(written.length).padEnd(200_000));
      written.push(String(written.length));
    }
    await expect.poll(follow, { interval: 1 }).toHaveLength(written.length);
  }
  expect((await follow()).sort()).toEqual(written.sort());
  const files = readdirSync(logFolder(home, "s"));
  expect(files).toHaveLength(FILES_KEPT);
  expect(files).not.toContain("1.log");
});

test("a flood keeps its last lines, and says how much is left out", async () => {
  const home = scratchFolder();
  const [write, follow] = [writer(home), follower(home)];
  for (let line = 1; line <= 200_000; line++) write(`line ${line}`);
  await expect.poll(async () => (await follow()).at(-1)).toBe("line 200000");
  const [gap, ...kept] = await follow();
  expect(gap).toContain(`Left out ${200_000 - kept.length} lines`);
  expect(statSync(join(logFolder(home, "s"), "1.log")).size).toBeLessThan(300_000);
});

test("odd names get distinct, harmless folders", () => {
  const folders = ["../x", ".._x", "a/b", "A/b", "..", "", "con", "長".repeat(300)].map((name) =>
    logFolder("home", name),
  );
  expect(new Set(folders.map((folder) => folder.toLowerCase())).size).toBe(folders.length);
  for (const folder of folders) expect(dirname(folder)).toBe(join("home", "logs"));
});

test("logs -f and status --watch show changes, and end quietly once their reader has left", async () => {
  needsPosix("signals");
  const upkeep = await startUpkeep({ mcpServers: { s: scriptedStdio().entry } });
  await upkeep.reaches("s", "ready");
  const commands = [
    ["logs", "s", "-f"],
    ["logs", "s", "-f", "--url", upkeep.url],
    ["status", "--watch"],
  ];
  const followers = commands.map((args) => spawnUpkeep(args, { home: upkeep.home }));
  for (const { output } of followers) await expect.poll(() => output.stdout).toContain("ready");
  await upkeep.api("/servers/s/stop", { method: "POST" });
  for (const { output, child } of followers) {
    await expect.poll(() => output.stdout).toContain("stopped");
    expect(output.stdout.match(/ready/g)).toHaveLength(1);
    child.stdout.destroy();
  }
  await upkeep.api("/servers/s/start", { method: "POST" });
  for (const { exited } of followers) expect(await exited).toMatchObject({ code: 0, stderr: "" });

  upkeep.child.kill("SIGTERM");
  await upkeep.exited;
  expect((await upkeep.cli("logs", "s", "-n", "1")).stdout).toMatch(/^\S+ upkeep Now stopped\n$/);
});
