import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT, runNode } from "./support.ts";

export const read = (path) => readFileSync(join(ROOT, path), "utf8");

/** Every block of code in a page of the manual, with the heading that it is under. */
export function examplesIn(path) {
  const page = read(path);
  return [...page.matchAll(/^```(\w*)\n(.*?)^```$/gms)].map(({ 1: language, 2: code, index }) => ({
    heading: page
      .slice(0, index)
      .match(/(?<=^## ).*/gm)
      .at(-1),
    language,
    code,
  }));
}

const TSC = join(ROOT, "node_modules/typescript/bin/tsc");
const STRICT = "--strict --noUncheckedIndexedAccess --skipLibCheck --module nodenext --target es2022 --types node";

/** Compiles files of a user's project, and resolves to the compiler's complaints. */
export function compile(folder, ...args) {
  return runNode(folder, TSC, ...STRICT.split(" "), ...args).then(
    ({ stdout }) => stdout,
    (error) => error.stdout || error.message,
  );
}
