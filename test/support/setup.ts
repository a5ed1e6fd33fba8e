import { realpathSync } from "node:fs";
import { afterAll, vi } from "vitest";
import { removeSpentFolders } from "./scratch.ts";

// The usual temporary folder of macOS is behind a link, and leaves too little room for a socket's path.
if (process.platform === "darwin") process.env.TMPDIR = realpathSync("/tmp");

// Test files share a process, so each puts back what it has replaced.
afterAll(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
  removeSpentFolders();
});
