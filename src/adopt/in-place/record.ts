// Records what `adopt` has changed, so that `eject` finds other projects' files, and puts back the very same text.
import { rm } from "node:fs/promises";
import { z } from "zod/v3";
import { readIfPresent } from "../../store/files.ts";
import { adoptionsFile } from "../../store/home.ts";
import { writeRecord } from "../rewrite.ts";
import { undoSchema } from "../text/undo.ts";

const FORMAT_VERSION = 1;

const edit = z.object({
  file: z.string(),
  path: z.array(z.union([z.string(), z.number()])).readonly(),
  original: z.record(z.unknown()),
  adopted: z.record(z.unknown()),
  undo: undoSchema,
});
const record = z.object({ files: z.array(z.string()), edits: z.array(edit).default([]) });
const stored = record.extend({ version: z.literal(FORMAT_VERSION) });

export type Edit = z.infer<typeof edit>;

/** A record that is lost or damaged counts as empty, because the entries themselves hold all that `eject` needs. */
export async function readAdoptions(home: string): Promise<z.infer<typeof record>> {
  try {
    return stored.parse(JSON.parse((await readIfPresent(adoptionsFile(home))) ?? ""));
  } catch {
    return { files: [], edits: [] };
  }
}

export async function recordAdoptions(home: string, file: string, fresh: readonly Edit[] = []): Promise<void> {
  const { files, edits } = await readAdoptions(home);
  const isCurrent = (old: Edit) => !fresh.some(({ path }) => old.file === file && String(old.path) === String(path));
  const next = { files: [...new Set([...files, file])], edits: [...edits.filter(isCurrent), ...fresh] };
  await writeRecord(adoptionsFile(home), { version: FORMAT_VERSION, ...next });
}

export async function forgetAdoptions(home: string, isEjected: (file: string) => boolean): Promise<void> {
  const known = await readAdoptions(home);
  const files = known.files.filter((file) => !isEjected(file));
  if (files.length === known.files.length) return;
  if (files.length === 0) return rm(adoptionsFile(home), { force: true });
  const edits = known.edits.filter(({ file }) => files.includes(file));
  await writeRecord(adoptionsFile(home), { version: FORMAT_VERSION, files, edits });
}
