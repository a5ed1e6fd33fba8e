import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";

const path = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));
const FLAGS = "--ignoreConfig --noEmit --strict --skipLibCheck --allowImportingTsExtensions --module nodenext";

test("a shape that differs from the type it describes does not compile", () => {
  const tsc = path("../../node_modules/typescript/bin/tsc");
  const args = [tsc, ...FLAGS.split(" "), path("shape-drift.fixture.ts")];
  expect(spawnSync(process.execPath, args, { encoding: "utf8" })).toMatchObject({ status: 0, stdout: "" });
});
