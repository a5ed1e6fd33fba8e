// One file for each saved session. Its modification time says when the session was last used. Nothing is synced: a
// file that a power cut has emptied is a session that has ended.
import { readdir, readFile, rename, rm, stat, utimes } from "node:fs/promises";
import { join } from "node:path";
import { MAX_SESSIONS, SESSION_IDLE_MS } from "../../gateway/wire/http/sessions.ts";
import { asObject, type JsonObject } from "../../protocol/json.ts";
import { writeDraft } from "../../store/draft.ts";

const FORMAT = 1;

/** Dates are in milliseconds since 1970. */
export class SessionFiles {
  readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
  }

  /** Returns undefined for a record that is missing, expired, damaged or in another release's format. */
  async read(name: string, now: number): Promise<JsonObject | undefined> {
    const file = join(this.folder, name);
    try {
      if (now - (await stat(file)).mtimeMs >= SESSION_IDLE_MS) return undefined;
      const record = asObject(JSON.parse(await readFile(file, "utf8")));
      return record.version === FORMAT && typeof record.params === "string" ? record : undefined;
    } catch {
      return undefined;
    }
  }

  async write(name: string, record: object, usedAt: number): Promise<void> {
    const file = join(this.folder, name);
    const draft = `${file}.${process.pid}`;
    await writeDraft(draft, JSON.stringify({ version: FORMAT, ...record }));
    await utimes(draft, new Date(usedAt), new Date(usedAt));
    await rename(draft, file);
  }

  remove(name: string): Promise<void> {
    return rm(join(this.folder, name), { force: true });
  }

  /** Removes the files that have expired, and the oldest of those past the limit. Never rejects. */
  async prune(now: number, signal: AbortSignal): Promise<void> {
    const files: { name: string; usedAt: number }[] = [];
    for (const name of await readdir(this.folder).catch(() => [])) {
      if (signal.aborted) return;
      const stats = await stat(join(this.folder, name)).catch(() => undefined);
      if (stats) files.push({ name, usedAt: stats.mtimeMs });
    }
    files.sort((a, b) => b.usedAt - a.usedAt);
    for (const [index, { name, usedAt }] of files.entries()) {
      if (signal.aborted) return;
      if (index >= MAX_SESSIONS || now - usedAt >= SESSION_IDLE_MS) await this.remove(name).catch(() => {});
    }
  }
}
