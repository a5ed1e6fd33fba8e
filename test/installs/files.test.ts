import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { carryData } from "../../src/installs/data.ts";
import { checkFiles, copyMissing, holdsData, listFiles, removeFiles } from "../../src/installs/files.ts";
import { scratchFolder } from "../support/scratch.ts";

const isDamaged = async (root) => (await checkFiles(root)).isDamaged;

function treeOf(...paths) {
  const root = scratchFolder();
  for (const path of paths) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), root);
  }
  return root;
}

test("a copy adds what is missing, and its list tells data from damage", async () => {
  const [from, to] = [treeOf("kept.js", "a/b/c/deep.js", "a/notes, old.txt", "d/__pycache__/x.pyc"), treeOf("kept.js")];
  await copyMissing(from, to, new AbortController().signal);
  expect(["kept.js", "a/b/c/deep.js"].map((path) => readFileSync(join(to, path), "utf8"))).toEqual([to, from]);
  symlinkSync(join(to, "nothing"), join(to, "link"), "junction");
  await listFiles(to);
  expect([await isDamaged(to), await holdsData(to)]).toEqual([false, false]);
  writeFileSync(join(to, "a/notes, old.txt"), "changed");
  expect([await isDamaged(to), await holdsData(to)]).toEqual([false, true]);
  rmSync(join(to, "a/b/c/deep.js"));
  expect(await isDamaged(to)).toBe(true);
});

test.for([
  ["schema.json", '{"a":', true],
  ["schema.json", "\0".repeat(11), true],
  ["schema.json", "", true],
  ["state.json", "[\n]", false],
  ["state.json", "{}\n{}\n", false],
  ["todo.txt", "", false],
])("a shipped %s that now holds %j is unreadable: %s", async ([name, text, isUnreadable]) => {
  const root = scratchFolder();
  const file = join(root, name);
  writeFileSync(file, '{"a":[1,2]}');
  await listFiles(root);
  writeFileSync(file, text);
  utimesSync(file, 2, 2);
  expect(await checkFiles(root)).toEqual({ isDamaged: false, changed: [file], unreadable: isUnreadable ? [file] : [] });
});

test.for([true, false])("data follows to a new install, and what was built only to a repair: %s", async (isRepair) => {
  // A file that came filled from the launcher's cache is listed as it was then.
  const shipped = ["index.js", "filled.txt", "schema.json"];
  const [from, to] = [treeOf(...shipped, "built.js", "node_modules/dep/a.txt"), treeOf(...shipped)];
  await listFiles(from);
  writeFileSync(join(from, "plugin.js"), from);
  writeFileSync(join(from, "schema.json"), "{");
  await carryData({ previous: from, from, to, isRepair }, new AbortController().signal);
  const read = (path) => (existsSync(join(to, path)) ? readFileSync(join(to, path), "utf8") : undefined);
  expect(["index.js", "filled.txt", "plugin.js"].map(read)).toEqual([to, from, from]);
  expect(["built.js", "node_modules/dep/a.txt", "schema.json", "schema.json.damaged"].map(read)).toEqual(
    isRepair ? [from, from, to, "{"] : [undefined, undefined, "{", undefined],
  );
});

test("removing an install's files follows no link, such as the one to npm's cache", async () => {
  const [cache, root] = [treeOf("download"), treeOf("a/index.js")];
  symlinkSync(cache, join(root, "_cacache"), "junction");
  await removeFiles(join(root, "_cacache"));
  await removeFiles(root);
  expect([join(cache, "download"), join(root, "a/index.js")].map((path) => existsSync(path))).toEqual([true, false]);
});
