// Runs each example of docs/library.md, and compares what it prints with its `// →` comments.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { project, ROOT, runNode } from "./support.ts";

const read = (path) => readFileSync(join(ROOT, path), "utf8");
const page = read("docs/library.md");
const TSC = [join(ROOT, "node_modules/typescript/bin/tsc"), "--strict", "--skipLibCheck", "--types", "node"];

const examples = [...page.matchAll(/^```(js|ts)\n(.*?)^```$/gms)].map(({ 1: language, 2: code, index }) => ({
  heading: page
    .slice(0, index)
    .match(/(?<=^## ).*/gm)
    .at(-1),
  language,
  code,
}));

test("every block of code is run", () => {
  expect(page.match(/^```/gm)).toHaveLength(2 * examples.length);
});

test.each(examples)("$heading", async ({ language, code }) => {
  const folder = project({ [`main.m${language}`]: code, "server.mjs": read("examples/server.mjs") });
  if (language === "ts") await runNode(folder, ...TSC, "--module", "nodenext", "--target", "es2022", "main.mts");
  const stdout = `${code.match(/(?<=\/\/ → ).*/g).join("\n")}\n`;
  expect(await runNode(folder, "main.mjs")).toEqual({ stdout, stderr: "" });
});

test("examples/library.mjs", async () => {
  expect(await runNode(ROOT, "examples/library.mjs")).toEqual({
    stdout: "exited with code 3: Out of cheese (delivery: unknown)\n2 + 3 = 5\nstopped after 1 restart\n",
    stderr: "",
  });
});
