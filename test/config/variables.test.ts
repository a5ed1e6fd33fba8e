// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the config's own placeholders
import { dirname } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { readEntry } from "../../src/config/entry.ts";
import { formatTemplate } from "../../src/config/variables/placeholders.ts";
import { Variables, variablesOf } from "../../src/config/variables/variables.ts";
import { saveAs } from "./support.ts";

const expand = (text: string) => new Variables({ V: "v" }, { project: "/srv/shop" }).expand(text, []);

test.each([
  ["$${V} $$${V} $$$${V}", "${V} $v $${V}"],
  ["${NOPE:-${V}} ${NOPE:-{}}", "v {}"],
  ["${1} ${V%.txt} ${v:0:2} $$ ${", "${1} ${V%.txt} ${v:0:2} $$ ${"],
  ["${workspaceFolder} ${workspaceFolderBasename} <${optional:NOPE}>", "/srv/shop shop <>"],
])("%s expands to %s", (text, expected) => {
  expect(expand(text)).toBe(expected);
});

test("any text around a variable can be escaped so that it stays as it is", () => {
  const text = fc.string({ unit: fc.constantFrom("$", "{", "}", "V", ":-", "${", "env:") });
  fc.assert(
    fc.property(text, text, (before, after) => {
      expect(expand(formatTemplate([before, { source: "env", name: "V" }, after]))).toBe(`${before}v${after}`);
    }),
    { seed: 1, numRuns: 2_000 },
  );
});

test("an entry's variables are those that it takes from outside", () => {
  const args = ["${OWN}", "$${ESCAPED}", "${userHome}", "${input:api-key}", "${A:-${B}}", 1];
  expect(variablesOf({ args, env: { OWN: "${C}", D: "${optional:D}" } })).toEqual([..."ABCD", "UPKEEP_INPUT_API_KEY"]);
  expect(variablesOf(null)).toEqual([]);
});

test("an envFile is read as Windows saves it, and a file's text is a secret", () => {
  const dotenv = Buffer.from("\ufeffA=1\r\nB='${A}'\r\n", "utf16le");
  const folder = dirname(saveAs(".env", dotenv, { code: "hunter2\n" }));
  const spec = readEntry("s", { command: "x", args: ["${A}", "${file:code}"], envFile: ".env" }, { env: {}, folder });
  expect(spec).toMatchObject({ launch: { args: ["1", "hunter2"], env: { A: "1", B: "${A}" } }, secrets: ["hunter2"] });
});

test.each([
  ["project", { cwd: "/srv/shop", args: ["/srv/shop", "given"] }],
  ["shared", { cwd: undefined, args: [process.cwd(), "given"] }],
])("a client's variables fix an entry, with isolation %s", (isolation, launch) => {
  const entry = { command: "x", args: ["${workspaceFolder}", "${input:key}"], isolation, lazy: true };
  const spec = readEntry("s", entry, { env: {}, folder: "/" });
  expect(spec).toMatchObject({ launch: { kind: "broken" }, settings: { isolation, lazy: true } });
  expect(spec.adapt?.({ folder: "/srv/shop", env: { UPKEEP_INPUT_KEY: "given" } })).toMatchObject({ launch });
});
