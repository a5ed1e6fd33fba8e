// A server's log is a folder of numbered files. Lines are appended to the file with the highest number. When that is
// full, the next one is started and the oldest is deleted. These files are never renamed, so several writers and
// readers need no lock.
import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { appendFile, readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { type Clock, systemClock } from "../../base/clock.ts";
import { shortDigest } from "../../base/digest.ts";
import { pluralize, printable } from "../../base/text.ts";
import { PRIVATE_FILE, PRIVATE_FOLDER } from "../../store/home.ts";
import type { LogLine } from "../../supervisor/server/log.ts";
import type { Server } from "../../supervisor/server/server.ts";

export const FULL_FILE_BYTES = 2 ** 20;
export const FILES_KEPT = 4;
/** Together these bound both the memory and the disk traffic that a flood costs. */
const MAX_PENDING_LENGTH = 256 * 2 ** 10;
const WRITE_INTERVAL_MS = 100;
/** The approximate length of the time, pid and source that precede a line's text. */
const PREFIX_LENGTH = 40;

export interface StoredLine extends LogLine {
  /** The pid of the upkeep process that wrote the line. */
  pid: number;
}

interface PendingLine {
  readonly date: number;
  readonly source: LogLine["source"];
  readonly text: string;
}

/** Copies a server's output, which is already redacted, to its log files. It needs no closing. */
export function keepLogs(server: Pick<Server, "name" | "logs" | "onOutput">, home: string, clock = systemClock): void {
  const writer = new LogWriter(logFolder(home, server.name), clock);
  for (const { at, source, text } of server.logs()) writer.add({ date: Date.parse(at), source, text });
  server.onOutput((source, text) => writer.add({ date: clock.date(), source, text }));
}

/** The folder's name is a readable stem and a hash, so it is valid and unique even where the file system ignores case. */
export function logFolder(home: string, name: string): string {
  return join(home, "logs", `${name.slice(0, 40).replace(/[^\w-]/g, "_")}-${shortDigest(name)}`);
}

export const logFile = (folder: string, number: number): string => join(folder, `${number}.log`);

/** Returns the numbers of a folder's log files, from the oldest to the newest. */
export async function logNumbers(folder: string): Promise<number[]> {
  return numbersIn(await readdir(folder).catch(() => []));
}

/**
 * Makes room for the file after number `newest`, by default the highest in the folder, and returns its path. The oldest
 * files are deleted. It runs once for each full file, so it can afford to be synchronous, which the daemon's log needs.
 */
export function rotate(folder: string, newest?: number): string {
  mkdirSync(folder, { recursive: true, mode: PRIVATE_FOLDER });
  const numbers = numbersIn(readdirSync(folder));
  const next = (newest ?? numbers.at(-1) ?? 0) + 1;
  for (const old of numbers) if (old <= next - FILES_KEPT) rmSync(logFile(folder, old), { force: true });
  return logFile(folder, next);
}

function numbersIn(names: readonly string[]): number[] {
  const numbers = names.filter((name) => /^[1-9]\d{0,14}\.log$/.test(name)).map((name) => Number.parseInt(name, 10));
  return numbers.sort((a, b) => a - b);
}

/** Returns undefined for a line that upkeep did not write, or wrote only in part. */
export function parseLine(line: string): StoredLine | undefined {
  const [, at, pid, source, text = ""] = /^(\d{4}-\S+Z) (\d+) (stderr|noise|upkeep) (.*)$/s.exec(line) ?? [];
  return at === undefined ? undefined : { at, pid: Number(pid), source: source as LogLine["source"], text };
}

function formatLine({ date, source, text }: PendingLine): string {
  const prefix = `${new Date(date).toISOString()} ${process.pid} ${source} `;
  return `${prefix}${printable(text).replaceAll("\n", `\n${prefix}`)}\n`;
}

const lengthOf = (lines: readonly PendingLine[]) =>
  lines.reduce((sum, { text }) => sum + PREFIX_LENGTH + text.length, 0);

class LogWriter {
  readonly #folder: string;
  readonly #clock: Clock;
  #pending: PendingLine[] = [];
  #length = 0;
  #dropped = 0;
  /** This is true while a write is scheduled or running. */
  #busy = false;
  #wroteAt = -Infinity;

  constructor(folder: string, clock: Clock) {
    this.#folder = folder;
    this.#clock = clock;
  }

  add(line: PendingLine): void {
    this.#pending.push(line);
    this.#length += PREFIX_LENGTH + line.text.length;
    if (this.#length > MAX_PENDING_LENGTH) {
      // The older half is dropped, because a server's last lines are the ones that explain a crash.
      this.#dropped += this.#pending.splice(0, Math.ceil(this.#pending.length / 2)).length;
      this.#length = lengthOf(this.#pending);
    }
    this.#schedule();
  }

  #schedule(): void {
    if (this.#busy || this.#pending.length === 0) return;
    this.#busy = true;
    this.#clock.after(Math.max(this.#wroteAt + WRITE_INTERVAL_MS - this.#clock.now(), 0), () => void this.#write());
  }

  async #write(): Promise<void> {
    const [lines, dropped] = [this.#pending, this.#dropped];
    const date = lines[0]?.date ?? this.#clock.date();
    const text = `Left out ${pluralize(dropped, "line")} that came too fast to write`;
    const gap: PendingLine[] = dropped > 0 ? [{ date, source: "upkeep", text }] : [];
    this.#pending = [];
    this.#length = 0;
    this.#dropped = 0;
    try {
      await append(this.#folder, [...gap, ...lines].map(formatLine).join(""));
    } catch {
      // A full or read-only disk must not stop the servers. The next successful write reports the lost lines.
      this.#dropped += dropped + lines.length;
    }
    this.#wroteAt = this.#clock.now();
    this.#busy = false;
    this.#schedule();
  }
}

async function append(folder: string, text: string): Promise<void> {
  const newest = (await logNumbers(folder)).at(-1) ?? 0;
  const { size } = await stat(logFile(folder, newest)).catch(() => ({ size: Infinity }));
  const file = size < FULL_FILE_BYTES ? logFile(folder, newest) : rotate(folder, newest);
  await appendFile(file, text, { mode: PRIVATE_FILE });
}
