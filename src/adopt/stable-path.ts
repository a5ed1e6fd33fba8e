import { realPath } from "./find.ts";

/** Homebrew deletes a release's folder when it upgrades a program, and keeps a link to the current one under `opt`. */
export function stablePath(program: string): string {
  const linked = program.replace(/\/Cellar\/([^/]+)\/[^/]+\//, "/opt/$1/");
  return realPath(linked) === realPath(program) ? linked : program;
}
