import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

/** Windows can't remove a running process's folder, so there they wait until all of a test's processes have ended. */
const spent: string[] = [];

const remove = (folder: string) => rmSync(folder, { recursive: true, force: true, maxRetries: 5 });

export function removeSpentFolders(): void {
  for (const folder of spent.splice(0)) remove(folder);
}

/** A folder that is removed when the test ends. */
export function scratchFolder(): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "upkeep-test-")));
  onTestFinished(() => {
    if (process.platform === "win32") spent.push(folder);
    else remove(folder);
  });
  return folder;
}
