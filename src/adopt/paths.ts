import { wholeEnvironment } from "../config/variables/environment.ts";
import { locate } from "../transports/stdio/launch/program.ts";
import { THIS_SYSTEM } from "../transports/stdio/system.ts";
import { realPath } from "./find.ts";

/** Homebrew deletes a release's folder when it upgrades a program, and keeps a link to the current one under `opt`. */
export function stablePath(program: string): string {
  const linked = program.replace(/\/Cellar\/([^/]+)\/[^/]+\//, "/opt/$1/");
  return realPath(linked) === realPath(program) ? linked : program;
}

export function isOnPath(command: string, env: Record<string, string> = {}): boolean {
  const baseEnv = wholeEnvironment(process.env);
  const launch = { kind: "command", command, args: [], env, baseEnv, cwd: undefined } as const;
  return locate(command, launch, THIS_SYSTEM) !== undefined;
}
