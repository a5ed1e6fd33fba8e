import { resolve } from "node:path";
import { parseEnv } from "node:util";
import { readAccess } from "./access.ts";
import { formatPath, KeyError, type Locate } from "./error.ts";
import { type CheckedLaunch, commandLaunch, secretsOfSettings, urlLaunch } from "./launch.ts";
import { applyLayer } from "./layers.ts";
import { check, type GivenLaunch, type GivenSettings, isObject, launchSchema, settingsSchema } from "./schema.ts";
import {
  type CommandLaunch,
  DEFAULT_SETTINGS,
  type HeadersCallback,
  type ServerSpec,
  type Settings,
  type Workspace,
} from "./settings.ts";
import { strayEntryKeys, strayWarning } from "./spelling.ts";
import { ineffectiveKeys, unsupportedKeys } from "./unsupported.ts";
import { CallerFill, CallerValueError, type CallerValues, lacksValues } from "./variables/caller.ts";
import { checkProgram } from "./variables/caller-program.ts";
import { type CommandOutputs, Commands, PENDING } from "./variables/commands.ts";
import { baseEnvironment, type Environment } from "./variables/environment.ts";
import { expandHome, Variables, variablesOf } from "./variables/variables.ts";

export interface EntryContext {
  readonly env: Environment;
  /** What a relative `cwd`, `envFile` or root is resolved against. */
  readonly folder: string;
  /** The project that the entry belongs to: its default `cwd`, and its workspace folder. */
  readonly project?: string;
  /** The config file that holds the entry. */
  readonly file?: string;
  readonly defaults?: GivenSettings;
  /** Takes paths within the entry. */
  readonly locate?: Locate;
  readonly outputs?: CommandOutputs;
  /** What fills `${caller:NAME}`. Without it, an entry that has one is only checked. */
  readonly caller?: CallerValues;
  readonly warn?: (message: string) => void;
}

type ResolvedEntry = Pick<ServerSpec, "launch" | "settings" | "secrets" | "commands" | "perCaller">;

/** What fills in one entry's placeholders. */
interface Sources {
  readonly variables: Variables;
  readonly commands: Commands;
  readonly fill: CallerFill;
}

/** Stands in for a URL that a command has yet to print. Nothing connects to it. */
const PENDING_URL = "https://pending.invalid/";

/** Reads a `ServerConfig`. A mistake in it yields a broken launch rather than an error. */
export function readEntry(name: string, entry: unknown, context: EntryContext): ServerSpec {
  const { locate = (path) => formatPath([name, ...path]), warn } = context;
  for (const stray of [...strayEntryKeys(entry), ...unsupportedKeys(entry), ...ineffectiveKeys(entry)])
    warn?.(strayWarning(stray, locate));

  const commands = new Commands(context.env, context.outputs);
  const variables = new Variables(context.env, context, commands);
  const fill = new CallerFill(context.caller);
  let resolved: ResolvedEntry;
  try {
    resolved = resolveEntry(name, entry, context, { variables, commands, fill });
    if (fill.names.size > 0 && !context.caller) {
      const names = [...fill.names].sort();
      const read = (caller: CallerValues) => readEntry(name, entry, { ...context, caller, warn: undefined });
      const { launch: shown, settings, secrets } = resolved;
      resolved = {
        launch: { kind: "broken", ...lacksValues(names) },
        settings,
        secrets,
        perCaller: { names, shown, read },
      };
    }
  } catch (error) {
    if (!(error instanceof KeyError)) throw error;
    const message = error instanceof CallerValueError ? error.message : `${locate(error.path)} ${error.message}`;
    const launch = { kind: "broken", message, hint: error.hint } as const;
    resolved = { launch, ...withCommandOfBroken(settingsOfBroken(entry, context.defaults), context) };
  }
  const adapt = ({ folder, env }: Workspace) =>
    readEntry(name, entry, {
      ...context,
      env: { ...context.env, ...env },
      project: resolved.settings.isolation === "project" ? folder : context.project,
      warn: undefined,
    });
  return {
    name,
    ...resolved,
    file: context.file,
    folder: context.folder,
    variables: variablesOf(entry),
    definition: definitionOf(entry),
    adapt,
    ...((variables.mayChange || resolved.commands) && {
      readAgain: (outputs) => readEntry(name, entry, { ...context, outputs, warn: undefined }),
    }),
  };
}

/** The default `maxClients` of a remote server with `${caller:NAME}`, where an instance is a session and no process. */
const REMOTE_CALLERS = 256;

function definitionOf(entry: unknown): string {
  const { command, args, env, cwd, url, headers } = isObject(entry) ? entry : {};
  return JSON.stringify([command, args, env, cwd, url, headers]);
}

