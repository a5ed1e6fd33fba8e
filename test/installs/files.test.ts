import { once } from "node:events";
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { createServer } from "node:net";
import { dirname, join, resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { carryData } from "../../src/installs/data.ts";
import { checkFiles, copyMissing, holdsData, isCutShort, listFiles, removeFiles } from "../../src/installs/files.ts";
import { scratchFolder } from "../support/scratch.ts";

const isDamaged = async (root) => (await checkFiles(root)).isDamaged;

function treeOf(...paths) {
  const root = join(scratchFolder(), "own");
  mkdirSync(root);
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
  ["schema.json", '{"a":{"b":[]}', true],
  ["schema.json", "", true],
  ["state.json", "7", false],
  ["state.json", "{'url':'http://localhost'}", false],
  ["state.json", "\uFEFF// A comment.\n[]\n", false],
  ["state.json", "{}\n{}\n", false],
  ["todo.txt", "", false],
])("%s with %j is cut short: %s", ([name, text, expected]) => {
  const file = join(scratchFolder(), name);
  writeFileSync(file, text);
  expect(isCutShort(file)).toBe(expected);
});

const read = (root) => (path) => readFileSync(resolve(root, path), "utf8");
const carry = (from, to, afterDamage, except = []) =>
  carryData(
    from,
    {
      from: dirname(from),
      to: dirname(to),
      own: "own",
      except: ["files.json", ...except].map((path) => join("own", path)),
    },
    afterDamage,
    new AbortController().signal,
  );

test.for([true, false])("a server's files follow it, and the installer's are made anew; damage: %s", async (damage) => {
  const data = { "saved.txt": "mine", notes: "mine too" };
  const doubtful = { "config.js": "?", "emptied.txt": "", "cut.json": "{" };
  const added = { "db/CURRENT": "1", "plugins/node_modules/a.js": "2" };
  const installed = ["built.txt", "addon.node", ...Object.keys({ ...data, ...doubtful })];
  const [from, to] = [treeOf(...installed, "old/index.js"), treeOf(...installed)];
  await listFiles(from);
  for (const [path, text] of Object.entries({ ...data, ...doubtful, ...added, "addon.node": "!" })) {
    mkdirSync(dirname(join(from, path)), { recursive: true });
    writeFileSync(join(from, path), text);
  }
  mkdirSync(join(from, "uploads"));
  const { setAside } = await carry(from, to, damage, ["old"]);

  const expected = { "built.txt": to, "addon.node": to, ...data, ...added };
  expect(Object.keys(expected).map(read(to))).toEqual(Object.values(expected));
  expect(Object.keys(doubtful).map(read(to))).toEqual(damage ? [to, to, to] : Object.values(doubtful));
  expect(setAside.map(read(to)).sort()).toEqual(damage ? ["", "!", "?", "{"] : []);
  expect(["uploads", "old"].map((path) => existsSync(join(to, path)))).toEqual([true, false]);
});

test("a repair carries a file that was added to a dependency, and sets aside one that has changed", async () => {
  const [from, to] = [treeOf("../dep/table.gz", "../dep/notes"), treeOf("../dep/table.gz")];
  await carry(from, to, true);
  expect(["table.gz", "table.gz.damaged", "notes"].map(read(join(to, "../dep")))).toEqual([to, from, from]);
});

test("a link that took the place of a shipped folder stays a link", async () => {
  const [from, to, synced] = [treeOf(), treeOf("data/notes"), treeOf("notes")];
  symlinkSync(synced, join(from, "data"), "junction");
  await carry(from, to, false);
  writeFileSync(join(synced, "notes"), "later");
  expect(read(to)("data/notes")).toBe("later");
});

test("a second repair keeps what the first has set aside", async () => {
  const [from, to] = [treeOf("notes.json.damaged"), treeOf("notes.json")];
  writeFileSync(join(from, "notes.json"), '{"later');
  const { setAside } = await carry(from, to, true);
  expect([...setAside, "notes.json.damaged"].map(read(to))).toEqual(['{"later', from]);
});

test("files that only have new dates, as after a restored backup, are not set aside", async () => {
  const [from, to] = [treeOf("index.js"), treeOf()];
  await listFiles(from);
  utimesSync(join(from, "index.js"), 1e9, 1e9);
  writeFileSync(join(to, "index.js"), from);
  expect(await carry(from, to, true)).toEqual({ carried: [], setAside: [] });
});

test.skipIf(process.platform === "win32")("a server's socket is left behind", async () => {
  const [from, to] = [treeOf("notes"), treeOf()];
  const server = createServer().listen(join(from, "socket"));
  onTestFinished(() => void server.close());
  await once(server, "listening");
  await carry(from, to, true);
  expect(readdirSync(to)).toEqual(["notes"]);
});

test("removing an install's files follows no link, such as the one to npm's cache", async () => {
  const [cache, root] = [treeOf("download"), treeOf("a/index.js")];
  symlinkSync(cache, join(root, "_cacache"), "junction");
  await removeFiles(join(root, "_cacache"));
  await removeFiles(root);
  expect([join(cache, "download"), join(root, "a/index.js")].map((path) => existsSync(path))).toEqual([true, false]);
});
