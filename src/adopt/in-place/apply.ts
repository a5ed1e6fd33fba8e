import { ConfigError } from "../../config/error.ts";
import { type FileProblem, problemOf } from "../find.ts";
import { backUp, rewrite } from "../rewrite.ts";
import { ConfigText } from "../text/config-text.ts";
import { isSame } from "../values.ts";
import { addKnownFile } from "./known-files.ts";
import type { EntryChange, FilePlan } from "./plan.ts";

export interface FileResult extends FilePlan {
  readonly backup?: string;
  readonly problems: readonly FileProblem[];
}

/** Writes the planned entries. One that can't be written is reported as left alone, and doesn't hold up the others. */
export async function applyAdoption(plan: FilePlan, home: string): Promise<FileResult> {
  const { file, changes } = plan;
  let result: FileResult = { ...plan, problems: [] };
  if (!changes.some(({ fields }) => fields)) return result;
  try {
    await rewrite(file.path, async (text, bytes) => {
      const config = new ConfigText(file.path, file.dialect.syntax, text);
      const problems: FileProblem[] = [];
      const applied = changes.map((change) => {
        try {
          return applyChange(config, change, file.path);
        } catch (error) {
          problems.push(problemOf(file.path, error));
          return failed(change);
        }
      });
      result = { file, changes: applied, problems };
      if (config.text === text) return text;
      result = { ...result, backup: await backUp(home, file.path, bytes) };
      await addKnownFile(home, file.path);
      return config.text;
    });
    return result;
  } catch (error) {
    return { file, changes: changes.map(failed), problems: [problemOf(file.path, error)] };
  }
}

function applyChange(config: ConfigText, change: EntryChange, file: string): EntryChange {
  const { source, fields } = change;
  if (!fields) return change;
  if (!isSame(config.at(source.path), source.raw)) {
    throw new ConfigError(`${file}: ${JSON.stringify(source.name)} has changed since it was read`, "Adopt it again.");
  }
  config.set(source.path, fields);
  return change;
}

const failed = (change: EntryChange): EntryChange =>
  change.fields ? { source: change.source, outcome: "left", note: "it could not be written" } : change;
