import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { systemClock } from "../../src/base/clock.ts";
import { VERSION } from "../../src/base/version.ts";
import { isBusy } from "../../src/daemon/busy.ts";
import { openDaemon } from "../../src/daemon/client/transport.ts";
import { connectToDaemon } from "../../src/daemon/connect.ts";
import { liveClaim } from "../../src/daemon/election/claims.ts";
import { DaemonLock } from "../../src/daemon/election/lock.ts";
import { isNewer } from "../../src/daemon/election/versions.ts";
import { daemonLogStream } from "../../src/daemon/log.ts";
import { policyFor } from "../../src/daemon/replay-rules.ts";
import { stopDaemon } from "../../src/daemon/stop.ts";
import { HEARTBEAT_MS } from "../../src/daemon/wire.ts";
import { needsPosix } from "../support/posix.ts";
import { scratchFolder } from "../support/scratch.ts";
import { scriptedStdio } from "../support/scripted.ts";
import { spawnUpkeep, UPKEEP_BIN } from "../support/upkeep.ts";
import { VirtualClock } from "../support/virtual-clock.ts";
import { call, isAlive, scratchUser } from "./support.ts";

const onWindows = process.platform === "win32";

/** It runs at its usual speed until `speed` is raised. */
function fastClock(speed = 1) {
  let skipped = 0;
  const clock = {
    ...systemClock,
    speed,
    now: () => systemClock.now() + skipped,
    after(ms, action) {
      const real = ms / clock.speed;
      return systemClock.after(real, () => {
        skipped += ms - real;
        action();
      });
    },
  };
  return clock;
}

test("of many candidates over a dead daemon's leftovers, exactly one wins", async () => {
  needsPosix("a socket that goes with its listener, while connections are open");
  const home = scratchFolder();
  mkdirSync(join(home, "run/daemon"), { recursive: true });
  writeFileSync(join(home, "run/daemon/7.json"), "{ half writ");
  for (let round = 0; round < 5; round++) {
    const locks = Array.from({ length: 20 }, () => new DaemonLock(home, systemClock));
    const claims = await Promise.all(locks.map((lock, index) => lock.runForElection(`${round}-${index}`)));
    expect(claims.filter(Boolean)).toEqual([await liveClaim(home)]);
    await Promise.all(locks.map((lock) => lock.close()));
    expect(await liveClaim(home)).toBeUndefined();
  }
});

test.skipIf(onWindows)("a recorded pid that is now another program's is never signalled", async () => {
  const otherProcess = spawn(process.execPath, ["-e", "process.stdin.resume()"]);
  const socket = join(scratchFolder(), "mute.sock");
  const mute = createServer().listen(socket);
  onTestFinished(() => void [otherProcess.kill(), mute.close()]);
  await once(mute, "listening");
  const claim = { id: "gone", pid: otherProcess.pid, version: VERSION, socket, number: 1 };
  await expect(stopDaemon(claim, fastClock(100))).rejects.toMatchObject({ fault: { kind: "unresponsive" } });
  expect(isAlive(otherProcess.pid)).toBe(true);
});

test.skipIf(onWindows)("a frozen daemon is ended, with its servers, and another takes its place", async () => {
  const server = scriptedStdio();
  const user = scratchUser({ it: server.entry });
  const client = await user.attach("it");
  await call(client, "pid");
  const { pid } = await user.daemon();

  const clock = fastClock();
  const target = { server: "it", folder: user.HOME, home: user.home, script: UPKEEP_BIN, env: user.env, clock };
  const fault = await new Promise((ended) => {
    const onNotification = () => {
      process.kill(pid, "SIGSTOP");
      clock.speed = 10;
    };
    openDaemon(target, { clock, redact: String, maxMessageSize: 1_000, closeTimeout: 0 }, { onNotification, ended });
  });
  expect(fault).toMatchObject({ kind: "unresponsive" });
  expect(await call(client, "echo", { text: "thawed" })).toBe("thawed");
  await expect.poll(() => [pid, server.pids()[0]].filter(isAlive)).toEqual([]);
});

