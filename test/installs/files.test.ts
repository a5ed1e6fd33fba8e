import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { expect, test } from "vitest";
import { carryData } from "../../src/installs/data.ts";
import { checkFiles, copyMissing, holdsData, isCutShort, listFiles, removeFiles } from "../../src/installs/files.ts";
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
  ["state.json", "7", false],
  ["state.json", "\uFEFF// A comment.\n[]\n", false],
  ["state.json", "{}\n{}\n", false],
  ["todo.txt", "", false],
])("%s with %j is cut short: %s", ([name, text, expected]) => {
  const file = join(scratchFolder(), name);
  writeFileSync(file, text);
  expect(isCutShort(file)).toBe(expected);
});

test.for([true, false])("a server's files follow it, and the installer's are made anew; damage: %s", async (damage) => {
  const installed = ["index.js", "built.txt", "filled.txt", "saved.txt", "emptied.txt", "cut.json"];
  const added = ["db/CURRENT", "plugins/node_modules/a.js"];
  const [from, to] = [treeOf(...installed, ...added), treeOf(...installed)];
  await listFiles(
    from,
    ["filled.txt", ...added].map((path) => join(from, path)),
  );
  const writes = { "index.js": "?", "saved.txt": "mine", "emptied.txt": "", "cut.json": "{" };
  for (const [path, text] of Object.entries(writes)) writeFileSync(join(from, path), text);
  mkdirSync(join(from, "uploads"));
  const { setAside } = await carryData(from, { from, to }, damage, new AbortController().signal);
  const read = (path) => readFileSync(resolve(to, path), "utf8");
  expect([...installed, ...added].map(read)).toEqual([
    to,
    to,
    from,
    "mine",
    ...(damage ? [to, to] : ["", "{"]),
    from,
    from,
  ]);
  expect(setAside.map(read).sort()).toEqual(damage ? ["", "{"] : []);
  expect(existsSync(join(to, "uploads"))).toBe(true);
});

test("removing an install's files follows no link, such as the one to npm's cache", async () => {
  const [cache, root] = [treeOf("download"), treeOf("a/index.js")];
  symlinkSync(cache, join(root, "_cacache"), "junction");
  await removeFiles(join(root, "_cacache"));
  await removeFiles(root);
  expect([join(cache, "download"), join(root, "a/index.js")].map((path) => existsSync(path))).toEqual([true, false]);
});
