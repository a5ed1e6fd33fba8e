import { afterAll, vi } from "vitest";

// Test files share a process, so each puts back what it has replaced.
afterAll(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});
