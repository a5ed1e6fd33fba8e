import { TestRunner } from "vitest";

/** Skips the running test on Windows, with a note that says what it needs. */
export function needsPosix(what: string): void {
  if (process.platform === "win32") TestRunner.getCurrentTest()?.context.skip(`It needs ${what}`);
}
