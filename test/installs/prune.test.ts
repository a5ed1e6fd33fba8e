import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { logFolder } from "../../src/host/logs/files.ts";
import { pruneHome } from "../../src/host/prune.ts";
import { listFiles } from "../../src/installs/files.ts";
import { installsFile, packagesFolder, pathsIn, writeRecord } from "../../src/installs/layout.ts";
import { takeLease } from "../../src/installs/leases.ts";
import { fileStore } from "../../src/store/files.ts";
import { scratchFolder } from "../support/scratch.ts";

const { signal } = new AbortController();
const inDays = (days) => Date.now() + days * 86_400_000;

function write(file) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, "x");
}

async function packageWith(home, name, folders) {
  const folder = join(packagesFolder(home), name);
  for (const each of folders) write(join(folder, each, "index.js"));
  await listFiles(join(folder, folders[0]));
  const list = [{ id: "a", version: "1", folder: folders[0], bins: "" }];
  writeRecord(installsFile(folder), { list, checkedAt: Date.now() });
  return folder;
}

test("an install that is no longer listed goes, unless a live process runs it", async () => {
  const home = scratchFolder();
  const folder = await packageWith(home, "p", ["i-listed", "i-running", "i-killed", "i-old"]);
  takeLease(folder, "i-killed");
  const [lease] = pathsIn(join(folder, "leases"));
  renameSync(lease, lease.replace(`.${process.pid}.`, `.${spawnSync(process.execPath, ["--version"]).pid}.`));
  takeLease(folder, "i-running");
  await pruneHome(home, [], Date.now(), signal);
  expect(readdirSync(folder).filter((name) => name.startsWith("i-"))).toEqual(["i-listed", "i-running"]);
});

test("what nothing has used for 30 days goes, but not a server's own data, a login or a pin", async () => {
  const home = scratchFolder();
  await packageWith(home, "unused", ["i-a"]);
  takeLease(await packageWith(home, "running", ["i-a"]), "i-a");
  write(join(await packageWith(home, "with-data", ["i-a"]), "i-a", "memory.jsonl"));
  const folders = [logFolder(home, "quiet"), logFolder(home, "gone"), join(home, "history", "gone")];
  for (const folder of folders) write(join(folder, "1.log"));
  const totals = join(home, "dashboard-totals.json");
  write(totals);
  const store = fileStore(home);
  const spaces = ["catalogs", "pins", "oauth"];
  for (const space of spaces) await store.set(space, "key", "x");
  const left = async (days) => {
    await pruneHome(home, ["quiet"], inDays(days), signal);
    const stored = await Promise.all(spaces.map((space) => store.get(space, "key")));
    return [readdirSync(packagesFolder(home)), [...folders, totals].map((path) => existsSync(path)), stored];
  };
  expect(await left(29)).toEqual([
    ["running", "unused", "with-data"],
    [true, true, true, true],
    ["x", "x", "x"],
  ]);
  expect(await left(31)).toEqual([
    ["running", "with-data"],
    [true, false, false, false],
    [undefined, "x", "x"],
  ]);
});
