import { expect, test } from "vitest";
import { standingAfter, whenCrowdedOut } from "../../src/lifecycle/old-sessions.ts";

const http = (status, reason?) => ({ fault: { kind: "http" }, status, reason });
const ONE_TRANSPORT = http(400, "Invalid Request: Server already initialized");

test.each([
  ["unreachable", "interrupted"],
  ["unresponsive", "interrupted"],
  ["unauthorized", "replaceable"],
  [undefined, "replaceable"],
  ["session-expired", "disowned"],
])("after %s, a session is %s", (kind, standing) => {
  expect(standingAfter(kind && { kind })).toBe(standing);
});

test.each([
  ["works, and was only interrupted", { standing: "interrupted" }, "resume"],
  ["works, though the server had denied it", { standing: "disowned" }, "resume"],
  ["works, and a new one is wanted", {}, "delete"],
  ["works, on a server with one transport", { refusal: ONE_TRANSPORT }, "resume"],
  ["works, and has a call", { busy: true }, "resume"],
  ["is refused, and has a call", { trial: http(400), busy: true }, "keep"],
  ["is refused", { trial: http(400, "Bad session"), refusal: ONE_TRANSPORT }, "delete"],
  ["is silent", { trial: { fault: { kind: "timeout" } } }, "delete"],
  ["can't be tried", { trial: "untried" }, "delete"],
  ["can't be reached", { trial: { fault: { kind: "unreachable" } } }, "keep"],
  ["gets a 502", { trial: http(502), refusal: http(503) }, "keep"],
  ["gets a proxy's 404 too", { trial: http(404, "a"), refusal: http(404, "b") }, "keep"],
])("when initialize is refused and the old session %s", (_, facts, action) => {
  expect(whenCrowdedOut({ standing: "replaceable", refusal: http(409), trial: "works", ...facts })).toBe(action);
});
