import { appendFileSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { Writable } from "node:stream";
import { FULL_FILE_BYTES, rotate } from "../host/logs/files.ts";
import { PRIVATE_FILE } from "../store/home.ts";

export const daemonLogFile = (home: string): string => join(home, "daemon.log");

/**
 * Prefixes each entry with the date, unless it is JSON. Writes are synchronous, so that a crash loses no lines.
 * Messages name `daemon.log`, so that is always the current file, and a full one moves to `logs/daemon`.
 */
export function daemonLogStream(home: string): Writable {
  const file = daemonLogFile(home);
  return new Writable({
    write(entry: Buffer, _, done) {
      try {
        const size = statSync(file, { throwIfNoEntry: false })?.size ?? 0;
        if (size >= FULL_FILE_BYTES) renameSync(file, rotate(join(home, "logs", "daemon")));
        const text = String(entry);
        appendFileSync(file, text.startsWith("{") ? text : `${localDate(new Date())} ${text}`, { mode: PRIVATE_FILE });
      } catch {
        // A full or read-only disk is no reason to stop serving.
      }
      done();
    },
  });
}

const localDate = (now: Date) => new Date(now.getTime() - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
