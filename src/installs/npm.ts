// npm itself is asked what `npx` would do, and `npm exec` itself installs, with its cache moved to upkeep's folder. So
// every setting applies exactly as it would have: .npmrc files, credentials, proxies, install scripts and their policy.
import { createHash } from "node:crypto";
import { existsSync, realpathSync } from "node:fs";
import { copyFile, mkdir, rm, symlink, utimes } from "node:fs/promises";
import { basename, dirname, join, normalize, relative, resolve } from "node:path";
import { FaultError } from "../lifecycle/cause.ts";
import { asObject, type JsonObject } from "../protocol/json.ts";
import { environmentOf, foldersOnPath, type Variables, variableOf } from "../transports/stdio/launch/program.ts";
import { ON_WINDOWS } from "../transports/stdio/launch/spawn.ts";
import { statOf, THIS_SYSTEM } from "../transports/stdio/system.ts";
import { type Data, writtenSince } from "./data.ts";
import { copyMissing } from "./files.ts";
import type { Inspection, Installed, Installer, Job, Order, Setup } from "./installer.ts";
import { pathsIn, readRecord } from "./layout.ts";
import type { PackageRequest } from "./request.ts";
import { LIMITS_MS, run } from "./run.ts";
import { affectsNpmInstall, digestOfSettings, hasUserInfo, linesOf } from "./settings.ts";

/** What a program sees when `npx` runs it. */
interface Seen {
  readonly cwd: string;
  readonly env: Variables;
  readonly platform: string;
}

/** This runs in the user's script shell, and so has only what sh and cmd.exe read alike. */
const PRINT_SEEN =
  'node -p "JSON.stringify({cwd:process.cwd(),env:process.env,platform:[process.platform,process.arch,process.versions.modules].join()})"';
const QUIET = { npm_config_update_notifier: "false" };
/** These are stored even where the entry has the same value, which a later start may lack. */
const ALWAYS_SET = new Set(["INIT_CWD", "NODE", "PWD"]);
const OF_THE_PROBE = /^(?:_|path|npm_lifecycle_script|npm_config_call)$/i;
const PLACEHOLDER = /\$\{([^${}?]+)\??\}/g;
const INSTALLED_LIST = join("node_modules", ".package-lock.json");

export const npm: Installer = { inspect, install, offeredVersion };

async function inspect(job: Job, launcherFile: string): Promise<Inspection> {
  const { launch, request } = job;
  if (!isNpmItself(launcherFile))
    return { setup: `${request.launcher} is a wrapper or shim, and not npm's own`, files: [], variables: [] };
  const given = environmentOf(launch, THIS_SYSTEM);
  const seen = await askNpx(job, launcherFile);
  const value = (name: string) => variableOf(seen.env, ON_WINDOWS ? name.toUpperCase() : name, THIS_SYSTEM) ?? "";
  const [project, prefix] = [value("npm_config_local_prefix"), value("npm_config_global_prefix")];
  const configs = [join(project, ".npmrc"), value("npm_config_userconfig"), value("npm_config_globalconfig")];
  const folders = ancestorsOf(resolve(launch.cwd ?? ""));
  const copies = copiesOf(request, folders, prefix);
  const lines = configs.flatMap(linesOf);
  const watched = {
    files: [
      ...configs,
      ...copies,
      value("npm_execpath"),
      ...folders.flatMap((folder) => [join(folder, "package.json"), join(folder, INSTALLED_LIST)]),
    ],
    variables: [...new Set(lines.flatMap((line) => [...line.matchAll(PLACEHOLDER)].map(([, name = ""]) => name)))],
  };
  const refuse = (reason: string) => ({ ...watched, setup: reason });

  if (copies.some((path) => existsSync(path)) || [project, seen.cwd].some((folder) => provides(folder, request)))
    return refuse(`${request.name} is installed in the project or globally`);
  if (value("npm_config_script_shell")) return refuse("npm's script-shell is set");
  const env = Object.entries(seen.env).filter(
    ([name, text]) => !OF_THE_PROBE.test(name) && (ALWAYS_SET.has(name) || text !== given[name]),
  );
  if (env.some(([, text]) => hasUserInfo(text) || job.redact(text) !== text))
    return refuse("npm would pass it a secret, which upkeep does not store");

  const settings = [
    seen.platform,
    ...lines.map((line) => line.replace(PLACEHOLDER, (_, name) => given[name] ?? "")),
    ...Object.entries(given)
      .map((pair) => pair.join("="))
      .filter((pair) => /^npm_config_/i.test(pair))
      .sort(),
  ].filter(affectsNpmInstall);
  const path = foldersOnPath(seen.env, THIS_SYSTEM);
  const setup = {
    key: digestOfSettings([request.spec, ...request.options, ...settings]),
    command: [value("npm_node_execpath"), join(dirname(value("npm_execpath")), "npm-cli.js")],
    env: { ...Object.fromEntries(env), npm_config_cache: value("npm_config_cache") },
    // The last folder that npm adds is that of its node-gyp.
    path: path.slice(0, path.findIndex((folder) => basename(folder) === "node-gyp-bin") + 1),
    cwd: seen.cwd,
  };
  return { ...watched, setup };
}

