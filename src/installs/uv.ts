// `uv tool install` resolves as `uvx` does: with the user's and the system's settings, and none of a project's.
import { existsSync, realpathSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, delimiter, dirname, isAbsolute, join, relative, resolve } from "node:path";
import { FaultError } from "../lifecycle/cause.ts";
import { environmentOf, foldersOnPath, type Variables, variableOf } from "../transports/stdio/launch/program.ts";
import { ON_WINDOWS } from "../transports/stdio/launch/spawn.ts";
import { THIS_SYSTEM } from "../transports/stdio/system.ts";
import {
  type Inspection,
  type Installed,
  type Installer,
  interpreterOf,
  type Job,
  type Order,
  type Setup,
} from "./installer.ts";
import { pathsIn } from "./layout.ts";
import { LIMITS_MS, run } from "./run.ts";
import { digestOfSettings, linesOf } from "./settings.ts";

/** These have uv read files or change folders at each run. */
const UNMANAGED_VARIABLE = /^UV_(?:ENV_FILE|CONSTRAINT|OVERRIDE|EXCLUDE|BUILD_CONSTRAINT|WORKING_DIR\w*)$/i;
const PINS_FILE = "pins.txt";

export const uv: Installer = { inspect, install };

const normalized = (name: string) => name.toLowerCase().replace(/[-_.]+/g, "-");

async function inspect(job: Job, launcherFile: string): Promise<Inspection> {
  const { launch, request } = job;
  const given = environmentOf(launch, THIS_SYSTEM);
  const launcher = realpathSync(launcherFile);
  const program = join(dirname(launcher), ON_WINDOWS ? "uv.exe" : "uv");
  const configs = configFiles(given, launch.cwd);
  const refuse = (reason: string, files: string[] = []) => ({ setup: reason, files, variables: [] });

  if (!/^uvx?(?:\.exe)?$/i.test(basename(launcher)) || THIS_SYSTEM.firstLine(launcher).startsWith("#!"))
    return refuse(`${request.launcher} is a wrapper or shim, and not uv's own`);
  const variables = Object.entries(given).filter(([name]) => /^UV_/i.test(name));
  const isRelative = (name: string, value: string) =>
    value.startsWith(".") || (name === "UV_FIND_LINKS" && !isAbsolute(value) && !URL.canParse(value));
  const [unmanaged] = variables.find(([name, value]) => UNMANAGED_VARIABLE.test(name) || isRelative(name, value)) ?? [];
  if (unmanaged) return refuse(`${unmanaged} is set`);

  const tools = await run(job, { words: [program, "tool", "dir", "--color=never"], limitMs: LIMITS_MS.local });
  const copy = join(tools.trim(), normalized(request.name));
  const files = [...configs, copy];
  if (existsSync(copy) && !request.spec.endsWith("@latest"))
    return refuse(`${request.name} is installed as a uv tool`, files);

  const settings = [...configs.flatMap(linesOf), ...variables.map((pair) => pair.join("=")).sort()];
  const platform = [process.platform, process.arch, interpreterOf(request, launch)].join();
  const key = digestOfSettings([request.spec, ...request.options, platform, ...settings]);
  // `uvx` starts the program through a shell, which sets PWD.
  const env = { UV: program, ...(!ON_WINDOWS && { PWD: realpathSync(resolve(launch.cwd ?? "")) }) };
  return { setup: { key, command: [program], env, path: [] }, files, variables: [] };
}

/** The user's and the system's settings, and the Python that the user has pinned for every folder. */
function configFiles(env: Variables, cwd = ""): string[] {
  const value = (name: string) => variableOf(env, name, THIS_SYSTEM);
  const user = ON_WINDOWS ? value("APPDATA") : value("XDG_CONFIG_HOME") || join(value("HOME") || homedir(), ".config");
  const system = ON_WINDOWS ? [value("PROGRAMDATA")] : [...(value("XDG_CONFIG_DIRS") || "/etc/xdg").split(":"), "/etc"];
  const named = value("UV_CONFIG_FILE");
  return [
    ...(named ? [resolve(cwd, named)] : []),
    ...[user, ...system].flatMap((folder) => (folder ? join(folder, "uv", "uv.toml") : [])),
    ...(user ? [join(user, "uv", ".python-version")] : []),
  ];
}

async function install(job: Job, setup: Setup, { folder, wanted }: Order): Promise<Installed> {
  const { name, spec, options } = job.request;
  const pins = join(folder, PINS_FILE);
  const links = join(folder, ".bin");
  // Otherwise uv would tell the user to put this folder on their PATH.
  const PATH = [...foldersOnPath(environmentOf(job.launch, THIS_SYSTEM), THIS_SYSTEM), links].join(delimiter);
  const installWith = (...words: string[]) =>
    run(job, {
      // With links into uv's cache, damage to one install would reach the cache, and so its repair too.
      words: [...setup.command, "tool", "install", ...options, "--link-mode=copy", ...words],
      env: { UV_TOOL_DIR: folder, UV_TOOL_BIN_DIR: links, PATH },
      limitMs: LIMITS_MS.install,
    });
  if (typeof wanted === "object") {
    const earlier = linesOf(join(wanted.damagedFolder, PINS_FILE)).filter((line) => /^[\w-]+==[\w.!+]+$/.test(line));
    await writeFile(pins, [`${name}==${wanted.version}`, ...earlier].join("\n"));
    const same = [`--constraints=${pins}`, spec.replace(/@latest$/, "")];
    await installWith("--offline", ...same).catch(() => installWith(...same));
  } else {
    await installWith(...(wanted === "newest" ? ["--refresh"] : []), spec);
  }

  const environment = join(folder, normalized(name));
  const packages = packagesIn(environment);
  const version = packages.get(normalized(name));
  if (!version)
    throw new FaultError({ kind: "config", message: `uv did not install ${name} where upkeep expected it` });
  const lines = [...packages].map((pair) => pair.join("=="));
  await writeFile(pins, lines.join("\n"));
  const [from] = typeof wanted === "object" ? siteFoldersIn(join(wanted.damagedFolder, normalized(name))) : [];
  const [to] = siteFoldersIn(environment);
  return {
    version,
    packages: lines,
    bins: relative(folder, join(environment, ON_WINDOWS ? "Scripts" : "bin")),
    data: from && to ? { from, to, except: [] } : undefined,
  };
}

function siteFoldersIn(environment: string): string[] {
  const libraries = ON_WINDOWS ? [join(environment, "Lib")] : pathsIn(join(environment, "lib"));
  return libraries.map((library) => join(library, "site-packages"));
}

/** The version of each package in a virtual environment. */
function packagesIn(environment: string): Map<string, string> {
  const found = siteFoldersIn(environment)
    .flatMap((site) => pathsIn(site))
    .map((path) => /^(.+)-([^-]+)\.dist-info$/.exec(basename(path)) ?? []);
  return new Map(found.flatMap(([, name, version]) => (name && version ? [[normalized(name), version]] : [])));
}
