// The launcher on Windows: a script, and a copy of Node that runs it. A `.cmd` file can't do the job. Node's `spawn`
// refuses to start one, and `cmd /c` would take the `&`, `%`, `^` and quotes in a server's arguments for its own.
import { copyFile, readdir, readFile, rename, rm } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { errorCode } from "../../store/home.ts";
import { writeError, writePrivate, writeRecord } from "../rewrite.ts";
import { type LauncherSettings, SETTINGS_FILE, stampOf } from "./settings.ts";

const BUNDLE = "dist/adopt/windows/launcher-main.js";
const LEFTOVER = /^node\.exe\.\d+\.(?:old|new)$/;

export const launcherNode = (file: string): string => join(dirname(file), "node.exe");

export async function writeWindowsLauncher(file: string, settings: Omit<LauncherSettings, "stamp">): Promise<void> {
  const root = dirname(createRequire(import.meta.url).resolve("mcp-upkeep/package.json"));
  await writePrivate(file, await readFile(join(root, BUNDLE)));
  const copy = launcherNode(file);
  await copyNode(settings.node, copy).catch((error) => {
    throw writeError(copy, error);
  });
  await writeRecord(join(dirname(file), SETTINGS_FILE), { version: 1, ...settings, stamp: stampOf(settings.node) });
}

/** Windows can't replace or delete a program that is running, but can rename it. A later run deletes that one. */
async function copyNode(node: string, copy: string): Promise<void> {
  if (stampOf(node) !== stampOf(copy)) {
    const [fresh, old] = [`${copy}.${Date.now()}.new`, `${copy}.${Date.now()}.old`];
    await copyFile(node, fresh);
    await rename(copy, old).catch((error) => {
      if (errorCode(error) !== "ENOENT") throw error;
    });
    await rename(fresh, copy);
  }
  const leftovers = (await readdir(dirname(copy))).filter((name) => LEFTOVER.test(name));
  await Promise.allSettled(leftovers.map((name) => rm(join(dirname(copy), name))));
}
