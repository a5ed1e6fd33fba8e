// The part of `eject` that undoes `adopt`. It works without UPKEEP_HOME.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { DialectId } from "../../config/dialects/detect.ts";
import { type ClientEntry, parseClientFile } from "../../config/dialects/read.ts";
import { ConfigError } from "../../config/error.ts";
import { readTextFile } from "../../config/file.ts";
import { type EjectedEntry, type EjectOptions, type EjectReport, mergeReports } from "../eject-report.ts";
import { clientFilePaths, type FileProblem, problemOf, realPath } from "../find.ts";
import { backUp, rewrite } from "../rewrite.ts";
import { ConfigText } from "../text/config-text.ts";
import { adoptedCallOf, MARKER, type UpkeepCall } from "../upkeep-call.ts";
import { fieldsOf, isSame } from "../values.ts";
import { type Edit, forgetAdoptions, readAdoptions } from "./record.ts";
import { unwrapEntry } from "./wrap-entry.ts";

export async function unwrap(options: EjectOptions): Promise<EjectReport> {
  const { files: known, edits } = await readAdoptions(options.home);
  const paths = options.files ?? [...clientFilePaths(), ...known];
  const files = new Map(paths.filter(existsSync).map((path) => [realPath(resolve(path)), resolve(path)]));
  const reports: EjectReport[] = [];
  for (const [real, file] of files) {
    const fileEdits = edits.filter((edit) => realPath(edit.file) === real);
    const failed = (error: unknown) => ({ entries: [], problems: [problemOf(file, error)] });
    const report = await unwrapFile(file, fileEdits, options).catch(failed);
    if (!options.dryRun && report.problems.length === 0)
      await forgetAdoptions(options.home, (path) => realPath(path) === real);
    reports.push(report);
  }
  return mergeReports(reports);
}

async function unwrapFile(file: string, edits: readonly Edit[], { home, dryRun }: EjectOptions): Promise<EjectReport> {
  let report: EjectReport = { entries: [], problems: [] };
  // A file with no adopted entry may be broken or read-only without that being a problem of this command.
  if (!(await readTextFile(file)).text.includes(MARKER)) return report;
  await rewrite(file, { home }, async (text, bytes) => {
    const { dialect, entries: sources } = await parseClientFile(file, text);
    const config = new ConfigText(file, dialect.syntax, text);
    const entries: EjectedEntry[] = [];
    const problems: FileProblem[] = [];
    // The newest edit is undone first, so that each undo finds the text as its edit left it.
    for (const source of sources.toReversed()) {
      const call = adoptedCallOf(source.raw);
      if (!call) continue;
      const edit = edits.find(({ path }) => isSame(path, source.path));
      try {
        const dropped = restore(config, dialect.id, source, call, edit);
        if (!dropped) throw noServerError(file, source.name);
        entries.unshift({ file, name: source.name, outcome: "restored", dropped });
      } catch (error) {
        problems.unshift(problemOf(file, error));
      }
    }
    report = { entries, problems };
    if (dryRun || config.text === text) return text;
    await backUp(home, file, bytes);
    return config.text;
  });
  return report;
}

/** Returns what was added for `wrap` and has been dropped, or undefined if the entry names no server. */
function restore(config: ConfigText, dialect: DialectId, { path, raw }: ClientEntry, call: UpkeepCall, edit?: Edit) {
  const unwrapped = unwrapEntry(dialect, fieldsOf(raw), call);
  if (!unwrapped) return undefined;
  if (edit) config.restore(path, isSame(raw, edit.adopted) ? edit.original : unwrapped.fields, edit.undo);
  else config.set(path, unwrapped.fields);
  return unwrapped.dropped;
}

const noServerError = (file: string, name: string) =>
  new ConfigError(
    `${file}: ${JSON.stringify(name)} can't be restored, because its arguments name no server`,
    "End them with -- and the server's command line, or with its URL.",
  );
