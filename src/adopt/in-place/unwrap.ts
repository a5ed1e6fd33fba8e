// The part of `eject` that undoes `adopt`. It needs nothing from UPKEEP_HOME.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { parseClientFile } from "../../config/dialects/read.ts";
import { ConfigError } from "../../config/error.ts";
import { readTextFile } from "../../config/file.ts";
import { clientFilePaths, type FileProblem, problemOf, realPath } from "../find.ts";
import type { EjectedEntry, EjectOptions, EjectReport } from "../import/uninstall.ts";
import { backUp, rewrite } from "../rewrite.ts";
import { ConfigText } from "../text/config-text.ts";
import { fieldsOf } from "../values.ts";
import { readKnownFiles } from "./known-files.ts";
import { mayHaveWrapped, unwrapEntry, wrappedOf } from "./wrap-entry.ts";

export async function ejectAdopted(options: EjectOptions): Promise<EjectReport> {
  const paths = options.files ?? [...clientFilePaths(), ...(await readKnownFiles(options.home))];
  const files = new Map(paths.filter(existsSync).map((path) => [realPath(resolve(path)), resolve(path)]));
  const reports: EjectReport[] = [];
  for (const file of files.values()) {
    const failed = (error: unknown) => ({ entries: [], problems: [problemOf(file, error)] });
    reports.push(await unwrapFile(file, options).catch(failed));
  }
  return { entries: reports.flatMap(({ entries }) => entries), problems: reports.flatMap(({ problems }) => problems) };
}

async function unwrapFile(file: string, { home, dryRun }: EjectOptions): Promise<EjectReport> {
  let report: EjectReport = { entries: [], problems: [] };
  // A file with no adopted entry may be broken or read-only without that being a problem of this command.
  if (!mayHaveWrapped((await readTextFile(file)).text)) return report;
  await rewrite(file, async (text, bytes) => {
    const { dialect, entries: sources } = await parseClientFile(file, text);
    const config = new ConfigText(file, dialect.syntax, text);
    const entries: EjectedEntry[] = [];
    const problems: FileProblem[] = [];
    for (const { name, path, raw } of sources) {
      const wrapped = wrappedOf(fieldsOf(raw));
      if (!wrapped) continue;
      try {
        const original = unwrapEntry(dialect.id, fieldsOf(raw), wrapped);
        if (!original) throw noServerError(file, name);
        config.set(path, original.fields);
        entries.push({ file, name, outcome: "restored", dropped: original.dropped });
      } catch (error) {
        problems.push(problemOf(file, error));
      }
    }
    report = { entries, problems };
    if (dryRun || config.text === text) return text;
    await backUp(home, file, bytes);
    return config.text;
  });
  return report;
}

const noServerError = (file: string, name: string) =>
  new ConfigError(
    `${file}: ${JSON.stringify(name)} can't be restored, because its arguments name no server`,
    "End them with -- and the server's command line, or with its URL.",
  );
