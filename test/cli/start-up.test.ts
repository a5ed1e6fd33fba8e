import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { scratchFolder } from "../support/scratch.ts";
import { UPKEEP_BIN } from "../support/upkeep.ts";

const asModule = (source: string) => `data:text/javascript,${encodeURIComponent(source)}`;
const HOOK = `export function resolve(name, context, next) {
  if (/^zod\\b/.test(name)) throw new Error("zod was imported");
  return next(name, context);
}`;
const WITHOUT_ZOD = asModule(`import { register } from "node:module"; register(${JSON.stringify(asModule(HOOK))});`);

function runWithoutZod(...args: string[]) {
  const env = { ...process.env, UPKEEP_HOME: scratchFolder() };
  return spawnSync(process.execPath, ["--import", WITHOUT_ZOD, UPKEEP_BIN, ...args], {
    env,
    input: "",
    encoding: "utf8",
  });
}

test("wrap runs without zod, which only a command that reads a config loads", () => {
  const wrap = runWithoutZod("wrap", "--", process.execPath, "-e", "process.stdin.resume()");
  expect(wrap.stderr).not.toContain("zod");
  expect(wrap.status).toBe(0);
  expect(runWithoutZod("config").stderr).toContain("zod was imported");
});
