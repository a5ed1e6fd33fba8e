import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import type { SavedLog } from "../../history/shapes.ts";
import { FULL_FILE_BYTES, logFile, logFolder, logNumbers, parseLine } from "./files.ts";

/** More than upkeep ever puts in one file. */
const MAX_READ_BYTES = 8 * FULL_FILE_BYTES;
const PAGE_LINES = 1_000;

/** The whole lines of a log file, from the byte at `start`. */
export async function readWholeLines(folder: string, number: number, start = 0): Promise<Buffer> {
  const stream = createReadStream(logFile(folder, number), { start, end: start + MAX_READ_BYTES });
  // The file may have been deleted by a rotation since the folder was listed.
  const bytes = await buffer(stream).catch(() => Buffer.alloc(0));
  return bytes.subarray(0, bytes.lastIndexOf("\n") + 1);
}

/** A place in the log is written FILE-LINE. Files only grow, so it stays true while lines are added. */
export async function readLogPage(home: string, server: string, before?: string): Promise<SavedLog> {
  const folder = logFolder(home, server);
  const [lastFile = Infinity, lastLine] = before?.split("-").map(Number) ?? [];
  let logs: SavedLog["logs"] = [];
  for (const number of (await logNumbers(folder)).filter((each) => each <= lastFile).reverse()) {
    const text = (await readWholeLines(folder, number)).toString();
    const lines = text.split("\n").slice(0, number === lastFile ? lastLine : -1);
    const start = Math.max(lines.length - (PAGE_LINES - logs.length), 0);
    logs = [...lines.slice(start).flatMap((line) => parseLine(line) ?? []), ...logs];
    if (start > 0) return { logs, earlier: `${number}-${start}` };
  }
  return { logs };
}
