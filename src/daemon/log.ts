import { appendFileSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { Writable } from "node:stream";
import { FULL_FILE_BYTES } from "../host/logs/files.ts";
import { PRIVATE_FILE } from "../store/home.ts";

export const daemonLogFile = (home: string): string => join(home, "daemon.log");

/** Dates each entry, and keeps one full file before the current one. Written at once, so that a crash's last words are. */
export function daemonLogStream(home: string): Writable {
  const file = daemonLogFile(home);
  return new Writable({
    write(entry: Buffer, _, done) {
      try {
        if ((statSync(file, { throwIfNoEntry: false })?.size ?? 0) >= FULL_FILE_BYTES) renameSync(file, `${file}.1`);
        appendFileSync(file, `${localDate(new Date())} ${entry}`, { mode: PRIVATE_FILE });
      } catch {
        // A full or read-only disk is no reason to stop serving.
      }
      done();
    },
  });
}

const localDate = (now: Date) => new Date(now.getTime() - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
