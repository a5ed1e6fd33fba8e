// Where the system will look for a launch's program, and with what environment it will run.
import { posix, win32 } from "node:path";
import type { CommandLaunch } from "../../../config/settings.ts";
import type { System } from "../system.ts";

export type Variables = Readonly<Record<string, string>>;

/** Where Node looks when the environment has no PATH. */
const POSIX_FALLBACK_PATH = "/usr/bin:/bin";
const FALLBACK_PATHEXT = ".COM;.EXE;.BAT;.CMD";
const ENV_SHEBANG = /^#!\s*\/usr\/bin\/env\s+(?:-S\s+)?(\w[\w.+-]*)(?:[ \t]|$)/;
const CONTAINER_ENGINES = new Set(["docker", "podman"]);

export const pathsOf = ({ platform }: System) => (platform === "win32" ? win32 : posix);

/**
 * Merges variables. On Windows names ignore case, and given both `Path` and `PATH` Node would keep the one that sorts
 * first.
 */
export function overlaid(base: Variables, over: Variables, { platform }: System): Variables {
  if (platform !== "win32") return { ...base, ...over };
  const entries = [...Object.entries(base), ...Object.entries(over)];
  return Object.fromEntries(new Map(entries.map((entry) => [entry[0].toUpperCase(), entry])).values());
}

export const environmentOf = ({ baseEnv, env }: CommandLaunch, system: System) => overlaid(baseEnv, env, system);

/** `name` is in upper case. */
export function variableOf(env: Variables, name: string, { platform }: System): string | undefined {
  return platform === "win32" ? Object.entries(env).findLast(([key]) => key.toUpperCase() === name)?.[1] : env[name];
}

export function foldersOnPath(env: Variables, system: System): string[] {
  const path = variableOf(env, "PATH", system);
  if (system.platform !== "win32") return (path ?? POSIX_FALLBACK_PATH).split(":");
  return (path ?? "").replaceAll('"', "").split(";").filter(Boolean);
}

export const isBareName = (command: string, system: System) => pathsOf(system).basename(command) === command;

/** The file that `program` names. A bare name is looked for in `folders`, by default those on the launch's PATH. */
export function locate(
  program: string,
  launch: CommandLaunch,
  system: System,
  folders?: readonly string[],
): string | undefined {
  const env = environmentOf(launch, system);
  const onWindows = system.platform === "win32";
  // Windows looks in the working directory first, and takes `npx` for `npx.cmd`.
  const searchFolders = folders ?? [...(onWindows ? [""] : []), ...foldersOnPath(env, system)];
  const endings = onWindows ? [...(variableOf(env, "PATHEXT", system) ?? FALLBACK_PATHEXT).split(";"), ""] : [""];
  const name = onWindows ? program.replaceAll('"', "") : program;
  return (isBareName(name, system) ? searchFolders : [""])
    .flatMap((folder) => endings.map((ending) => pathsOf(system).resolve(launch.cwd ?? "", folder, name + ending)))
    .find((file) => system.isFile(file));
}

/** The name that a launch needs on its PATH and lacks: its command, or the `node` of a `#!/usr/bin/env node`. */
export function missingProgram(launch: CommandLaunch, system: System): string | undefined {
  const file = locate(launch.command, launch, system);
  if (file === undefined) return isBareName(launch.command, system) ? launch.command : undefined;
  const interpreter = system.platform === "win32" ? undefined : ENV_SHEBANG.exec(system.firstLine(file))?.[1];
  return interpreter && !locate(interpreter, launch, system) ? interpreter : undefined;
}

/** Under WSL, `docker.exe` does not count, because it could not write a `--cidfile` to a Linux path. */
export function isContainerEngine(command: string, system: System): boolean {
  const name = pathsOf(system).basename(command);
  return CONTAINER_ENGINES.has(system.platform === "win32" ? name.toLowerCase().replace(/\.exe$/, "") : name);
}
