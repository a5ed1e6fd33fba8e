import { type Command, InvalidArgumentError, Option } from "commander";
import { systemStore } from "../../app/runtime.ts";
import type { Allowance } from "../../auth/grant.ts";
import {
  createToken,
  expiryOf,
  listTokens,
  type NamedToken,
  revokeToken,
  TokenFormatError,
  type TokenSettings,
} from "../../auth/named-tokens.ts";
import { matchesGlob } from "../../base/glob.ts";
import type { Rate } from "../../base/rate.ts";
import { formatDuration, oneLine } from "../../base/text.ts";
import type { ServerSpec } from "../../config/settings.ts";
import { count, PERIOD } from "../../config/units.ts";
import { type CallerValues, VALUE_NAME } from "../../config/variables/caller.ts";
import { placeholdersIn } from "../../config/variables/placeholders.ts";
import { errorCode, upkeepHome } from "../../store/home.ts";
import { type Store, StoreError } from "../../store/store.ts";
import { CommandError, EXIT } from "../exit.ts";
import { examples } from "../help.ts";
import { audited } from "../local/audit.ts";
import { type ConfigFlags, configPath, findConfig, findStoreUrl, withConfigFlag } from "../local/config.ts";
import { readValues } from "../read-values.ts";
import { didYouMean } from "../suggest.ts";
import { paint, print, printJson, printNote, warn } from "../view/print.ts";
import { table } from "../view/table.ts";

interface Flags extends ConfigFlags {
  readonly allow?: Allowance[];
  readonly readOnly?: boolean;
  readonly rate?: Rate;
  /** In milliseconds. */
  readonly expires?: number;
  readonly set?: string[];
  readonly monitor?: boolean;
  readonly json?: boolean;
}

const NAME = /^[A-Za-z0-9][\w.@-]{0,63}$/;
const HEADINGS = ["NAME", "REACHES", "RATE", "CREATED", "EXPIRES", "VALUES"];
const LONGEST_LIFETIME_MS = 36_500 * 86_400_000;
const ONE_LOGIN = `All who are granted a server act under its one upstream login, unless its entry uses \${caller:NAME} (see --set).`;

export function register(program: Command): void {
  const token = program.command("token").description("create, list and revoke named tokens for clients and monitors");
  token
    .command("create")
    .description("make a token, and show it once")
    .argument("<name>", "who or what it is for")
    .option(
      "--allow <server[:tool]>",
      "a whole server, or only some of its tools; globs; may be repeated",
      addAllowance,
    )
    .option("--read-only", "allow only the tools that declare readOnlyHint")
    .option("--rate <requests/period>", "a rate limit, such as 60/m or 10/5s", readRate)
    .option("--expires <duration>", "end the token after this long, such as 12h or 90d", readLifetime)
    .option(
      "--set <name>",
      `store a value for \${caller:NAME}, from a line of stdin or a prompt; may be repeated`,
      (name: string, earlier: string[] = []) => [...earlier, name],
    )
    .addOption(
      new Option("--monitor", "read status, events and metrics instead").conflicts(["allow", "readOnly", "set"]),
    )
    .option("--json", "print JSON")
    .addHelpText(
      "after",
      examples(
        "token create laptop --allow '*'",
        "token create ci --allow memory --allow 'github:get_*' --read-only --rate 60/m",
        "token create ada --allow github --set GITHUB_TOKEN --expires 90d",
        "token create prometheus --monitor",
      ),
    )
    .action(create);
  token
    .command("list")
    .description("list the tokens and what they can access")
    .option("--json", "print JSON")
    .action(list);
  token
    .command("revoke")
    .description("revoke a token at once, and end its sessions, streams and calls")
    .argument("<name>", "its exact name")
    .action(revoke);
  token.commands.forEach(withConfigFlag);
  token.addHelpText("after", examples("token create ci --allow memory", "token list", "token revoke ci"));
}

function addAllowance(text: string, earlier: Allowance[] = []): Allowance[] {
  const [, server, tool] = /^([^:]+)(?::(.+))?$/s.exec(text) ?? [];
  if (server === undefined) throw new InvalidArgumentError("It must be SERVER or SERVER:TOOL, such as 'github:get_*'.");
  return [...earlier, { server, tool }];
}

