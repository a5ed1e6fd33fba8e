import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { copyMissing, holdsData, isDamaged, listFiles, removeFiles } from "../../src/installs/files.ts";
import { scratchFolder } from "../support/scratch.ts";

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

test("removing an install's files follows no link, such as the one to npm's cache", async () => {
  const [cache, root] = [treeOf("download"), treeOf("a/index.js")];
  symlinkSync(cache, join(root, "_cacache"), "junction");
  await removeFiles(join(root, "_cacache"));
  await removeFiles(root);
  expect([join(cache, "download"), join(root, "a/index.js")].map((path) => existsSync(path))).toEqual([true, false]);
});
