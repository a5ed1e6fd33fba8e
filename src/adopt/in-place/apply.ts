import { ConfigError } from "../../config/error.ts";
import { type FileProblem, problemOf } from "../find.ts";
import { backUp, rewrite } from "../rewrite.ts";
import { ConfigText } from "../text/config-text.ts";
import { fieldsOf, isSame } from "../values.ts";
import type { EntryChange, FilePlan } from "./plan.ts";
import { type Edit, recordAdoptions } from "./record.ts";

export interface FileResult extends FilePlan {
  readonly backup?: string;
  readonly problems: readonly FileProblem[];
}

export const unapplied = (plan: FilePlan): FileResult => ({ ...plan, problems: [] });

/** Writes the planned entries. One that can't be written is reported as left alone, and doesn't hold up the others. */
export async function applyAdoption(plan: FilePlan, home: string): Promise<FileResult> {
  const { file, changes } = plan;
  let result = unapplied(plan);
  if (!changes.some(({ fields }) => fields)) return result;
  try {
    await rewrite(file.path, { home }, async (text, bytes) => {
      const config = new ConfigText(file.path, file.dialect.syntax, text);
      const problems: FileProblem[] = [];
      const edits: Edit[] = [];
      const applied = changes.map((change) => {
        try {
          edits.push(...applyChange(config, change, file.path));
          return change;
        } catch (error) {
          problems.push(problemOf(file.path, error));
          return failed(change);
        }
      });
      result = { file, changes: applied, problems };
      if (config.text === text) return text;
      result = { ...result, backup: await backUp(home, file.path, bytes) };
      await recordAdoptions(home, file.path, edits);
      return config.text;
    });
    return result;
  } catch (error) {
    return { file, changes: changes.map(failed), problems: [problemOf(file.path, error)] };
  }
}

function applyChange(config: ConfigText, { source, fields, outcome }: EntryChange, file: string): Edit[] {
  if (!fields) return [];
  if (!isSame(config.at(source.path), source.raw)) {
    throw new ConfigError(`${file}: ${JSON.stringify(source.name)} has changed since it was read`, "Adopt it again.");
  }
  const undo = config.set(source.path, fields);
  return outcome === "adopted"
    ? [{ file, path: source.path, original: fieldsOf(source.raw), adopted: fields, undo }]
    : [];
}

const failed = (change: EntryChange): EntryChange =>
  change.fields ? { source: change.source, outcome: "left", note: "it could not be written" } : change;
