import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { redactor } from "../../src/base/redact.ts";
import { effectiveConfig } from "../../src/config/effective.ts";
import { readConfig } from "../../src/config/read.ts";
import { secretsOfArguments, secretsOfUrl, secretsOfVariables } from "../../src/config/variables/secrets.ts";

test.each([
  ["JSON in a variable", secretsOfVariables({ HEADERS: '{"Authorization":"Bearer hunter22"}' }), "hunter22"],
  ["a connection string", secretsOfVariables({ CONN: "Server=x;Password=hunter22;User=a" }), "hunter22"],
  ["a numbered variable", secretsOfVariables({ API_KEY2: "hunter22" }), "hunter22"],
  ["a name in one word", secretsOfVariables({ TS_AUTHKEY: "hunter22" }), "hunter22"],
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

const [key = "", cert = ""] = ["key", "cert"].map((name) =>
  readFileSync(new URL(`../fixtures/tls/${name}.pem`, import.meta.url), "utf8"),
);
const keyBody = key.replace(/-----.*-----/g, "").trim();
const keyInBase64 = Buffer.from(key).toString("base64");

function shown(keys: object): string {
  const config = { mcpServers: { a: { url: "https://example.com/mcp", ...keys } } };
  return JSON.stringify(effectiveConfig(readConfig(config, { env: {}, folder: "/", locate: String }), []));
}

test.each([
  ["in the CA's file", { ca: cert + key }, "BEGIN CERTIFICATE"],
  ["without its first line", { cert, key: keyBody }, "nor PEM text"],
  ["in base64", { oauth: { clientId: "a", privateKey: keyInBase64 } }, "nor PEM text"],
])("a private key %s is not shown", (_, keys, expected) => {
  expect(shown(keys)).toContain(expected);
  for (const text of [keyBody, keyInBase64]) expect(shown(keys)).not.toContain(text.slice(0, 40));
});

test("a key file that is missing is named, however long its path", () => {
  const file = `/${"folder/".repeat(10)}key.pem`;
  expect(shown({ cert, key: file })).toContain("key.pem does not exist");
});
