import { expect, test } from "vitest";
import { actionAfterProbe, actionFor, isAnswer } from "../../src/lifecycle/request-failure.ts";

const PLAIN = { failureClass: "soft", cutOff: false, repeatable: false, modern: false, lingering: false };

test.each([
  ["a refused connection", { failureClass: "hard" }, "fail-connection"],
  ["a 404 on a session", { failureClass: "expired", status: 404, ownError: "other" }, "expire-session"],
  ["a 404 for an unknown method", { failureClass: "expired", status: 404, ownError: "unknown-method" }, "settle"],
  ["a legacy server's 400", { failureClass: "refused", status: 400, ownError: "other" }, "probe-first"],
  ["a modern server's own 400", { failureClass: "refused", status: 400, ownError: "other", modern: true }, "settle"],
  [
    "a modern server's own 401",
    { failureClass: "refused", status: 401, ownError: "other", modern: true },
    "probe-first",
  ],
  ["a 429", { failureClass: "isolated", status: 429 }, "settle"],
  ["a 503", { status: 503, repeatable: true }, "settle-and-probe"],
  ["a cut write", { cutOff: true }, "settle-and-probe"],
  ["a cut read", { cutOff: true, repeatable: true }, "probe-first"],
  ["a cut after the epoch's end", { cutOff: true, lingering: true }, "lose"],
])("rules on %s", (_, setback, ruling) => {
  expect(actionFor({ ...PLAIN, ...setback })).toBe(ruling);
});

test("a server's own error is its answer, unless the status is for upkeep", () => {
  expect(isAnswer({ ...PLAIN, ownError: "other", status: 500 })).toBe(true);
  expect(isAnswer({ ...PLAIN, ownError: "other", status: 429, failureClass: "isolated" })).toBe(false);
});

const NO_SESSION = "Bad Request: No valid session ID provided";

test.each([
  [400, -32000, NO_SESSION, "rejected"],
  [400, -32000, "Bad Request: Server not initialized", "rejected"],
  [400, undefined, NO_SESSION, "rejected"],
  [400, undefined, "No transport found for sessionId", "rejected"],
  [400, undefined, undefined, "expire-session"],
  [400, -32000, "Session closed", "expire-session"],
  [400, -32000, `Upstream said: ${NO_SESSION}`, "expire-session"],
  [400, -32603, NO_SESSION, "expire-session"],
  [410, -32000, NO_SESSION, "expire-session"],
  [410, undefined, undefined, "expire-session"],
])("a %i with code %s and reason %s, which the probe gets too: %s", (status, code, reason, ruling) => {
  const refused = { ...PLAIN, failureClass: "refused", status, code, reason };
  expect(actionAfterProbe(refused, { lost: true, status })).toBe(ruling);
});

test("a call counts as unrun only if the probe gets the same refusal", () => {
  const refused = { ...PLAIN, failureClass: "refused", status: 400, code: -32000, reason: NO_SESSION };
  expect(actionAfterProbe(refused, { lost: true, status: 400 })).toBe("rejected");
  expect(actionAfterProbe(refused, { lost: true, status: 404 })).toBe("lose");
  expect(actionAfterProbe(refused, { lost: false })).toBe("settle");
});