function readRate(text: string): Rate {
  const [, amount, period = ""] = /^(\d+)\/([\d.]*[a-z]+)$/i.exec(text) ?? [];
  const requests = count(1).parse(amount);
  const perMs = PERIOD.parse(/^\d/.test(period) ? period : `1${period}`);
  if (requests && perMs) return { requests, perMs };
  throw new InvalidArgumentError("It must be a number of requests above zero and a period, such as 60/m or 10/5s.");
}

/** A bare number would be milliseconds, which nobody means here. */
function readLifetime(text: string): number {
  const lifetime = /[a-z]\s*$/i.test(text) ? PERIOD.parse(text) : undefined;
  if (lifetime && lifetime <= LONGEST_LIFETIME_MS) return lifetime;
  throw new InvalidArgumentError(
    "It must be a number with s, m, h or d, such as 12h or 90d, above zero and up to 36500d.",
  );
}

/** Commander's own errors repeat the argument, which here may hold the value. */
function checkValueNames(names: readonly string[]): void {
  if (names.some((name) => name.includes("="))) {
    const hint =
      "Other users can see arguments, and your shell saves them. Write --set NAME, and give the value on stdin or at the prompt.";
    throw new CommandError(EXIT.usage, "--set takes a name, not NAME=VALUE", hint);
  }
  if (!names.every((name) => VALUE_NAME.test(name))) {
    const hint = "Use up to 128 letters, digits and _ . : / -, beginning with a letter or _.";
    throw new CommandError(EXIT.usage, "That can't be the name of a value for --set", hint);
  }
  if (new Set(names).size < names.length)
    throw new CommandError(EXIT.usage, "--set has the same name twice", "Give each name once.");
}

async function create(name: string, flags: Flags): Promise<void> {
  const { allow = [], readOnly = false, monitor = false, set = [], rate, expires, json } = flags;
  if (!NAME.test(name)) {
    const hint = "Use up to 64 letters, digits and _ . @ -, beginning with a letter or digit.";
    throw new CommandError(EXIT.usage, `"${oneLine(name, 80)}" can't be a token's name`, hint);
  }
  if (!monitor && allow.length === 0) {
    const hint = "Add --allow SERVER, --allow '*' for every server, or --monitor.";
    throw new CommandError(EXIT.usage, "The token would reach nothing", hint);
  }
  checkValueNames(set);
  const config = await findConfig(flags);
  const values = await readValues(set);
  const now = Date.now();
  const expiresAt = expires === undefined ? undefined : new Date(now + expires).toISOString();
  const settings = { name, monitor, allow, readOnly, rate, createdAt: new Date(now).toISOString(), expiresAt };
  const token = await audited(
    flags,
    () => withStore(flags, (store) => createToken(store, settings, values)),
    (created) => ({ action: "token create", name, ok: Boolean(created) }),
  );
  if (token === undefined)
    throw new CommandError(EXIT.failed, `There is a token named "${name}" already`, "Revoke it, or use another name.");
  if (json) printJson({ ...settings, values: set.length > 0 ? set : undefined, token });
  else print(token);
  printNote(`"${name}" reaches: ${reachOf(settings)}. Copy the token now: upkeep keeps only its hash.`);
  if (expiresAt) printNote(`It expires at ${expiresAt}.`);
  if (!monitor && set.length === 0) printNote(ONE_LOGIN);
  if (config) for (const warning of mismatches(allow, values, config.servers, configPath(flags))) warn(warning);
}

