import { mkdirSync, renameSync, rmSync, statSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { watchFiles } from "../../src/supervisor/pool/file-watcher.ts";
import { needsPosix } from "../support/posix.ts";
import { scratchFolder } from "../support/scratch.ts";
import { VirtualClock } from "../support/virtual-clock.ts";
import { eventually, SECOND } from "./harness.ts";

const sizeOf = (file: string) => statSync(file, { throwIfNoEntry: false })?.size ?? "gone";

function project() {
  const folder = join(scratchFolder(), "project");
  const at = (path: string) => join(folder, path);
  let writes = 0;
  /** Each write is larger than the last, since two may share a time. */
  const write = (path: string) => {
    mkdirSync(dirname(at(path)), { recursive: true });
    writeFileSync(at(path), "x".repeat(++writes));
  };
  const watch = (...patterns: string[]) => {
    const clock = new VirtualClock();
    const stop = new AbortController();
    /** The size of each file when it was last reported. */
    const reported = new Map();
    const changed = ({ name }) => reported.set(relative(folder, name).replaceAll("\\", "/"), sizeOf(name));
    watchFiles({ patterns, folder }, { since: 2_000, clock, signal: stop.signal, changed, warn() {} });
    onTestFinished(() => {
      stop.abort();
      expect(clock.pendingTimers).toBe(0);
    });
    const passing = (read) => eventually(() => clock.advance(SECOND).then(read));
    const sees = (path: string) => passing(() => reported.get(path)).toBe(sizeOf(at(path)));
    /** A save within moments of a report is not reported, since the restart will load it. So this saves until one is. */
    const seesSave = (path: string, written = path) => {
      const before = writes;
      const isSeen = () => reported.get(path) > before;
      return passing(() => isSeen() || write(written)).toBe(true);
    };
    return { reported, sees, seesSave };
  };
  return { at, write, watch, remove: (path: string) => rmSync(at(path), { recursive: true }) };
}

const FILE = "dist/lib/main.js";

describe.each([".", "dist", FILE, "dist/lib/*.js", "**/*.js"])("a watch of %s", (pattern) => {
  describe.each([".", "dist", "dist/lib"])("goes on after the folder %s", (folder) => {
    test.for(["is made anew at once", "is made anew later", "is swapped for another"])("%s", async (how) => {
      // Windows refuses to rename a folder while one inside it is watched.
      if (how === "is swapped for another") needsPosix("renaming a folder that is in use");
      const { at, write, watch, remove } = project();
      write(FILE);
      // Two servers may watch the same files.
      const watches = [watch(pattern), watch(pattern)];
      const seen = () => Promise.all(watches.map(({ sees }) => sees(FILE)));
      const saved = () => Promise.all(watches.map(({ seesSave }) => seesSave(FILE)));
      await seen();
      await saved();
      for (const round of [1, 2]) {
        if (how === "is swapped for another") {
          write(join("../next", relative(folder, FILE)));
          renameSync(at(folder), at(`../old-${round}`));
          renameSync(at("../next"), at(folder));
        } else {
          remove(folder);
          if (how === "is made anew later") await seen();
          write(FILE);
        }
        await seen();
        await saved();
      }
    });
  });
});

test("links are followed, even beside one that leads in a circle", async () => {
  needsPosix("symbolic links");
  const { at, write, watch } = project();
  for (const path of ["src/main.js", "../shared/a.js"]) write(path);
  symlinkSync(at("../shared"), at("src/shared"));
  symlinkSync(at("src"), at("src/circle"));
  const { sees, seesSave } = watch("src");
  await sees("src/shared/a.js");
  await seesSave("src/shared/a.js", "../shared/a.js");
});

test("a folder that is made anew reports only what differs, and its data files keep their names", async () => {
  const { at, write, watch, remove } = project();
  for (const path of ["app/data/prompt.md", "app/same.js"]) {
    write(path);
    utimesSync(at(path), 1, 1);
  }
  write("app/data/new.js");
  const { reported, sees, seesSave } = watch("app");
  await sees("app/data/new.js");
  await seesSave("app/data/new.js");
  remove("app/data");
  await sees("app/data/prompt.md");
  write("app/data/prompt.md");
  await sees("app/data/prompt.md");
  expect([...reported.keys()]).toEqual(["app/data/new.js", "app/data/prompt.md"]);
});
