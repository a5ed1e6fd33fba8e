import { expect, test } from "vitest";
import {
  fallbackAfter,
  interpretDiscover,
  isRejection,
  isTransportMismatch,
  rankFaults,
} from "../../src/lifecycle/eras.ts";
import { CRASH } from "./scenario.ts";

const PROTOCOL = { kind: "protocol" };
const http = (status, retryAfterMs = 0) => ({ status, fault: { kind: "http", status, retryAfterMs } });
const offers = (modern, legacy) => ({ offers: { modern, legacy } });

test.each([
  ["a result that offers both eras", "modern", { response: "result", ...offers(true, true) }],
  ["a result that offers only legacy versions", "legacy", { response: "result", ...offers(false, true) }],
  ["a result that offers no known version", "failed", { response: "result", ...offers(false, false) }],
  ["a result that lists no versions", "legacy", { response: "result" }],
  [
    "an error that offers a legacy version",
    "legacy",
    { response: "error", hasModernError: true, ...offers(true, true) },
  ],
  ["an error that offers only the version that it refused", "failed", { response: "error", ...offers(true, false) }],
  ["a modern error", "failed", { ...http(400), hasModernError: true }],
  ["any other error", "legacy", { response: "error" }],
  ["a 400", "legacy", http(400)],
  ["a 429", "failed", http(429)],
  ["a 500", "unclear", http(500)],
  ["a 503 with Retry-After", "failed", http(503, 1_000)],
  ["an accepted POST with no response", "unclear", {}],
  ["an exit", "failed", { fault: CRASH }],
])("in reply to server/discover, %s means %s", (_, meaning, reply) => {
  expect(interpretDiscover({ hasModernError: false, fault: PROTOCOL, ...reply })).toBe(meaning);
});

test.each([
  [{ response: "error" }, true],
  [{ response: "result" }, false],
  [{ status: 400 }, true],
  [{ status: 403 }, true],
  [{ status: 401 }, false],
  [{ status: 429 }, false],
  [{ status: 500 }, false],
  [{}, false],
])("%j is a rejection: %s", (reply, rejection) => {
  expect(isRejection(reply)).toBe(rejection);
});

const DIED_ON_DISCOVER = { transport: "stdio", fault: CRASH, exposedToDiscover: true };

test.each([
  ["an exit on server/discover", "legacy-era", DIED_ON_DISCOVER],
  ["a closed pipe on server/discover", "legacy-era", { ...DIED_ON_DISCOVER, fault: { kind: "stream-closed" } }],
  ["an exit where the config names the era", undefined, { ...DIED_ON_DISCOVER, eraIsFixed: true }],
  ["an exit that server/discover did not cause", undefined, { ...DIED_ON_DISCOVER, exposedToDiscover: false }],
  ["a refusal by a live process", undefined, { ...DIED_ON_DISCOVER, fault: PROTOCOL }],
  ["a 405 for initialize", "sse", { transport: "http", initializeStatus: 405 }],
  ["a 500 for initialize", undefined, { transport: "http", initializeStatus: 500 }],
  ["a 405 on a configured transport", undefined, { transport: "http", initializeStatus: 405, transportIsFixed: true }],
  ["a 404 for the event stream", "http", { transport: "sse", ...http(404) }],
  ["an event stream that is not MCP", "http", { transport: "sse" }],
  ["a 503 for the event stream", undefined, { transport: "sse", ...http(503) }],
  ["a 404 for a configured event stream", undefined, { transport: "sse", ...http(404), transportIsFixed: true }],
])("after %s, the fallback is %s", (_, fallback, handshake) => {
  expect(fallbackAfter({ fault: PROTOCOL, ...handshake })).toBe(fallback);
});

test("only 400, 404 and 405 suggest the older transport", () => {
  expect([undefined, 400, 401, 403, 404, 405, 429, 500].filter(isTransportMismatch)).toEqual([400, 404, 405]);
});

test("a fallback's fault wins, except over a 401", () => {
  const [http, tls, unauthorized] = ["http", "tls", "unauthorized"].map((kind) => ({ kind }));
  expect(rankFaults(http, tls)).toEqual([tls, http]);
  expect(rankFaults(unauthorized, http)).toEqual([unauthorized, http]);
});