/** A wrapper may be a sandbox or a source of secrets, and a shim chooses its Node anew in each folder. */
function isNpmItself(launcherFile: string): boolean {
  if (ON_WINDOWS) return existsSync(join(dirname(launcherFile), "node_modules", "npm", "bin", "npx-cli.js"));
  return /\/bin\/np[mx]-cli\.js$/.test(realpathSync(launcherFile));
}

/** Has `npx` run a command with no package, for which it asks no registry. */
async function askNpx(job: Job, launcherFile: string): Promise<Seen> {
  const exec = /^npm/i.test(basename(launcherFile)) ? ["exec"] : [];
  const stdout = await run(job, {
    words: [launcherFile, ...exec, ...job.request.options],
    env: { npm_config_call: PRINT_SEEN },
    limitMs: LIMITS_MS.local,
  });
  const [answer, ...others] = stdout.split("\n").filter((line) => line.startsWith('{"cwd":'));
  if (answer === undefined || others.length > 0) throw unexpected("npx did not say what it would run");
  return JSON.parse(answer);
}

const unexpected = (message: string) => new FaultError({ kind: "config", message });

const ancestorsOf = (folder: string): string[] =>
  dirname(folder) === folder ? [folder] : [folder, ...ancestorsOf(dirname(folder))];

/** Where `npx` looks for a package or its program before it turns to the registry. */
function copiesOf({ name }: PackageRequest, folders: readonly string[], prefix: string): string[] {
  const local = folders.flatMap((folder) => [
    join(folder, "node_modules", name),
    join(folder, "node_modules", ".bin", name),
  ]);
  const global = ON_WINDOWS ? ["node_modules", ""] : [join("lib", "node_modules"), "bin"];
  return [...local, ...global.map((folder) => join(prefix, folder, name))];
}

/** Whether a project is the package, has a program of its name, or has it anywhere among its dependencies. */
function provides(project: string, { name }: PackageRequest): boolean {
  const manifest = manifestAt(project);
  const installed = Object.keys(packagesIn(project));
  return (
    manifest.name === name ||
    name in binsOf(manifest) ||
    installed.some((path) => path.endsWith(`node_modules/${name}`))
  );
}

