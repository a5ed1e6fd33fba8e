import { appendFileSync, mkdirSync } from "node:fs";
import { expect, test } from "vitest";
import { logFile, logFolder } from "../../src/host/logs/files.ts";
import { readLogPage } from "../../src/host/logs/saved.ts";
import { scratchFolder } from "../support/scratch.ts";

test("pages give every saved line once, across files and runs, while the log grows", async () => {
  const home = scratchFolder();
  const folder = logFolder(home, "s");
  expect(await readLogPage(home, "s")).toEqual({ logs: [] });
  mkdirSync(folder, { recursive: true });
  const written = [];
  for (const [number, count] of [700, 1_000, 0, 2_000].entries()) {
    const lines = Array.from({ length: count }, (_, at) => `${number} stderr line ${at}`);
    written.push(...lines);
    appendFileSync(logFile(folder, number + 9), lines.map((line) => `2026-01-01T00:00:00.000Z ${line}\n`).join(""));
  }

  const pages = [await readLogPage(home, "s")];
  appendFileSync(logFile(folder, 12), "2026-01-01T00:00:01.000Z 3 stderr later\n");
  while (pages[0].earlier) pages.unshift(await readLogPage(home, "s", pages[0].earlier));
  expect(pages.map(({ logs }) => logs.length)).toEqual([700, 1_000, 1_000, 1_000]);
  expect(pages.flatMap(({ logs }) => logs).map(({ pid, source, text }) => `${pid} ${source} ${text}`)).toEqual(written);
});
