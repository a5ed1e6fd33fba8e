import { expect, test } from "vitest";
import { redactor, valueRedactor } from "../../src/base/redact.ts";

test.for(['a b/"c', "a%20b%2F%22c", "a+b%2F%22c", 'a b/\\"c'])("a secret is masked when spelt %s", (spelling) => {
  expect(redactor(['a b/"c'])(`<${spelling}>`)).toBe("<[redacted]>");
});

test("secrets that overlap leave no part of either", () => {
  expect(redactor(["first-shared", "shared-second"])("<first-shared-second>")).toBe("<[redacted]>");
});

test("a secret of any length is masked", () => {
  const secret = "0123456789".repeat(10_000);
  expect(redactor([secret])(`<${secret}>`)).toBe("<[redacted]>");
});

test("the start of a secret is masked only at the end of unfinished text", () => {
  const redact = redactor(["hunter2"]);
  expect(redact("hunt, hunte", "unfinished")).toBe("hunt, [redacted]");
  expect(redact("hunt, hunts", "unfinished")).toBe("hunt, hunts");
  expect(redact("hunt, hunte")).toBe("hunt, hunte");
});

const part = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
const JWT = `${part({ alg: "ES256" })}.${part({ sub: "ada" })}.c2ln-bmF0_dXJl`;

test.for([
  ["a JWT", JWT],
  ["a JWT that is cut short", JWT.slice(0, 36)],
  ["an encrypted JWT", `${part({ alg: "dir", enc: "A256GCM" })}..aXY.dGV4dA.dGFn`],
  ["a named token", `upn1_${"a".repeat(43)}`],
  ["any admin token", `upk1_${"a".repeat(43)}`],
  ["a dashboard's ticket", `upkd1_1700000000000.${"a".repeat(43)}`],
])("%s is masked by its shape", ([, token]) => {
  expect(redactor([])(`server__${token}. Next`)).toBe("server__[redacted]. Next");
});

test.for(["at keyJar.get (monkeyJs.js)", `cursor ${part({ page: 2, after: "a long name of an item" })}`])(
  "%s is no token",
  (text) => expect(redactor([])(text)).toBe(text),
);

test("megabytes that only look like the start of a JWT are scanned once", () => {
  const text = "eyJ".repeat(1_000_000);
  expect(redactor([])(text)).toBe(text);
});

test("a secret with a JWT in it is masked whole after an earlier pass", () => {
  const secret = `${JWT}|password`;
  expect(redactor([secret])(valueRedactor(["cookie"])(`<${secret}>`))).toBe("<[redacted]>");
});