const unscoped = ({ name }: JsonObject) => String(name).replace(/^@[^/]+\//, "");
const binsOf = (manifest: JsonObject): JsonObject =>
  typeof manifest.bin === "string" ? { [unscoped(manifest)]: manifest.bin } : asObject(manifest.bin);

/** `npx` runs a package's only program, or else the one that is named after it. */
export function defaultBin(manifest: JsonObject): string | undefined {
  const bins = binsOf(manifest);
  const [first] = Object.keys(bins);
  if (first !== undefined && new Set(Object.values(bins)).size === 1) return basename(first);
  return unscoped(manifest) in bins ? unscoped(manifest) : undefined;
}

/** The folder in a cache where `npx` installs a spec. */
const treeIn = (cache: string, spec: string) =>
  join(cache, "_npx", createHash("sha512").update(spec).digest("hex").slice(0, 16));

const packagesIn = (tree: string) => asObject(readRecord(join(tree, INSTALLED_LIST)).packages);

/** Another registry may have another package under the same name and version. Only hashes of one kind can show that. */
function hashesDiffer(trees: readonly string[], name: string): boolean {
  const [ours, theirs] = trees.map((tree) => {
    const { integrity } = asObject(packagesIn(tree)[`node_modules/${name}`]);
    const [algorithm, digest] = String(integrity).split(/[- ]/);
    return { algorithm, digest };
  });
  return ours?.algorithm === theirs?.algorithm && ours?.digest !== theirs?.digest;
}

const manifestAt = (folder: string) => readRecord(join(folder, "package.json"));
const manifestIn = (tree: string, name: string) => manifestAt(join(tree, "node_modules", name));

async function install(job: Job, setup: Setup, { folder, wanted, previous }: Order): Promise<Installed> {
  const { name, options } = job.request;
  const cache = setup.env.npm_config_cache ?? "";
  const isRepair = typeof wanted === "object";
  const spec = isRepair ? `${name}@${wanted.version}` : job.request.spec;
  const tree = treeIn(folder, spec);
  const ownTree = previous && pathsIn(join(previous, "_npx"))[0];
  // Once upkeep has run the package, the data in the launcher's copy is out of date.
  const npxTree = !ownTree && wanted === "first" && treeIn(cache, spec);
  await mkdir(tree, { recursive: true });
  if (ownTree && isRepair) await copyLock(ownTree, tree);
  if (npxTree) await copyTree(npxTree, tree, job.signal);

  const downloads = join(folder, "_cacache");
  await shareDownloads(join(cache, "_cacache"), downloads);
  const freshness = isRepair ? ["--prefer-offline"] : wanted === "newest" ? ["--prefer-online"] : [];
  try {
    const flags = [...options, ...freshness, `--cache=${folder}`, `--logs-dir=${join(cache, "_logs")}`];
    const words = [...setup.command, "exec", ...flags, `--package=${spec}`, "--", "node", "--version"];
    await run(job, { words, env: QUIET, limitMs: LIMITS_MS.install });
  } finally {
    // This removes the link, and does not follow it.
    await rm(downloads, { recursive: true, force: true });
  }

  const manifest = manifestIn(tree, name);
  const { version } = manifest;
  if (typeof version !== "string") throw unexpected(`npm did not install ${name} where upkeep expected it`);
  const isCopy = npxTree && manifestIn(npxTree, name).version === version;
  const copiedData = isCopy ? await copyData(npxTree, tree, job) : [];
  const isSameRelease = (other: string) =>
    manifestIn(other, name).version === version && !hashesDiffer([tree, other], name);
  return {
    version,
    packages: Object.entries(packagesIn(tree)).map(([path, entry]) => `${path} ${asObject(entry).version}`),
    bins: relative(folder, join(tree, "node_modules", ".bin")),
    bin: defaultBin(manifest),
    data: ownTree && (isRepair || isSameRelease(ownTree)) ? dataBetween(ownTree, tree, name) : undefined,
    copiedData,
  };
}

/** Resolves to the copies of what the server has written since `npx` installed it. */
async function copyData(npxTree: string, tree: string, { request: { name }, signal }: Job): Promise<string[]> {
  const data = dataBetween(npxTree, tree, name);
  // The whole tree was not copied if `npx` was busy with it.
  await copyMissing(join(data.from, name), join(data.to, name), signal).catch(() => signal.throwIfAborted());
  // npm writes these after the install scripts, and may write some of them again at a later start.
  const records = ["package.json", "package-lock.json", INSTALLED_LIST];
  const installedAt = Math.min(...records.map((file) => statOf(join(npxTree, file))?.mtimeMs ?? Infinity));
  return writtenSince(installedAt, data);
}

/** A server may keep its data in any of its packages. That of one which has changed or gone stays behind. */
function dataBetween(earlier: string, tree: string, name: string): Data {
  const versionIn = (root: string, path: string) => manifestAt(join(root, path)).version;
  const paths = Object.keys({ ...packagesIn(earlier), ...packagesIn(tree) });
  // Damage may have taken a manifest, so only another version counts.
  const changed = paths.filter((path) => ![undefined, versionIn(tree, path)].includes(versionIn(earlier, path)));
  const except = [...changed, INSTALLED_LIST, join("node_modules", ".bin")].map((path) =>
    relative("node_modules", path),
  );
  return { from: join(earlier, "node_modules"), to: join(tree, "node_modules"), own: normalize(name), except };
}

/** The lock file brings back the same dependencies. npm passes over one that is damaged too. */
async function copyLock(from: string, to: string): Promise<void> {
  const { dependencies } = manifestAt(from);
  for (const file of dependencies ? ["package.json", "package-lock.json"] : [])
    await copyFile(join(from, file), join(to, file)).catch(() => {});
}

/** Starts from what `npx` has installed already: that is what it would run, and it needs no download. */
async function copyTree(from: string, to: string, signal: AbortSignal): Promise<void> {
  // npm writes this list last, and trusts it only if no folder is newer.
  if (!existsSync(join(from, INSTALLED_LIST)) || existsSync(join(from, "concurrency.lock"))) return;
  await copyMissing(from, to, signal);
  await utimes(join(to, INSTALLED_LIST), new Date(), new Date());
}

/** On Windows this is a junction, which needs no privilege. Without the link, npm downloads anew. */
async function shareDownloads(userFolder: string, link: string): Promise<void> {
  await mkdir(userFolder, { recursive: true })
    .then(() => symlink(userFolder, link, "junction"))
    .catch(() => {});
}

async function offeredVersion(job: Job, { command }: Setup): Promise<string | undefined> {
  const { spec, options } = job.request;
  const flags = [...options.filter((option) => option !== "--silent"), "--json", "--prefer-online"];
  const stdout = await run(job, {
    words: [...command, "view", ...flags, spec, "version"],
    env: QUIET,
    limitMs: LIMITS_MS.query,
  });
  // A range gives a list. If its last version is not the one that npm would choose, that costs only a needless install.
  return [...stdout.matchAll(/"(\d+\.\d+\.\d+[^"]*)"/g)].at(-1)?.[1];
}
