import { expect, test } from "vitest";
import { afterLoss, isRepeatable, NEVER_SENT } from "../../src/lifecycle/replay.ts";

const POLICIES = ["never", "safe", "idempotent", "always"];

test.each([
  ["resources/read", undefined, "safe"],
  ["prompts/get", undefined, "safe"],
  ["completion/complete", undefined, "safe"],
  ["tools/list", undefined, "safe"],
  ["tools/call", { readOnly: true, idempotent: false }, "safe"],
  ["tools/call", { readOnly: false, idempotent: true }, "idempotent"],
  ["tools/call", { readOnly: false, idempotent: false }, "always"],
  ["tools/call", undefined, "always"],
  ["vendor/method", undefined, "always"],
])("%s with %j is repeated from %s upwards", (method, hints, least) => {
  expect(POLICIES.filter((policy) => isRepeatable(policy, method, hints))).toEqual(
    POLICIES.slice(POLICIES.indexOf(least)),
  );
});

// Each loss is "DELIVERY WHAT-WAS-LOST". The call is sent again after all but the last.
test.each([
  [["unknown connection"], false, "unknown"],
  [["unknown connection", "unknown connection"], true, "unknown"],
  [["unknown request"], true, "unknown"],
  [["unknown time"], true, "unknown"],
  [["not-sent time"], true, "not-sent"],
  [["rejected request"], true, "rejected"],
  [["rejected connection", "rejected connection"], false, "rejected"],
  [["not-sent request", "not-sent request"], false, "not-sent"],
  [["not-sent connection", "not-sent connection", "not-sent connection", "rejected request"], false, "rejected"],
  [["unknown connection", "rejected connection", "not-sent time"], true, "unknown"],
])("%j ends a call (repeatable: %s) as %s", (losses, repeatable, worst) => {
  let history = NEVER_SENT;
  for (const [index, loss] of losses.entries()) {
    const [delivery, of] = loss.split(" ");
    const next = afterLoss(history, { delivery, of }, repeatable);
    expect(next.resend).toBe(index < losses.length - 1);
    history = next.history;
  }
  expect(history.delivery).toBe(worst);
});
