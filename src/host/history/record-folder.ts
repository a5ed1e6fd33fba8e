// A folder of small JSON records. Each has one writer, which replaces it by a rename, so no lock is needed and a crash
// leaves the old record or the new. Nothing is synced: a record that a power cut has emptied is skipped.
import { readdir, readFile, rename, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { asObject, type JsonObject } from "../../protocol/json.ts";
import { writeDraft } from "../../store/draft.ts";

const FORMAT = 1;
const [RECORD, DRAFT] = [".json", ".tmp"];

/** Writes a record, and then removes the oldest files until `kept` are left. */
export async function writeRecord(folder: string, id: string, record: object, kept: number): Promise<void> {
  const [file, draft] = [join(folder, id + RECORD), join(folder, id + DRAFT)];
  await writeDraft(draft, JSON.stringify({ version: FORMAT, ...record }));
  await rename(draft, file);
  await prune(folder, kept);
}

/** Returns the records by id. Those that are damaged, or in another release's format, are left out. */
export async function readRecords(folder: string): Promise<Map<string, JsonObject>> {
  const records = new Map<string, JsonObject>();
  for (const name of await readdir(folder).catch(() => [])) {
    if (!name.endsWith(RECORD)) continue;
    const record = await readFile(join(folder, name), "utf8")
      .then((text) => asObject(JSON.parse(text)))
      .catch(() => undefined);
    if (record?.version === FORMAT) records.set(name.slice(0, -RECORD.length), record);
  }
  return records;
}

/** A draft left by a crash counts as a record, so it is removed once it is among the oldest. */
async function prune(folder: string, kept: number): Promise<void> {
  const names = await readdir(folder);
  if (names.length <= kept) return;
  const files = await Promise.all(
    names.map(async (name) => {
      const file = join(folder, name);
      return { file, writtenAt: (await stat(file).catch(() => undefined))?.mtimeMs ?? 0 };
    }),
  );
  files.sort((a, b) => b.writtenAt - a.writtenAt);
  for (const { file } of files.slice(kept)) await rm(file, { force: true });
}