function resolveEntry(name: string, entry: unknown, context: EntryContext, sources: Sources): ResolvedEntry {
  const { variables, commands, fill } = sources;
  // The name becomes a path segment in URLs, where "", "." and ".." are not possible.
  if (/^\.{0,2}$/.test(name))
    throw new KeyError([], "has no usable name", "Give the server a name with a letter in it.");
  const { headersCallback, data } = splitCallback(entry);
  const given = check(launchSchema, data);
  const { transport = given.type, ...own } = check(settingsSchema, entry);
  const { transport: usualTransport, ...shared } = context.defaults ?? {};
  const inFolder = (path: string) => resolve(context.folder, expandHome(path));

  const env = readEnv(given, variables);
  const cwd = (expand: "expand" | "expandMarked") =>
    given.cwd ? inFolder(variables[expand](given.cwd, ["cwd"])) : context.project;
  const helperHeaders = (url: string) =>
    given.headersHelper
      ? commands.headersOf(given.headersHelper, { name, url, cwd: cwd("expand") ?? context.folder })
      : {};
  const isCommand = (transport ?? inferTransport(given)) === "stdio";
  const { launch, secrets, defaults } = isCommand
    ? filledCommand(fill, {
        command: expandHome(variables.expand(required(given, "command"), ["command"])),
        args: (given.args ?? []).map((arg, index) => variables.expandMarked(arg, ["args", index])),
        env,
        baseEnv: baseEnvironment(context.env),
        cwd: cwd("expandMarked"),
      })
    : readUrl(given, transport ?? usualTransport, sources, helperHeaders);

  const launchCommands = commands.pending.length;
  const usual = !isCommand && fill.names.size > 0 ? { ...defaults, maxClients: REMOTE_CALLERS } : defaults;
  const settings = withIncidentCommand(applyLayer(applyLayer(usual, shared), own), variables);
  const roots = settings.roots?.map((root, index) => inFolder(variables.expand(root, ["roots", index])));
  const watch = settings.watch?.map((pattern, index) => expandHome(variables.expand(pattern, ["watch", index])));
  const misplaced = commands.pending[launchCommands];
  if (misplaced)
    throw new KeyError(
      misplaced.path,
      `can't use \${cmd:…}`,
      `Only a server's start runs one. Use \${NAME} or \${file:PATH}.`,
    );
  return {
    launch: headersCallback && launch.kind === "url" ? { ...launch, headersCallback } : launch,
    ...(launchCommands > 0 && { commands: commands.pending }),
    settings: { ...settings, roots, ...(watch && { watch }), enabled: isEnabled(entry, shared) },
    secrets: [...new Set([...secrets, ...variables.secrets, ...fill.secrets, ...secretsOfSettings(settings)])],
  };
}

/** In the library, `headers` may be a function, which no config file can hold. */
function splitCallback(entry: unknown): { headersCallback?: HeadersCallback; data: unknown } {
  if (!isObject(entry) || typeof entry.headers !== "function") return { data: entry };
  return { headersCallback: entry.headers as HeadersCallback, data: { ...entry, headers: undefined } };
}

/** A broken entry keeps its valid settings, because a client's variables may still fix it. */
function settingsOfBroken(entry: unknown, defaults: GivenSettings = {}): ResolvedEntry["settings"] {
  const layers = [defaults, settingsSchema.safeParse(entry).data ?? {}].map(({ transport, roots, ...layer }) => layer);
  return { ...layers.reduce(applyLayer, DEFAULT_SETTINGS), enabled: isEnabled(entry, defaults) };
}

function withIncidentCommand(settings: Settings, variables: Variables): Settings {
  const [command, ...args] = (settings.onIncident ?? []).map((word, at) => variables.expand(word, ["onIncident", at]));
  return command === undefined ? settings : { ...settings, onIncident: [expandHome(command), ...args] };
}

/** A broken entry is an incident too, so its `onIncident` still runs, unless that is what can't be filled in. */
function withCommandOfBroken(given: Settings, context: EntryContext): Omit<ResolvedEntry, "launch"> {
  const variables = new Variables(context.env, context);
  try {
    const settings = withIncidentCommand(given, variables);
    return { settings, secrets: [...new Set([...variables.secrets, ...secretsOfSettings(settings)])] };
  } catch (error) {
    if (!(error instanceof KeyError)) throw error;
    return { settings: { ...given, onIncident: undefined }, secrets: [] };
  }
}

/** Returns `env` merged over `envFile`. Placeholders that are expanded later can use the variables of both. */
function readEnv(given: GivenLaunch, variables: Variables): Record<string, string> {
  const defineFrom = (key: "variablesFile" | "envFile") => {
    const text = given[key] ? variables.readFile(variables.expand(given[key], [key]), [key]) : "";
    const parsed = parseEnv(text.replace(/\r\n?/g, "\n")) as Record<string, string>;
    variables.define(parsed);
    return parsed;
  };
  defineFrom("variablesFile");
  const fromFile = defineFrom("envFile");
  const own = variables.expandValues(given.env ?? {}, "env", { keepMarks: true });
  variables.define(own);
  return { ...fromFile, ...own };
}

function filledCommand(fill: CallerFill, marked: Omit<CommandLaunch, "kind">): CheckedLaunch {
  checkProgram(marked);
  return commandLaunch({
    ...marked,
    args: marked.args.map((arg, index) => fill.argument(arg, ["args", index])),
    env: fill.record(marked.env, "env"),
    cwd: marked.cwd && fill.folder(marked.cwd, ["cwd"]),
  });
}

function readUrl(
  given: GivenLaunch,
  transport: GivenSettings["transport"],
  { variables, fill }: Sources,
  helperHeaders: (url: string) => Record<string, string>,
): CheckedLaunch {
  const url = fill.url(variables.expandMarked(required(given, "url"), ["url"]));
  const headers = fill.record(variables.expandValues(given.headers ?? {}, "headers", { keepMarks: true }), "headers");
  return urlLaunch({
    url: url.includes(PENDING) && !URL.canParse(url) ? PENDING_URL : url,
    headers: { ...headers, ...helperHeaders(url) },
    transport: transport === "stdio" ? undefined : transport,
    // A stored login is one for all callers, so it is not sent beside their own values unless the entry asks for that.
    ...readAccess(fill.names.size > 0 ? { oauth: false, ...given } : given, variables),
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

/** Takes unvalidated input, so that a disabled entry stays disabled when broken. Either key can disable it. */
function isEnabled(entry: unknown, defaults: GivenSettings | undefined): boolean {
  const { enabled, disabled } = isObject(entry) ? entry : {};
  if (enabled === false || disabled === true) return false;
  return enabled === true || disabled === false || (defaults?.enabled ?? true);
}
