// Writes files that another program owns, and may be writing at the same time.
import { createHash } from "node:crypto";
import { access, constants, mkdir, realpath, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { ConfigError } from "../config/error.ts";
import { encodeText, readTextFile } from "../config/file.ts";
import { errorCode, PRIVATE_FILE, PRIVATE_FOLDER } from "../store/home.ts";
import { replaceFile } from "./replace-file.ts";

const MAX_ATTEMPTS = 3;

/**
 * Replaces a file's text atomically, in its own encoding and behind any symlink, and keeps its mode unless one is
 * given. If the file changes while `edit` runs, `edit` runs again on the new text.
 */
export async function rewrite(
  file: string,
  options: { readonly home: string; readonly mode?: number },
  edit: (text: string, bytes: Buffer) => string | Promise<string>,
): Promise<void> {
  const target = await checkWritable(file);
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const before = await readTextFile(file);
    const text = await edit(before.text, encodeText(before));
    if (text === before.text) return;
    if ((await readTextFile(file)).text !== before.text) continue;
    return replaceFile(target, encodeText({ ...before, text }), options).catch((error) => {
      throw writeError(file, error);
    });
  }
  throw new ConfigError(`${file} keeps changing`, "Close the program that writes it, and try again.");
}

/** Returns the file's real path. A rename would replace even a read-only file or a pipe, so those are rejected. */
export async function checkWritable(file: string): Promise<string> {
  try {
    await access(file, constants.W_OK);
    if ((await stat(file)).isFile()) return await realpath(file);
  } catch (error) {
    throw writeError(file, error);
  }
  throw new ConfigError(`${file} is not a regular file`, "Name the client's own config file.");
}

/** Saves a copy and returns its path. It may hold secrets, so it goes under `home` and not into a repository. */
export async function backUp(home: string, file: string, bytes: Buffer): Promise<string> {
  const digest = createHash("sha256").update(file).update(bytes).digest("hex").slice(0, 12);
  const backup = join(home, "backups", `${basename(dirname(file))}-${digest}-${basename(file)}`.replace(/^\.+/, ""));
  await writePrivate(backup, bytes);
  return backup;
}

export async function writePrivate(file: string, content: string | Buffer, mode = PRIVATE_FILE): Promise<void> {
  try {
    await mkdir(dirname(file), { recursive: true, mode: PRIVATE_FOLDER });
    await writeFileAtomic(file, content, { mode });
  } catch (error) {
    throw writeError(file, error);
  }
}

export function writeRecord(file: string, record: object): Promise<void> {
  const plain = (_: string, value: unknown) => (typeof value === "bigint" ? String(value) : value);
  return writePrivate(file, `${JSON.stringify(record, plain, 2)}\n`);
}

export function writeError(file: string, error: unknown): ConfigError {
  return new ConfigError(
    `${file} can't be written (${errorCode(error)})`,
    "Check its permissions, and the free space.",
  );
}
