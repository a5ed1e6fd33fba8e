import { mkdirSync, readFileSync, renameSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { describe, expect, onTestFinished, test } from "vitest";
import { systemClock } from "../../src/base/clock.ts";
import { readEntry } from "../../src/config/entry.ts";
import { afterChange, type FileRecord, isOwnOutput } from "../../src/lifecycle/watch.ts";
import { watchFiles } from "../../src/supervisor/pool/file-watcher.ts";
import { parsePsMemory } from "../../src/transports/stdio/inspect/memory.ts";
import { needsPosix } from "../support/posix.ts";
import { scratchFolder } from "../support/scratch.ts";
import { STDIO_SERVER, scriptedStdio } from "../support/scripted.ts";
import { eventually, isAlive, readyStdio, SECOND, supervise } from "./harness.ts";

const BROKEN = { command: process.execPath, args: ["-e", "process.exit(3)"] };
const reload = (server, entry) => server.update(readEntry("one", entry, { env: {}, folder: "." }));
const pidsOf = (server) => server.status.instances.map(({ pid }) => pid);

/** Lets virtual time pass in small steps, with turns for I/O between them. */
const passing = (clock, read) => eventually(() => clock.advance(50).then(read));

describe("overlap", () => {
  test("the old process serves until a new one works, under its own filter and pins", async () => {
    const settings = { overlap: true, pin: true, tools: { exclude: ["write"] } };
    const { server, peer, reaches, call } = await readyStdio({}, settings);
    const { pid } = server.status;
    const { catalog } = server.defaultPool;
    for (const entry of [BROKEN, { ...peer.entry, callTimeout: "soon" }]) {
      reload(server, { ...entry, overlap: true });
      await reaches({ state: "ready", pid, restartFailed: true, stale: true, cause: { epoch: expect.any(Number) } });
      expect(await call("read")).toHaveProperty("text");
      expect([catalog.allowsTool("write"), Boolean(catalog.pins)]).toEqual([false, true]);
    }
    reload(server, { ...peer.entry, overlap: true, env: { VERSION: "2" } });
    await eventually(() => isAlive(pid)).toBe(false);
    expect(server.status).toMatchObject({ state: "ready", pid: peer.pids()[1] });
    expect([server.status.restartFailed, server.status.stale]).toEqual([undefined, undefined]);
    expect([catalog.allowsTool("write"), Boolean(catalog.pins)]).toEqual([true, false]);
  });

  test("without it, an edit still stops at the first instance that fails", async () => {
    const { server, reaches, call } = await readyStdio({}, { instances: 2 });
    await reaches({ instances: [{ state: "ready" }, { state: "ready" }] });
    const [, second] = pidsOf(server);
    reload(server, { ...BROKEN, instances: 2 });
    await reaches({ cause: { exitCode: 3 }, instances: [{}, { state: "ready", pid: second, stale: true }] });
    expect(await call("read")).toHaveProperty("text");
  });
});

describe.skipIf(process.platform !== "linux")("memory", () => {
  test("it counts descendants, and a server that is over the limit from its start backs off", async () => {
    needsPosix("a POSIX shell");
    const { entry } = scriptedStdio();
    const args = ["-c", '"$@"; true', "sh", entry.command, ...entry.args];
    const { server, clock, reaches } = await supervise({ entry: { command: "sh", args } }, { maxMemory: "4MB" });
    await reaches("ready");
    await server.measure();
    expect(server.status.memoryBytes).toBeGreaterThan(4 * 2 ** 20);
    await clock.advance(SECOND);
    await reaches({ state: "ready", epoch: 2, cause: { kind: "memory", maxMemory: 4 * 2 ** 20 } });
    await clock.advance(SECOND);
    await reaches({ state: "backoff", failures: 2 });
  });
});

test("ps is summed over a tree", () => {
  expect(parsePsMemory("  1 0 5\n 10 1 100\n 11 10 20\n 12 11 3\n 13 1 7\n")(10)).toBe(123 * 1_024);
});

describe("watch", () => {
  function script() {
    const folder = scratchFolder();
    const file = join(folder, "main.mjs");
    const good = `import ${JSON.stringify(pathToFileURL(STDIO_SERVER).href)};`;
    writeFileSync(file, good);
    const peer = scriptedStdio();
    return { file, good, entry: { ...peer.entry, args: [file, peer.entry.args[1]], cwd: folder } };
  }

  test("a save restarts a server, brings back a parked one, and leaves a stopped one", async () => {
    const { file, good, entry } = script();
    const { server, clock, reaches } = await supervise({ entry }, { watch: "*.mjs", maxFailures: 1 });
    await reaches("ready");
    writeFileSync(file, "process.exit(3)");
    await passing(clock, () => server.status.state).toBe("parked");
    writeFileSync(file, good);
    await eventually(() =>
      clock.advance(server.status.state === "parked" ? 20 : 0).then(() => server.status),
    ).toMatchObject({ state: "ready", epoch: 3 });
    writeFileSync(file, `${good}\n`);
    await server.stop();
    await clock.advance(10 * SECOND);
    expect(server.status).toMatchObject({ state: "stopped", epoch: 3 });
  });

  test.for([{}, { watch: "*.json" }])("a newer script that restarts nothing is stale: %j", async (settings) => {
    const { file, entry } = script();
    const { server, clock, reaches } = await supervise({ entry }, settings);
    await reaches("ready");
    await server.measure();
    expect(server.status.stale).toBeUndefined();
    utimesSync(file, new Date(), new Date());
    await passing(clock, () => server.measure().then(() => server.status.stale)).toBe(true);
  });

  test("it sees new files and atomic saves, but no dependency, log or excluded file", async () => {
    const folder = join(scratchFolder(), "a [b]");
    const write = (path, text = "") => {
      mkdirSync(join(folder, path, ".."), { recursive: true });
      writeFileSync(join(folder, path), text);
    };
    write("src/old.js");
    write("one.json");
    for (const path of ["src/old.js", "one.json"]) utimesSync(join(folder, path), 1, 1);
    const seen = new Set();
    const stop = new AbortController();
    onTestFinished(() => stop.abort());
    const changed = ({ name }) => seen.add(name.slice(folder.length + 1).replaceAll("\\", "/"));
    const patterns = ["src", "lib/**/*.py", "one.json", "!src/out"];
    watchFiles({ patterns, folder }, { since: 2_000, clock: systemClock, signal: stop.signal, changed, warn() {} });
    const skipped = ["src/node_modules/a/x.js", "src/a.log", "src/.a.js.swp", "src/out/x.js", "lib/a.txt", "two.json"];
    for (const path of [...skipped, "lib/deep/new.py"]) write(path);
    await eventually(() => [...seen]).toEqual(["lib/deep/new.py"]);
    for (const text of ["1", "22"]) {
      seen.clear();
      await eventually(() => {
        write("next.tmp", text + readFileSync(join(folder, "one.json"), "utf8"));
        if (seen.size === 0) renameSync(join(folder, "next.tmp"), join(folder, "one.json"));
        return [...seen];
      }).toEqual(["one.json"]);
    }
  });

  test.each([
    ["data written at each start", { duringStart: true }, 2],
    ["data written in each call", { duringCall: true }, 5],
    ["data written on a timer", { uptimeMs: 30_000 }, 6],
    ["code generated at each start", { duringStart: true, isSource: true }, 10],
    ["a person's edits", {}, undefined],
  ])("%s are taken for the server's own after this many changes", (_, facts, expected) => {
    let record: FileRecord | undefined;
    const counts = Array.from({ length: 30 }, (_, index) => index + 1);
    const ignoredAt = counts.find((count) => {
      const usual = { isSource: false, duringStart: false, duringCall: false, uptimeMs: 3_000 * count, now: count };
      record = afterChange(record, { ...usual, ...facts });
      return isOwnOutput(record);
    });
    expect(ignoredAt).toBe(expected);
  });
});
