// What a person is shown before approving, and what an approval of it changes.
import { escapeHidden, prettyPrint } from "./definition.ts";
import type { Approved } from "./record.ts";

/** A tool's name, and its definition as some pool lists it. */
export type Listed = readonly [tool: string, definition: string];

/** Every text here is safe to show: hidden characters are written as escapes. */
export interface ToolChange {
  readonly tool: string;
  /** JSON with sorted keys, one value a line. Absent for a new tool. */
  readonly before?: string;
  readonly after: string;
}

export interface Review {
  /** Identifies exactly these changes. An approval must give the same digest. */
  readonly digest: string;
  readonly changes: readonly ToolChange[];
}

export const isApproved = (approved: Approved, [tool, definition]: Listed): boolean =>
  approved.get(tool)?.includes(definition) ?? false;

export function reviewOf(approved: Approved, listed: readonly Listed[]): Review {
  const unapproved = new Map(
    listed.flatMap((each) => (isApproved(approved, each) ? [] : [[JSON.stringify(each), each]])),
  );
  const changes = [...unapproved]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, [tool, definition]]): ToolChange => {
      const before = approved.get(tool)?.at(-1);
      return {
        tool: escapeHidden(tool),
        ...(before && { before: prettyPrint(before) }),
        after: prettyPrint(definition),
      };
    });
  const { createHash } = process.getBuiltinModule("node:crypto");
  return { digest: createHash("sha256").update(JSON.stringify(changes)).digest("hex").slice(0, 32), changes };
}

/**
 * The pins after an approval. A changed tool keeps only the definitions in use, and a removed tool keeps its pin in
 * case it returns.
 */
export function withApproved(approved: Approved, listed: readonly Listed[]): Approved {
  const inUse = new Map<string, string[]>();
  for (const [tool, definition] of listed) inUse.set(tool, [...new Set(inUse.get(tool)).add(definition)]);
  const changed = listed.filter((each) => !isApproved(approved, each));
  return new Map([...approved, ...changed.map(([tool]) => [tool, inUse.get(tool) ?? []] as const)]);
}
