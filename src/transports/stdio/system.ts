import { closeSync, openSync, readSync, type Stats, statSync } from "node:fs";

/** The platform facts that decide where a program is found. Tests replace them to simulate other platforms. */
export interface System {
  readonly platform: NodeJS.Platform;
  /** The path of the running Node executable. */
  readonly execPath: string;
  isFile(path: string): boolean;
  /** Returns an empty string if the file can't be read. */
  firstLine(path: string): string;
}

/** As much of a `#!` line as Linux reads. */
const FIRST_LINE_SIZE = 256;

export const THIS_SYSTEM: System = {
  platform: process.platform,
  execPath: process.execPath,
  isFile: (path) => statOf(path)?.isFile() ?? false,
  firstLine(path) {
    let file: number | undefined;
    try {
      file = openSync(path, "r");
      const start = Buffer.alloc(FIRST_LINE_SIZE);
      return start.toString("utf8", 0, readSync(file, start)).split("\n", 1)[0] ?? "";
    } catch {
      return "";
    } finally {
      if (file !== undefined) closeSync(file);
    }
  },
};

export function statOf(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}
