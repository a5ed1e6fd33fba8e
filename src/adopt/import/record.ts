// Records the entries that `install` has rewritten. `eject` changes no others.
import { join } from "node:path";
import { z } from "zod/v3";
import { ConfigError } from "../../config/error.ts";
import { readIfPresent } from "../../store/files.ts";
import { writePrivate } from "../rewrite.ts";

const FORMAT_VERSION = 1;

const splice = z.object({ start: z.number(), end: z.number(), text: z.string() });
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
  undo: z.object({ excerpt: z.string(), lead: z.number(), trail: z.number(), splices: z.array(splice).readonly() }),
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
  const plain = (_: string, value: unknown) => (typeof value === "bigint" ? String(value) : value);
  return writePrivate(recordFile(home), `${JSON.stringify({ version: FORMAT_VERSION, installations }, plain, 2)}\n`);
}
