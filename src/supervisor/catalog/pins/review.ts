// What a person is shown before approving, and what an approval of it changes.
import { mapInSlices } from "../../../base/slices.ts";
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

const byText = (a: string, b: string) => Number(a > b) - Number(a < b);

export async function reviewOf(approved: Approved, listed: readonly Listed[]): Promise<Review> {
  const sorted = listed
    .filter((each) => !isApproved(approved, each))
    .sort((a, b) => byText(a[0], b[0]) || byText(a[1], b[1]));
  const unapproved = sorted.filter(([tool, text], at) => tool !== sorted[at - 1]?.[0] || text !== sorted[at - 1]?.[1]);
  const hash = process.getBuiltinModule("node:crypto").createHash("sha256");
  const sizeOf = ([tool, definition]: Listed) => 4 * (definition.length + (approved.get(tool)?.at(-1)?.length ?? 0));
  const changes = await mapInSlices(unapproved, sizeOf, ([tool, definition]): ToolChange => {
    const before = approved.get(tool)?.at(-1);
    const change = {
      tool: escapeHidden(tool),
      ...(before && { before: prettyPrint(before) }),
      after: prettyPrint(definition),
    };
    hash.update(JSON.stringify(change));
    return change;
  });
  return { digest: hash.digest("hex").slice(0, 32), changes };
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
