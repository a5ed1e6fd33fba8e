import { expect, test } from "vitest";
import { classifyFailure } from "../../src/lifecycle/failure-class.ts";

test.each([
  ["unreachable", undefined, "hard"],
  ["tls", undefined, "hard"],
  ["stream-closed", undefined, "soft"],
  ["timeout", undefined, "soft"],
  ["http", 408, "soft"],
  ["http", 503, "soft"],
  ["too-large", undefined, "isolated"],
  ["http", 403, "isolated"],
  ["http", 413, "isolated"],
  ["http", 429, "isolated"],
  ["http", 400, "refused"],
  ["unauthorized", 401, "refused"],
  ["http", 404, "expired"],
])("%s with status %s is %s, whatever its message says", (kind, status, verdict) => {
  expect(classifyFailure({ fault: { kind, message: "transport closed" }, status }, true)).toBe(verdict);
});

test("without a session, none can expire", () => {
  expect(classifyFailure({ fault: { kind: "http" }, status: 404 }, false)).toBe("refused");
});