/** What the token and the config disagree on. The token is still made, since the config may be about to change. */
function mismatches(
  allow: Allowance[],
  values: Readonly<Record<string, string>>,
  servers: readonly ServerSpec[],
  file: string,
): string[] {
  const set = Object.keys(values);
  const names = servers.map(({ name }) => name);
  const patterns = [...new Set(allow.map(({ server }) => server))];
  const granted = servers.filter(({ name }) => patterns.some((pattern) => matchesGlob(name, pattern)));
  const needs = granted.flatMap((spec) => valuesNeededBy(spec).map((value) => ({ name: spec.name, value })));
  return [
    ...patterns
      .filter((pattern) => pattern !== "*" && !names.some((name) => matchesGlob(name, pattern)))
      .map(
        (pattern) =>
          `No server in ${file} matches "${pattern}". ${didYouMean(pattern, names) ?? "The token will reach one that is added."}`,
      ),
    ...needs
      .filter(({ value }) => !set.includes(value))
      .map(
        ({ name, value }) =>
          `"${name}" needs \${caller:${value}}, so it will refuse a token made without --set ${value}.`,
      ),
    ...granted.flatMap((spec) => unfitValue(spec, new Map(Object.entries(values))) ?? []),
    ...set
      .filter((given) => !needs.some(({ value }) => value === given))
      .map((given) => `No server in ${file} that the token reaches uses \${caller:${given}}.`),
  ];
}

function unfitValue({ name, perCaller }: ServerSpec, values: CallerValues): string | undefined {
  if (!perCaller?.names.every((needed) => values.has(needed))) return undefined;
  const { launch } = perCaller.read(values);
  return launch.kind === "broken" ? `"${name}" will refuse this token. ${launch.message}.` : undefined;
}

/** The command's shell often lacks the service's variables, which breaks the entry here, so its text is read too. */
function valuesNeededBy({ perCaller, definition = "" }: ServerSpec): readonly string[] {
  const written = placeholdersIn(definition).flatMap(({ source, name }) => (source === "caller" ? name : []));
  return perCaller?.names ?? [...new Set(written)];
}

async function list({ json, config }: Flags): Promise<void> {
  const tokens = await withStore({ config }, listTokens);
  if (json)
    printJson({ tokens: tokens.map(({ id, hash, values, ...settings }) => ({ ...settings, values: values?.names })) });
  else if (tokens.length === 0) print("There are no named tokens. `upkeep token create` makes one.");
  else print(table([HEADINGS.map((heading) => paint("dim", heading)), ...tokens.map(row)]));
}

async function revoke(name: string, flags: ConfigFlags): Promise<void> {
  // What was typed is not repeated, since it may be the token itself.
  const describe = (ok = false) => ({ action: "token revoke", name: ok ? name : undefined, ok });
  if (!(await audited(flags, () => withStore(flags, (store) => revokeToken(store, name)), describe)))
    throw new CommandError(EXIT.failed, "No token has that name", "`upkeep token list` shows the names.");
  print(`Revoked "${oneLine(name)}".`);
}

function row(token: NamedToken): string[] {
  const { name, rate, createdAt, expiresAt = "never", values } = token;
  const expiry = expiryOf(token) <= Date.now() ? paint("yellow", `expired ${oneLine(expiresAt)}`) : oneLine(expiresAt);
  const limit = rate ? `${rate.requests}/${formatDuration(rate.perMs)}` : "-";
  return [oneLine(name), reachOf(token), limit, oneLine(createdAt), expiry, oneLine(values?.names.join(", ") ?? "-")];
}

function reachOf({ monitor, allow, readOnly }: TokenSettings): string {
  if (monitor) return "status, events and metrics";
  const granted = allow.map(({ server, tool }) => oneLine(tool === undefined ? server : `${server}:${tool}`));
  return `${granted.join(", ")}${readOnly ? " (read-only)" : ""}`;
}

async function withStore<T>(flags: ConfigFlags, use: (store: Store) => Promise<T>): Promise<T> {
  const home = upkeepHome(process.env);
  const store = systemStore(await findStoreUrl(flags));
  try {
    return await use(store);
  } catch (error) {
    if (error instanceof StoreError) throw error;
    if (error instanceof TokenFormatError) {
      const hint = `If a newer version of upkeep wrote them, use that. Otherwise delete the folder "tokens-…" under store/ there, and make them again.`;
      throw new CommandError(EXIT.failed, `The tokens in ${home} can't be read: ${error.message}`, hint);
    }
    const message = `The tokens in ${home} can't be reached (${errorCode(error) ?? error})`;
    throw new CommandError(EXIT.failed, message, "Check that you can read and write UPKEEP_HOME.");
  }
}
