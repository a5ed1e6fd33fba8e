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
