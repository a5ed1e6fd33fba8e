// Which processes are a server's own on Windows, decided over a made-up process table. test/windows has real ones.
import { expect, test } from "vitest";
import { Family } from "../../src/transports/stdio/terminate/windows/family.ts";

/** A server behind `npx.cmd`, which has answered. Handles are pids, and each event takes 10 ms. */
function world({ keepDetached = false, beforeAnswer = (_start) => {} } = {}) {
  const processes = [];
  const held = new Set([1]);
  let now = 0;
  const find = (pid) => processes.findLast((each) => each.pid === pid);
  const named = (label) => processes.find((each) => each.label === label);
  const living = () => processes.filter((each) => !each.exit);
  function start(label, parent, commandLine = "node.exe") {
    now += 10;
    const [pid, name] = [processes.length + 1, commandLine.split(" ")[0]];
    processes.push({ label, pid, parent: named(parent)?.pid ?? parent, name, commandLine, startedAt: now });
  }
  function exit(code, ...labels) {
    for (const label of labels) {
      now += 10;
      named(label).exit ??= { at: now, code };
    }
  }
  const kernel = {
    now: () => now,
    list: living,
    open: (pid) => held.add(pid) && pid,
    close: (pid) => held.delete(pid),
    startOf: (pid) => find(pid).startedAt,
    exitOf: (pid) => find(pid).exit,
    terminate: (pid) => exit(1, find(pid).label),
    commandLineOf: (pid) => find(pid).commandLine,
  };
  start("shim", 0, "cmd.exe");
  const root = { pid: 1, handle: 1, name: "cmd.exe", startedAt: now, isEarly: true };
  const family = new Family(kernel, { members: [root], keepDetached });
  start("npx", "shim");
  start("shell", "npx", "cmd.exe");
  start("server", "shell");
  beforeAnswer(start);
  family.spoke();
  return {
    family,
    start,
    exit,
    crash: (code) => exit(code, "server", "shell", "npx", "shim"),
    wait(ms) {
      now += ms;
    },
    survivors() {
      now += 10;
      family.kill();
      family.release();
      expect([...held]).toEqual([]);
      return living().map(({ label }) => label);
    },
  };
}

const ENDINGS = {
  "a crash": (w) => w.crash(3),
  "an exit with 0": (w) => w.crash(0),
  "a crash that the launchers have not followed yet": (w) => w.exit(3, "server"),
  "a forced stop": () => {},
  "a graceful stop": (w) => {
    w.wait(10);
    w.family.stop();
    w.crash(0);
  },
};

test.for(Object.entries(ENDINGS))("after %s, only what the server let go of is left", ([, end]) => {
  const w = world();
  w.start("unseen start", "server", "cmd.exe");
  w.start("editor", "unseen start");
  w.exit(0, "unseen start");
  w.start("seen start", "server", "cmd.exe");
  w.start("agent", "seen start");
  w.start("agent's child", "agent");
  w.family.update();
  w.exit(0, "seen start");
  w.start("helper", "server");
  w.start("helper's child", "helper");
  end(w);
  expect(w.survivors()).toEqual(["editor", "agent", "agent's child"]);
});

test("a helper that dies with its server has let go of nothing", () => {
  const w = world();
  w.start("helper", "server");
  w.family.update();
  w.start("worker", "helper");
  w.exit(3, "server", "helper");
  w.wait(2_000);
  w.family.update();
  w.crash(3);
  expect(w.survivors()).toEqual([]);
});

test.for([
  { code: 0, waitMs: 0 },
  { code: 1, waitMs: 6_000 },
])("an opener from the start that exits with $code is not taken for the server", ({ code, waitMs }) => {
  const w = world({ beforeAnswer: (start) => start("opener", "server", "powershell.exe") });
  w.start("login page", "opener");
  w.exit(code, "opener");
  w.wait(waitMs);
  w.crash(3);
  expect(w.survivors()).toEqual(["login page"]);
});

test("a browser is the user's unless its flags show that the server controls it", () => {
  const w = world();
  w.start("user's", "server", "chrome.exe --single-argument https://localhost/--headless");
  w.start("user's profile", "server", "msedge.exe --profile-directory=Default https://localhost/");
  w.start("user's tab", "user's", "chrome.exe --type=renderer --user-data-dir=C:\\x");
  w.start("controlled", "server", "chrome.exe --remote-debugging-pipe");
  w.start("controlled tab", "controlled", "chrome.exe --type=renderer");
  w.start("headless", "server", "firefox.exe -headless");
  expect(w.survivors()).toEqual(["user's", "user's profile", "user's tab"]);
});

test("the child of an earlier owner of the server's pid is a stranger", () => {
  const w = world({ beforeAnswer: (start) => start("stranger", 6) });
  w.start("helper", "server");
  expect(w.survivors()).toEqual(["stranger"]);
});

test("keepDetached ends only the shims and what they run", () => {
  const w = world({ keepDetached: true, beforeAnswer: (start) => start("early helper", "server") });
  w.start("late shell", "server", "cmd.exe");
  expect(w.survivors()).toEqual(["early helper", "late shell"]);
});
