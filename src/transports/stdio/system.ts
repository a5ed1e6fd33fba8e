import { closeSync, openSync, readSync, type Stats, statSync } from "node:fs";

/** The facts that decide where a program is. A test puts those of another platform in their place. */
export interface System {
  readonly platform: NodeJS.Platform;
  /** The running Node. */
  readonly execPath: string;
  isFile(path: string): boolean;
  /** Empty if the file can't be read. */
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
