// Lists the files that `adopt` has changed, so that `eject` also finds those of other projects.
import { join } from "node:path";
import { z } from "zod/v3";
import { readIfPresent } from "../../store/files.ts";
import { writePrivate } from "../rewrite.ts";

const FORMAT_VERSION = 1;

const list = z.object({ version: z.literal(FORMAT_VERSION), files: z.array(z.string()) });

const listFile = (home: string) => join(home, "adopted.json");

/** A list that is lost or damaged counts as empty, because the entries themselves hold all that `eject` needs. */
export async function readKnownFiles(home: string): Promise<string[]> {
  try {
    return list.parse(JSON.parse((await readIfPresent(listFile(home))) ?? "")).files;
  } catch {
    return [];
  }
}

export async function addKnownFile(home: string, file: string): Promise<void> {
  const files = [...new Set([...(await readKnownFiles(home)), file])];
  await writePrivate(listFile(home), `${JSON.stringify({ version: FORMAT_VERSION, files }, null, 2)}\n`);
}