test.skipIf(process.platform !== "linux")("a silent daemon that is at work gets longer, but not for ever", async () => {
  const socket = join(scratchFolder(), "socket");
  const script = `net.createServer().listen(process.argv[1], () => { fs.writeSync(1, "up"); for (;;); })`;
  const busy = spawn(process.execPath, ["-e", script, socket]);
  onTestFinished(() => void busy.kill("SIGKILL"));
  await once(busy.stdout, "data");
  const clock = new VirtualClock();
  const daemon = connectToDaemon(
    { id: "x", pid: busy.pid, version: VERSION, socket, number: 1 },
    { ask: "status" },
    clock,
  );
  let beats = 0;
  for (; !daemon.socket.destroyed; beats++) {
    await clock.advance(HEARTBEAT_MS);
    // These follow the client's own look at the process through the thread pool.
    for (let look = 0; look < 3; look++) await isBusy(busy.pid);
  }
  expect([beats, await daemon.closed]).toEqual([40, "frozen"]);
});

test("attach exits with its client; the daemon stays, and answers status, logs and restart", async () => {
  const server = scriptedStdio({ stderr: "a word from the server" });
  const user = scratchUser({ it: server.entry });
  const attach = spawnUpkeep(["attach", "it"], user);
  attach.child.stdin.end(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" })}\n`);
  const { code, stdout } = await attach.exited;
  expect({ code, answer: JSON.parse(stdout) }).toMatchObject({ code: 0, answer: { id: 1, result: {} } });

  expect(await user.servers()).toMatchObject([{ name: "it", state: "ready", upkeep: { command: "daemon" } }]);
  expect((await user.cli("logs", "it")).stdout).toContain("a word from the server");
  expect(await user.cli("restart", "it")).toMatchObject({ code: 0 });
  expect(server.pids()).toHaveLength(2);
});

test("the daemon exits when it is unused, and when its home is deleted", async () => {
  const server = scriptedStdio();
  const [unused, deleted] = [scratchUser({ it: server.entry }), scratchUser({})];
  const first = spawnUpkeep(["daemon", "run", "--idle-timeout", "1s"], unused);
  const second = spawnUpkeep(["daemon", "run"], deleted);
  await expect.poll(() => deleted.daemon()).toMatchObject({ state: "running" });
  rmSync(deleted.home, { recursive: true });
  expect(await Promise.all([first.exited, second.exited])).toMatchObject([{ code: 0 }, { code: 0 }]);
  expect(unused.log()).toContain("no client has been attached for 1s");
  expect(server.pids().filter(isAlive)).toEqual([]);
  expect(unused.sockets()).toEqual([]);
  expect(existsSync(deleted.home)).toBe(false);
});

test("the daemon's log is capped", () => {
  const home = scratchFolder();
  const log = daemonLogStream(home);
  for (let count = 0; count < 70; count++) log.write(`${"a".repeat(100_000)}\n`);
  const full = readdirSync(join(home, "logs/daemon"));
  expect(full).toEqual(["3.log", "4.log", "5.log", "6.log"]);
  const files = ["daemon.log", ...full.map((name) => `logs/daemon/${name}`)];
  for (const name of files) expect(statSync(join(home, name)).size).toBeLessThan(1_200_000);
});

test("versions are ordered by number, with a pre-release before its release", () => {
  const ordered = ["junk", "0.9.0", "0.10.0-rc.2", "0.10.0-rc.10", "0.10.0", "0.10.1", "1.0.0"];
  for (const [i, a] of ordered.entries()) for (const [j, b] of ordered.entries()) expect(isNewer(a, b)).toBe(i > j);
});

test("a tool name that could be several servers' gets the strictest replay policy", () => {
  const server = (prefix, policy) => ({ prefix, policy, tools: [] });
  const rules = [server("a__", "always"), server("a__b__", "safe"), server("c__", "never")];
  const policies = ["a__x", "a__b__x", "alias_0f3c"].map((tool) => policyFor(rules, tool));
  expect(policies).toEqual(["always", "safe", "never"]);
  expect(policyFor([], "a__x")).toBe("never");
});
