import { expect, test } from "vitest";
import { FaultError } from "../../src/lifecycle/cause.ts";
import { classifyError } from "../../src/lifecycle/classify-error.ts";

const coded = (code: unknown, message = "") => Object.assign(new Error(message), { code });
const wrapped = (error: Error, depth: number): Error =>
  Array.from({ length: depth }).reduce<Error>((cause) => new Error("", { cause }), error);

test.each([
  ["EPIPE", "stream-closed"],
  ["ECONNRESET", "stream-closed"],
  ["ERR_STREAM_DESTROYED", "stream-closed"],
  ["UND_ERR_SOCKET", "stream-closed"],
  ["ECONNREFUSED", "unreachable"],
  ["ENOTFOUND", "unreachable"],
  ["CERT_HAS_EXPIRED", "tls"],
  ["ERR_TLS_CERT_ALTNAME_INVALID", "tls"],
])("%s with an empty message is recognised as %s", (code, kind) => {
  const error = coded(code);
  expect(classifyError(error)).toEqual({ kind, code, error, message: expect.stringContaining(code) });
});

test("a closed pipe deep in a cyclic cause chain is recognised", () => {
  const loop = new AggregateError([]);
  const top = wrapped(loop, 100);
  loop.cause = top;
  expect(classifyError(top)).toBeUndefined();
  loop.errors.push(loop, top, wrapped(coded("EPIPE"), 100));
  expect(classifyError(top)).toMatchObject({ kind: "stream-closed", code: "EPIPE" });
});

test("the nearest code wins", () => {
  const error = new AggregateError([wrapped(coded("EPIPE"), 1), coded("ECONNREFUSED")]);
  expect(classifyError(error)?.kind).toBe("unreachable");
});

test("a fault that was thrown comes back as it was", () => {
  const fault = { kind: "config", message: "bad" } as const;
  expect(classifyError(wrapped(new FaultError(fault), 2))).toBe(fault);
});

test.each([
  new Error("write EPIPE: transport closed, ECONNREFUSED"),
  Object.assign(new Error(), { name: "SocketError" }),
  new (class ConnectionClosedError extends Error {})(),
  Object.assign(new Error(), { name: "AggregateError", errors: [coded("EPIPE")] }),
  coded("EPIPELINE"),
  coded("ERR_STREAM_NULL_VALUES"),
  coded(-32000, "Connection closed"),
  "EPIPE",
  null,
])("an unrelated error with a similar name or message is not recognised (%#)", (error) => {
  expect(classifyError(error)).toBeUndefined();
});

test("an endless chain is given up", () => {
  const endless = (): object => Object.defineProperty({}, "cause", { get: endless });
  expect(classifyError(endless())).toBeUndefined();
});

test("throwing getters and revoked proxies hide nothing else", () => {
  const { proxy, revoke } = Proxy.revocable({}, {});
  revoke();
  const touchy = Object.defineProperty(new Error("", { cause: coded("EPIPE") }), "code", {
    get() {
      throw new Error("no");
    },
  });
  expect(classifyError(new AggregateError([proxy, touchy]))?.kind).toBe("stream-closed");
});
