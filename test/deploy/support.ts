import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

export const pathTo = (inProject: string) => fileURLToPath(new URL(`../../${inProject}`, import.meta.url));
export const read = (inProject: string) => readFileSync(pathTo(inProject), "utf8");

/** Runs a program to its end. If it is missing, the error names its Debian package. */
export function run(program: string, debianPackage: string, args: string[], input?: string) {
  const { error, status, stdout, stderr } = spawnSync(program, args, { input, encoding: "utf8", timeout: 20_000 });
  if (error)
    throw new Error(`These tests need ${program} (${error.message}). On Debian: apt-get install ${debianPackage}`);
  return { status, output: stdout + stderr };
}
