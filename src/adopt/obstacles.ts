// Finds the reasons not to import an entry that can be known without starting its server.
import type { ClientEntry } from "../config/dialects/read.ts";
import { type EntryContext, readEntry } from "../config/entry.ts";
import type { BrokenLaunch, ServerSpec } from "../config/settings.ts";
import type { Environment } from "../config/variables/environment.ts";
import { variablesOf } from "../config/variables/variables.ts";
import { ABSOLUTE_PATH } from "./project.ts";
import { type Fields, fieldsOf, stringsIn, valueAt } from "./values.ts";

const UPKEEP_COMMAND =
  /(?:(?:^|[\s\\/])(?:mcp-)?upkeep(?:@\S+|\.\w+)?|[\\/]cli[\\/]main\.js)"? (?:attach|wrap|serve)(?: |$)/;
const UPKEEP_URL = /^http:\/\/(?:127\.0\.0\.1|localhost|\[::1\]):8737\/mcp/;

/**
 * These keys turn on features of a client that change how a server is run or reached, and that upkeep can't take over.
 */
const CLIENT_FEATURES: readonly (readonly [reason: string, ...paths: string[]])[] = [
  [
    "its client has login settings for it",
    "oauth",
    "auth",
    "authProviderType",
    "scopes",
    "oauth_resource",
    "headersHelper",
  ],
  ["its client has TLS settings for it", "client_cert", "client_key", "ssl_verify"],
  ["its client runs it in a sandbox", "sandboxEnabled", "isolation.enabled"],
  ["its client runs it on another machine", "remote", "experimental_environment"],
  ["its client watches or debugs it", "dev"],
];

/** These values replace unset variables while an entry is validated. No server is ever started with them. */
const DUMMY_VALUES = ["1", "https://unset.invalid"];

export function runsUpkeep({ command, args, url, ...rest }: Fields): boolean {
  if (typeof url === "string") return UPKEEP_URL.test(url) || variablesOf(rest).includes("UPKEEP_TOKEN");
  return UPKEEP_COMMAND.test(stringsIn([command, args]).join(" "));
}

/** Says which feature of its client the entry depends on, if upkeep can't take that feature over. */
export function clientFeatureOf(source: ClientEntry): string | undefined {
  const raw = fieldsOf(source.raw);
  for (const [reason, ...paths] of CLIENT_FEATURES) {
    const used = paths.find((path) => isFeatureUsed(path, valueAt(raw, path.split("."))));
    if (used) return `${reason} ("${used}")`;
  }
  return undefined;
}

export function reasonToSkip(source: ClientEntry, context: EntryContext): string | undefined {
  const obstacle = source.problem?.message ?? clientFeatureOf(source);
  if (obstacle) return obstacle;
  const raw = fieldsOf(source.raw);
  const cwd = raw.cwd ?? raw.working_dir;
  if (source.project === undefined && typeof cwd === "string" && /^[\w.]/.test(cwd) && !ABSOLUTE_PATH.test(cwd)) {
    return "its working folder is relative, and only its client knows the base folder";
  }
  const { entry, project, locate } = source;
  return entryError("server", entry, { ...context, project, locate })?.message;
}

function isFeatureUsed(path: string, value: unknown): boolean {
  if (path === "ssl_verify") return value !== undefined && value !== true;
  return Boolean(value) && value !== "local" && fieldsOf(value).enabled !== false;
}

/** Validates an entry. A variable that is unset in this process is not an error, since the client may set it. */
export function entryError(name: string, entry: Fields, context: EntryContext): BrokenLaunch | undefined {
  const read = (dummies: Environment) => readEntry(name, entry, { ...context, env: { ...dummies, ...context.env } });
  return errorWithDummies(variablesOf(entry), read);
}

/** Returns true if the server's entry is invalid only because variables are unset in this process. */
export function lacksOnlyVariables(spec: ServerSpec, folder: string, env: Environment): boolean {
  const unset = spec.variables.filter((variable) => env[variable] === undefined);
  const read = (dummies: Record<string, string>) => spec.adapt?.({ folder, env: dummies }) ?? spec;
  return spec.launch.kind === "broken" && errorWithDummies(unset, read) === undefined;
}

function errorWithDummies(
  variables: readonly string[],
  read: (dummies: Record<string, string>) => ServerSpec,
): BrokenLaunch | undefined {
  const launches = DUMMY_VALUES.map((dummy) => read(Object.fromEntries(variables.map((name) => [name, dummy]))).launch);
  const [first] = launches;
  return first?.kind === "broken" && launches.every(({ kind }) => kind === "broken") ? first : undefined;
}
