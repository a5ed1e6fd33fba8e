import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { logFolder, logNumbers, parseLine, type StoredLine } from "../../host/logs/files.ts";
import { readWholeLines } from "../../host/logs/saved.ts";

/** Reads a server's log files, and then the lines that are appended, across any number of rotations. */
export class LogReader {
  readonly #folder: string;
  /** How far each file has been read. A slow writer may still add to one that is no longer the newest. */
  #offsets = new Map<number, number>();

  constructor(home: string, name: string) {
    this.#folder = logFolder(home, name);
  }

  async exists(): Promise<boolean> {
    return (await logNumbers(this.#folder)).length > 0;
  }

  /** The whole lines that have been written since the last call. */
  async read(): Promise<StoredLine[]> {
    const offsets = new Map<number, number>();
    let text = "";
    for (const number of await logNumbers(this.#folder)) {
      const start = this.#offsets.get(number) ?? 0;
      const bytes = await readWholeLines(this.#folder, number, start);
      offsets.set(number, start + bytes.length);
      text += bytes.toString();
    }
    this.#offsets = offsets;
    return text.split("\n").flatMap((line) => parseLine(line) ?? []);
  }
}

/** The servers that have a log, except those whose name can't be recovered from the folder's name. */
export async function loggedNames(home: string): Promise<string[]> {
  const parent = join(home, "logs");
  const folders = await readdir(parent).catch(() => []);
  return folders.flatMap((folder) => {
    const name = folder.replace(/-\w+$/, "");
    return logFolder(home, name) === join(parent, folder) ? [name] : [];
  });
}
