// The file is opened for each batch, so it may be moved or deleted at any time. A batch is one appending write, and a
// full file is renamed to a name of its own, so several processes can share a path without a lock.
import { closeSync, constants, openSync, writeSync } from "node:fs";
import { open, readdir, realpath, rename, rm, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { ConfigError } from "../../config/error.ts";
import { errorCode, PRIVATE_FILE } from "../../store/home.ts";

export const FULL_FILE_BYTES = 10 * 2 ** 20;
/** It counts bytes and not files, since two processes that rotate at once leave a small file. */
export const KEPT_BYTES = 20 * FULL_FILE_BYTES;
/** Without O_NONBLOCK, opening a named pipe that has no reader would wait for ever. */
const FLAGS = constants.O_WRONLY | constants.O_APPEND | constants.O_CREAT | (constants.O_NONBLOCK ?? 0);
const ROTATED_SUFFIX = /^\.\d{8}T\d{9}Z-[0-9a-z]+$/;
const NEWLINE = 0x0a;

/** Where audit lines go. Each method calls `take` once, as late as it can, and loses only the lines that it reports. */
export interface AuditTarget {
  write(take: () => Buffer): Promise<Loss | undefined>;
  writeSync(take: () => Buffer): Loss | undefined;
}

export interface Loss {
  readonly lines: number;
  readonly why: string;
}

export const countLines = (bytes: Buffer): number => bytes.toString().split("\n").length - 1;

export class AuditFile implements AuditTarget {
  readonly #path: string;
  readonly #onRotationFailed: (why: string) => void;
  /** A full disk has cut the last line short, so the next one must begin on a line of its own. */
  #endsMidLine = false;

  /** Throws a `ConfigError` if the file can't be opened. */
  constructor(path: string, onRotationFailed: (why: string) => void) {
    this.#path = path;
    this.#onRotationFailed = onRotationFailed;
    try {
      closeSync(openSync(path, FLAGS, PRIVATE_FILE));
    } catch (error) {
      const fix = errorCode(error) === "ENOENT" ? "Create its folder" : "Name a file that upkeep may write";
      throw new ConfigError(`The audit log ${path} can't be opened (${whyOf(error)})`, `${fix}, or change "audit".`);
    }
  }

  async write(take: () => Buffer): Promise<Loss | undefined> {
    await this.#rotateIfFull().catch((error) => this.#onRotationFailed(whyOf(error)));
    let batch: Buffer | undefined;
    let written = 0;
    try {
      const file = await open(this.#path, FLAGS, PRIVATE_FILE);
      try {
        batch = this.#onNewLine(take());
        while (written < batch.length) written += (await file.write(batch, written)).bytesWritten;
      } finally {
        await file.close();
      }
      this.#endsMidLine = false;
      return undefined;
    } catch (error) {
      // A network file system may report a failed write only as the file is closed.
      return this.#lossOf(batch ?? this.#onNewLine(take()), written === batch?.length ? 0 : written, error);
    }
  }

  writeSync(take: () => Buffer): Loss | undefined {
    const batch = this.#onNewLine(take());
    let written = 0;
    let file: number | undefined;
    try {
      file = openSync(this.#path, FLAGS, PRIVATE_FILE);
      while (written < batch.length) written += writeSync(file, batch, written);
      return undefined;
    } catch (error) {
      return this.#lossOf(batch, written, error);
    } finally {
      if (file !== undefined) closeSync(file);
    }
  }

  #onNewLine(lines: Buffer): Buffer {
    return this.#endsMidLine ? Buffer.concat([Buffer.of(NEWLINE), lines]) : lines;
  }

  #lossOf(batch: Buffer, written: number, error: unknown): Loss {
    const unwritten = batch.subarray(Math.max(written, Number(this.#endsMidLine)));
    if (written > 0) this.#endsMidLine = batch[written - 1] !== NEWLINE;
    return { lines: countLines(unwritten), why: whyOf(error) };
  }

  async #rotateIfFull(): Promise<void> {
    const found = await stat(this.#path).catch(() => undefined);
    if (!found?.isFile() || found.size < FULL_FILE_BYTES) return;
    const time = new Date().toISOString().replace(/[-:.]/g, "");
    try {
      const path = await realpath(this.#path);
      await rename(path, `${path}.${time}-${crypto.randomUUID().slice(0, 8)}`);
      await deleteOldest(path);
    } catch (error) {
      // Another process has rotated it first.
      if (errorCode(error) !== "ENOENT") throw error;
    }
  }
}

async function deleteOldest(path: string): Promise<void> {
  const [folder, stem] = [dirname(path), basename(path)];
  const isRotated = (name: string) => name.startsWith(stem) && ROTATED_SUFFIX.test(name.slice(stem.length));
  let newerBytes = 0;
  for (const name of (await readdir(folder)).filter(isRotated).sort().reverse()) {
    if (newerBytes >= KEPT_BYTES) await rm(join(folder, name), { force: true });
    else newerBytes += (await stat(join(folder, name))).size;
  }
}

const whyOf = (error: unknown) => errorCode(error) ?? String(error);
