import { expect, test } from "vitest";
import { redactor } from "../../src/base/redact.ts";
import { secretsOfArguments, secretsOfUrl, secretsOfVariables } from "../../src/config/secrets.ts";

test.each([
  ["JSON in a variable", secretsOfVariables({ HEADERS: '{"Authorization":"Bearer hunter22"}' }), "hunter22"],
  ["a connection string", secretsOfVariables({ CONN: "Server=x;Password=hunter22;User=a" }), "hunter22"],
  ["a Java option", secretsOfVariables({ JAVA_OPTS: "-Ddb.password=hunter22" }), "hunter22"],
  ["an unescaped URL password", secretsOfVariables({ DB: "postgres://u:p#ss/word@h/db" }), "p#ss/word"],
  ["-u USER:PASSWORD", secretsOfArguments(["curl", "-u", "me:hunter22"]), "hunter22"],
  ["--header", secretsOfArguments(["proxy", "--header", "X-Tenant-Code: hunter22"]), "hunter22"],
  ["a plain word under a secret's name", secretsOfUrl("https://example.com/?key=swordfish"), "swordfish"],
])("a secret in %s is masked", (_, secrets, secret) => {
  expect(redactor(secrets)(`bad login: ${secret}!`)).toBe("bad login: [redacted]!");
});

test("ordinary words in a query, and a container's user id, are left alone", () => {
  const secrets = [...secretsOfUrl("https://example.com/?mode=error"), ...secretsOfArguments(["-u", "1000:1000"])];
  expect(redactor(secrets)("error 1000")).toBe("error 1000");
});
