import { homedir } from "node:os";
import { resolve } from "node:path";
import { baseEnvironment, type Environment } from "./environment.ts";
import { formatPath, KeyError, type KeyPath, type Locate } from "./error.ts";
import { type CheckedLaunch, commandLaunch, urlLaunch } from "./launch.ts";
import { applyLayer } from "./layers.ts";
import { check, type GivenLaunch, type GivenSettings, isObject, launchSchema, settingsSchema } from "./schema.ts";
import { DEFAULT_SETTINGS, type ServerSpec } from "./settings.ts";
import { strayEntryKeys } from "./spelling.ts";
import { Variables } from "./variables.ts";

export interface EntryContext {
  readonly env: Environment;
  /** What a relative `cwd` or root is resolved against. */
  readonly folder: string;
  readonly defaults?: GivenSettings;
  /** Takes paths within the entry. */
  readonly locate?: Locate;
  readonly warn?: (message: string) => void;
}

/** Reads a `ServerConfig`. A mistake in it yields a broken launch rather than an error. */
export function readEntry(name: string, entry: unknown, context: EntryContext): ServerSpec {
  const { locate = (path) => formatPath([name, ...path]), warn } = context;
  for (const { path, advice } of strayEntryKeys(entry)) warn?.(`${locate(path)} is ignored. ${advice}`);
  try {
    return readSoundEntry(name, entry, context);
  } catch (error) {
    if (!(error instanceof KeyError)) throw error;
    const enabled = isEnabled(entry, context.defaults);
    const launch = { kind: "broken", message: `${locate(error.path)} ${error.message}`, hint: error.hint } as const;
    return { name, launch, settings: { ...DEFAULT_SETTINGS, enabled }, secrets: [] };
  }
}

function readSoundEntry(name: string, entry: unknown, context: EntryContext): ServerSpec {
  // A URL can't hold these as a path segment.
  if (/^\.{0,2}$/.test(name))
    throw new KeyError([], "has no usable name", "Give the server a name with a letter in it.");
  const given = check(launchSchema, entry);
  const { transport = given.type, ...own } = check(settingsSchema, entry);
  const { transport: usualTransport, ...shared } = context.defaults ?? {};
  const variables = new Variables(context.env);
  const folderAt = (text: string, path: KeyPath) => resolveFolder(variables.expand(text, path), context.folder);

  const env = variables.expandValues(given.env ?? {}, "env");
  variables.define(env);
  const isCommand = (transport ?? inferTransport(given)) === "stdio";
  const { launch, secrets, defaults } = isCommand
    ? commandLaunch({
        command: expandHome(variables.expand(required(given, "command"), ["command"])),
        args: (given.args ?? []).map((arg, index) => variables.expand(arg, ["args", index])),
        env,
        baseEnv: baseEnvironment(context.env),
        cwd: given.cwd ? folderAt(given.cwd, ["cwd"]) : undefined,
      })
    : readUrl(given, transport ?? usualTransport, variables);

  const settings = applyLayer(applyLayer(defaults, shared), own);
  const roots = settings.roots?.map((root, index) => folderAt(root, ["roots", index]));
  return {
    name,
    launch,
    settings: { ...settings, roots, enabled: isEnabled(entry, shared) },
    secrets: [...new Set([...secrets, ...variables.secrets])],
  };
}

function readUrl(given: GivenLaunch, transport: GivenSettings["transport"], variables: Variables): CheckedLaunch {
  return urlLaunch({
    url: variables.expand(required(given, "url"), ["url"]),
    headers: variables.expandValues(given.headers ?? {}, "headers"),
    transport: transport === "stdio" ? undefined : transport,
  });
}

function inferTransport({ command, url }: GivenLaunch): "stdio" | "http" {
  if (command && url) throw new KeyError([], 'has both "command" and "url"', 'Remove one, or choose with "transport".');
  if (command === undefined && url === undefined) {
    throw new KeyError(
      [],
      'has neither "command" nor "url"',
      'Add the "command" that starts the server, or its "url".',
    );
  }
  return url || command === undefined ? "http" : "stdio";
}

function required(given: GivenLaunch, key: "command" | "url"): string {
  const value = given[key];
  if (value !== undefined) return value;
  throw new KeyError(
    [],
    `has no "${key}", which its transport needs`,
    `Add "${key}", or remove "type" or "transport".`,
  );
}

/** Works on unchecked input, so that a broken entry which is switched off stays off. Either off switch wins. */
function isEnabled(entry: unknown, defaults: GivenSettings | undefined): boolean {
  const { enabled, disabled } = isObject(entry) ? entry : {};
  if (enabled === false || disabled === true) return false;
  return enabled === true || disabled === false || (defaults?.enabled ?? true);
}

const expandHome = (path: string) => path.replace(/^~(?=$|[\\/])/, () => homedir());
const resolveFolder = (path: string, base: string) => resolve(base, expandHome(path));
