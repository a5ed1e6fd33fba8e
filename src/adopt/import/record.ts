// Records the entries that `install` has rewritten. `eject` changes no others.
import { join } from "node:path";
import { z } from "zod/v3";
import { ConfigError } from "../../config/error.ts";
import { readIfPresent } from "../../store/files.ts";
import { writeRecord } from "../rewrite.ts";
import { undoSchema } from "../text/undo.ts";

const FORMAT_VERSION = 1;

const installation = z.object({
  file: z.string(),
  syntax: z.enum(["jsonc", "toml", "yaml"]),
  /** The entry's key in the client's file, and the path to that key. */
  name: z.string(),
  path: z.array(z.union([z.string(), z.number()])),
  /** The server's name in upkeep's config. */
  server: z.string(),
  original: z.record(z.unknown()),
  installed: z.record(z.unknown()),
  undo: undoSchema,
});
const record = z.object({ version: z.literal(FORMAT_VERSION), installations: z.array(installation) });

export type Installation = z.infer<typeof installation>;

const recordFile = (home: string) => join(home, "installed.json");

/** Returns the installations from the oldest to the newest. */
export async function readInstallations(home: string): Promise<Installation[]> {
  const file = recordFile(home);
  try {
    const text = await readIfPresent(file);
    return text === undefined ? [] : record.parse(JSON.parse(text)).installations;
  } catch {
    throw new ConfigError(
      `${file} is unreadable, damaged, or from a newer upkeep`,
      `Upgrade upkeep; or copy your clients' files back from ${join(home, "backups")} and delete it.`,
    );
  }
}

export function writeInstallations(home: string, installations: readonly Installation[]): Promise<void> {
  return writeRecord(recordFile(home), { version: FORMAT_VERSION, installations });
}
