import type { EntryCheck } from "../../adopt/check-entries.ts";
import { oneLine } from "../../base/text.ts";
import { fields } from "./explain.ts";
import { paint } from "./print.ts";

export function entryChecksText(checks: readonly EntryCheck[]): string {
  const lines = checks.map(({ client, file, name, problem }) => {
    const label = `${paint("bold", oneLine(name))} in ${client}, ${oneLine(file)}`;
    if (!problem) return `${paint("green", "✓")} ${label}`;
    const details = fields([
      ["Cause", problem.message],
      ["Hint", problem.hint],
    ]);
    return `${paint("red", "✗")} ${label}\n${details}`;
  });
  return ["Checking that your clients' entries can start upkeep", "", ...lines].join("\n");
}
