// An app that was started from the desktop has a PATH without what the user's shell adds: nvm, Homebrew, uv.
import type { CommandLaunch } from "../../../config/settings.ts";
import type { System } from "../system.ts";
import type { ShellResult } from "./login-shell.ts";
import { environmentOf, foldersOnPath, isBareName, locate, overlaid, pathsOf, variableOf } from "./program.ts";

/** Gets the login shell's PATH. A cached result is used if `suffices` accepts it. */
export type AskShell = (suffices: (folders: readonly string[]) => boolean) => Promise<ShellResult>;

/** Where an unsuccessful search looked, beyond the launch's own PATH. */
export interface FailedSearch {
  /** Undefined on Windows, where no profile makes the PATH. */
  readonly shell: ShellResult | undefined;
  readonly folders: readonly string[];
}

/** Each entry is an environment variable and a path below the folder that it names. */
const USUAL_ON_WINDOWS = [
  ["PROGRAMFILES", "nodejs"],
  ["APPDATA", "npm"],
  ["USERPROFILE", ".local/bin"],
  ["USERPROFILE", "scoop/shims"],
  ["LOCALAPPDATA", "Microsoft/WinGet/Links"],
] as const;
const USUAL_IN_HOME = [".local/bin", ".cargo/bin", ".bun/bin", ".deno/bin", ".volta/bin"];
const USUAL_ON_MACOS = ["/opt/homebrew/bin", "/usr/local/bin"];
const USUAL_ELSEWHERE = ["/home/linuxbrew/.linuxbrew/bin", "/usr/local/bin"];

/** Looks for a program beyond the launch's PATH. If it is found, the launch that comes back has a PATH that holds it. */
export async function search(
  program: string,
  launch: CommandLaunch,
  system: System,
  askShell: AskShell,
): Promise<{ launch: CommandLaunch; failedSearch?: FailedSearch }> {
  const { dirname, delimiter, resolve } = pathsOf(system);
  const holds = (folders: readonly string[]) => locate(program, launch, system, folders) !== undefined;
  // The script's own folder is tried first for its interpreter: that is where nvm puts the Node for this `npx`.
  const beside = isBareName(launch.command, system) ? [] : [dirname(resolve(launch.cwd ?? "", launch.command))];
  const shell = system.platform === "win32" || holds(beside) ? undefined : await askShell(holds);
  const shellFolders = shell?.folders ?? [];
  const nodeFolder = dirname(system.execPath);
  const folders = [...new Set([nodeFolder, ...usualFolders(launch, system)])];
  const folder = [...beside, ...shellFolders, ...folders].find((each) => holds([each]));
  if (folder === undefined) return { launch, failedSearch: { shell, folders } };

  const given = foldersOnPath(environmentOf(launch, system), system);
  const chosen = variableOf(launch.env, "PATH", system) === undefined ? [] : given;
  const PATH = [...new Set([...chosen, ...shellFolders, folder, ...given, nodeFolder])].join(delimiter);
  return { launch: { ...launch, env: overlaid(launch.env, { PATH }, system) } };
}

function usualFolders({ baseEnv }: CommandLaunch, system: System): string[] {
  const below = (variable: string, path: string) => {
    const root = variableOf(baseEnv, variable, system);
    return root ? [pathsOf(system).join(root, path)] : [];
  };
  if (system.platform === "win32") return USUAL_ON_WINDOWS.flatMap(([variable, path]) => below(variable, path));
  const shared = system.platform === "darwin" ? USUAL_ON_MACOS : USUAL_ELSEWHERE;
  return [...USUAL_IN_HOME.flatMap((path) => below("HOME", path)), ...shared];
}
