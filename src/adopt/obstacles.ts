// Finds the reasons not to import an entry that can be known without starting its server.
import type { ClientEntry } from "../config/dialects/read.ts";
import { type EntryContext, readEntry } from "../config/entry.ts";
import type { BrokenLaunch, ServerSpec } from "../config/settings.ts";
import { isTurnedOn, unsupportedKeys } from "../config/unsupported.ts";
import type { Environment } from "../config/variables/environment.ts";
import { variablesOf } from "../config/variables/variables.ts";
import { ABSOLUTE_PATH } from "./project.ts";
import { type Fields, fieldsOf, placeholdersOf, stringsIn } from "./values.ts";

const UPKEEP_COMMAND =
  /(?:(?:^|[\s\\/])(?:mcp-)?upkeep(?:@\S+|\.\w+)?|[\\/]cli[\\/]main\.js)"? (?:attach|wrap|serve)(?: |$)/;
const UPKEEP_URL = /^http:\/\/(?:127\.0\.0\.1|localhost|\[::1\]):8737\/mcp/;

/** upkeep reads these keys, but can't take over the login that the client has made with them. */
const LOGIN_KEYS = ["oauth", "auth", "scopes", "oauthClientId", "oauthScopes", "client_id"];

export const HELPER_REASON = 'its client runs a command for its headers ("headersHelper")';

/** These values replace unset variables while an entry is validated. No server is ever started with them. */
const DUMMY_VALUES = ["1", "https://unset.invalid"];

export const CALLER_REASON = `it uses \${caller:…}, which only \`upkeep serve\` can fill in`;

export const usesCallerValue = (entry: Fields): boolean =>
  placeholdersOf(entry).some(({ source }) => source === "caller");

export const isEnabled = ({ entry }: { readonly entry: Fields }): boolean =>
  entry.enabled !== false && entry.disabled !== true;

export function runsUpkeep({ command, args, url, ...rest }: Fields): boolean {
  if (typeof url === "string") return UPKEEP_URL.test(url) || variablesOf(rest).includes("UPKEEP_TOKEN");
  return UPKEEP_COMMAND.test(stringsIn([command, args]).join(" "));
}

/** Says which feature of its client the entry depends on, if upkeep can't take that feature over. */
export function clientFeatureOf(source: ClientEntry): string | undefined {
  const raw = fieldsOf(source.raw);
  const login = LOGIN_KEYS.find((key) => isTurnedOn(raw, key));
  if (login) return `its client has login settings for it ("${login}")`;
  if (isTurnedOn(raw, "dev")) return 'its client watches or debugs it ("dev")';
  if (raw.headersHelper && !source.entry.headersHelper) return HELPER_REASON;
  if (usesCallerValue(source.entry)) return CALLER_REASON;
  const [unsupported] = unsupportedKeys(raw);
  if (unsupported) return `${unsupported.reason} ("${unsupported.path.join(".")}")`;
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

/** Validates an entry. A variable that is unset in this process is not an error, since the client may set it. */
export function entryError(name: string, entry: Fields, context: EntryContext): BrokenLaunch | undefined {
  const read = (dummies: Environment) => readEntry(name, entry, { ...context, env: { ...dummies, ...context.env } });
  return errorWithDummies(variablesOf(entry), read);
}

/** Returns true if the server's entry is invalid only because variables are unset in this process. */
export function lacksOnlyVariables(spec: ServerSpec, folder: string, env: Environment): boolean {
  const unset = spec.variables.filter((variable) => env[variable] === undefined);
  const read = (dummies: Record<string, string>) => spec.adapt?.({ folder, env: dummies }) ?? spec;
  return spec.launch.kind === "broken" && !spec.perCaller && errorWithDummies(unset, read) === undefined;
}

function errorWithDummies(
  variables: readonly string[],
  read: (dummies: Record<string, string>) => ServerSpec,
): BrokenLaunch | undefined {
  const launches = DUMMY_VALUES.map((dummy) => read(Object.fromEntries(variables.map((name) => [name, dummy])))).map(
    ({ launch, perCaller }) => perCaller?.shown ?? launch,
  );
  const [first] = launches;
  return first?.kind === "broken" && launches.every(({ kind }) => kind === "broken") ? first : undefined;
}
