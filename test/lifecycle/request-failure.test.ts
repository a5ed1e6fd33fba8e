import { expect, test } from "vitest";
import { actionAfterProbe, actionFor, classifyFailure, isAnswer } from "../../src/lifecycle/request-failure.ts";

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
])("%s with status %s is %s, whatever its message says", (kind, status, failureClass) => {
  expect(classifyFailure({ fault: { kind, message: "transport closed" }, status }, true)).toBe(failureClass);
});

test("without a session, none can expire", () => {
  expect(classifyFailure({ fault: { kind: "http" }, status: 404 }, false)).toBe("refused");
});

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
  ["a cut after the connection's end", { cutOff: true, lingering: true }, "lose"],
])("the action after %s", (_, facts, action) => {
  expect(actionFor({ ...PLAIN, ...facts })).toBe(action);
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
])("a %i with code %s and reason %s, which the probe gets too: %s", (status, code, reason, action) => {
  const refused = { ...PLAIN, failureClass: "refused", status, code, reason };
  expect(actionAfterProbe(refused, { lost: true, status })).toBe(action);
});

test("a call counts as unrun only if the probe gets the same refusal", () => {
  const refused = { ...PLAIN, failureClass: "refused", status: 400, code: -32000, reason: NO_SESSION };
  expect(actionAfterProbe(refused, { lost: true, status: 400 })).toBe("rejected");
  expect(actionAfterProbe(refused, { lost: true, status: 404 })).toBe("lose");
  expect(actionAfterProbe(refused, { lost: false })).toBe("settle");
});
