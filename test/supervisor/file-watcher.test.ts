import { mkdirSync, readFileSync, renameSync, rmSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { watchFiles } from "../../src/supervisor/pool/file-watcher.ts";
import { needsPosix } from "../support/posix.ts";
import { scratchFolder } from "../support/scratch.ts";
import { VirtualClock } from "../support/virtual-clock.ts";
import { eventually, SECOND } from "./harness.ts";

function project() {
  const folder = join(scratchFolder(), "project");
  const at = (path: string) => join(folder, path);
  let writes = 0;
  /** Each write has another size, since two may share a time. */
  const write = (path: string) => {
    mkdirSync(dirname(at(path)), { recursive: true });
    writeFileSync(at(path), "x".repeat(++writes));
  };
  const watch = (...patterns: string[]) => {
    const clock = new VirtualClock();
    const stop = new AbortController();
    const names = new Set<string>();
    /** What each file held when it was last reported, which is what a restart would load. */
    const loaded = new Map<string, string | undefined>();
    const changed = ({ name }) => {
      names.add(relative(folder, name).replaceAll("\\", "/"));
      loaded.set(name, contentOf(name));
    };
    watchFiles({ patterns, folder }, { since: 2_000, clock, signal: stop.signal, changed, warn() {} });
    onTestFinished(() => {
      stop.abort();
      expect(clock.pendingTimers).toBe(0);
    });
    const passing = (read) => eventually(() => clock.advance(SECOND).then(read));
    const sees = (path: string) =>
      passing(() => (loaded.has(at(path)) ? loaded.get(at(path)) : "unreported")).toBe(contentOf(at(path)));
    return { names, sees };
  };
  return { at, write, watch, remove: (path: string) => rmSync(at(path), { recursive: true }) };
}

function contentOf(file: string): string | undefined {
  try {
    return readFileSync(file, "utf8");
  } catch {
    return undefined;
  }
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
      await seen();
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
        write(FILE);
        await seen();
      }
    });
  });
});

test("links are followed to a target that is made anew, but not in a circle", async () => {
  needsPosix("symbolic links");
  const { at, write, watch, remove } = project();
  for (const path of ["src/main.js", "../linked/a.js"]) write(path);
  symlinkSync(at("../linked"), at("src/linked"));
  symlinkSync(at("../linked/a.js"), at("src/b.js"));
  symlinkSync(at("src"), at("src/circle"));
  const { names, sees } = watch("src");
  const seen = () => Promise.all(["src/main.js", "src/linked/a.js", "src/b.js"].map(sees));
  await seen();
  remove("../linked");
  await seen();
  for (const _ of ["made", "saved"]) {
    write("../linked/a.js");
    await seen();
  }
  expect(names.size).toBe(3);
});

test("a folder that is made anew reports only what differs, and its data files keep their names", async () => {
  const { at, write, watch, remove } = project();
  for (const path of ["app/data/prompt.md", "app/same.js", "app/main.js"]) write(path);
  for (const path of ["app/data/prompt.md", "app/same.js"]) utimesSync(at(path), 1, 1);
  const { names, sees } = watch("app");
  await sees("app/main.js");
  // The second report of a file comes after the first reading of the folder has ended.
  write("app/main.js");
  await sees("app/main.js");
  remove("app/data");
  await sees("app/data/prompt.md");
  write("app/data/prompt.md");
  utimesSync(at("app"), 1, 1);
  await sees("app/data/prompt.md");
  expect([...names]).toEqual(["app/main.js", "app/data/prompt.md"]);
});
