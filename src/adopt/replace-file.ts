// An atomic write goes through a temporary file beside its target, which a killed process leaves there with the
// config's secrets in it. So its path is noted in UPKEEP_HOME before anything is written, for the next command to find.
import { existsSync } from "node:fs";
import { readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { PRIVATE_FILE } from "../store/home.ts";

/** The note is this prefix, which is its format's version, and the path. */
const NOTE_PREFIX = "1 ";

const noteFile = (home: string) => join(home, "unfinished-write");

/** The caller must hold the edit lock, since there is one note. */
export async function replaceFile(file: string, content: Buffer, { home, mode }: { home: string; mode?: number }) {
  const tmpfileCreated = (path: string) => writeFile(noteFile(home), NOTE_PREFIX + path, { mode: PRIVATE_FILE });
  try {
    await writeFileAtomic(file, content, { mode, tmpfileCreated });
  } finally {
    await rm(noteFile(home), { force: true });
  }
}

export const hasUnfinishedWrite = (home: string): boolean => existsSync(noteFile(home));

/** The caller must hold the edit lock. A file that can't be removed keeps its note, for the next command to try. */
export async function removeUnfinishedWrite(home: string): Promise<void> {
  try {
    const note = await readFile(noteFile(home), "utf8");
    // A temporary file's name ends in a number. A note that was cut short could name the config itself.
    if (note.startsWith(NOTE_PREFIX) && /\.\d+$/.test(note)) await rm(note.slice(NOTE_PREFIX.length), { force: true });
    await rm(noteFile(home));
  } catch {}
}
