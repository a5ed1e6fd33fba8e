import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { runUpkeep } from "../support/upkeep.ts";

test("the manual's table has every command", async () => {
  const manual = readFileSync(new URL("../../docs/cli.md", import.meta.url), "utf8");
  const listed = [...manual.matchAll(/^\| `upkeep ([a-z\\|]+)/gm)].flatMap(([, names]) => names.split("\\|"));
  const [, section] = (await runUpkeep(["--help"])).stdout.split(/^Commands:$|^ {2}help .*/m);
  expect(listed.sort()).toEqual(section.match(/(?<=^ {2})[a-z]+/gm).sort());
});
