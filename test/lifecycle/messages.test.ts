import { expect, test } from "vitest";
import { describeFailure } from "../../src/lifecycle/messages.ts";

test("a failure is described with its delivery, its next attempt and the end of stderr", () => {
  const cause = { kind: "exited", message: "It exited", hint: "Look.", stderr: `first\n${"line\n".repeat(9)}last` };
  const text = describeFailure({ server: "db", delivery: "unknown", cause, retryAt: "noon" });
  expect(text).toMatch(/"db".*It exited\.\nThe call may have run.*\n.*no calls before noon\.\nHint: Look\.\n.*last$/s);
  expect(text).not.toMatch(/first|try again/i);
  expect(describeFailure({ server: "db", delivery: "not-sent", cause, retryAt: "noon" })).toContain(
    "Try again after noon.",
  );
});

test("a call that no retry can help is given no time to try again", () => {
  const cause = { kind: "config", message: "It lacks a value", hint: "Set it." };
  expect(describeFailure({ server: "db", delivery: "not-sent", cause, retryAt: "noon" })).not.toMatch(/again|repeat/);
});

test.each([
  [{ kind: "unauthorized", status: 401 }, "rejected", "Try again after noon, unless the cause is fixed sooner."],
  [{ kind: "spawn-failed", code: "ENOENT" }, "not-sent", "Try again after noon, unless the cause is fixed sooner."],
  [{ kind: "tls" }, "unknown", "no calls before noon, unless the cause is fixed sooner."],
  [{ kind: "spawn-failed", code: "ENOMEM" }, "not-sent", "Try again after noon."],
  [{ kind: "http", status: 429 }, "rejected", "Try again after noon."],
])("a model need not wait for the next attempt if a person can fix the cause: %j", (fault, delivery, advice) => {
  const cause = { ...fault, message: "It failed", hint: "Look." };
  expect(describeFailure({ server: "db", delivery, cause, retryAt: "noon" })).toContain(advice);
});
