import { type Command, InvalidArgumentError, Option } from "commander";
import { systemStore } from "../../app/runtime.ts";
import type { Allowance } from "../../auth/grant.ts";
import { createToken, listTokens, revokeToken, TokenFormatError, type TokenSettings } from "../../auth/named-tokens.ts";
import type { Rate } from "../../auth/rate.ts";
import { formatDuration, oneLine } from "../../base/text.ts";
import { count, PERIOD } from "../../config/units.ts";
import { errorCode, upkeepHome } from "../../store/home.ts";
import { type Store, StoreError } from "../../store/store.ts";
import { CommandError, EXIT } from "../exit.ts";
import { examples } from "../help.ts";
import { audited } from "../local/audit.ts";
import { type ConfigFlags, findStoreUrl, withConfigFlag } from "../local/config.ts";
import { paint, print, printJson, printNote } from "../view/print.ts";
import { table } from "../view/table.ts";

interface Flags extends ConfigFlags {
  readonly allow?: Allowance[];
  readonly readOnly?: boolean;
  readonly rate?: Rate;
  readonly monitor?: boolean;
  readonly json?: boolean;
}

const NAME = /^[A-Za-z0-9][\w.@-]{0,63}$/;
const HEADINGS = ["NAME", "REACHES", "RATE", "CREATED"];
const ONE_LOGIN =
  "All who are granted a server act under its one upstream login: the server can't tell this token from any other.";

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
    .addOption(new Option("--monitor", "read status, events and metrics instead").conflicts(["allow", "readOnly"]))
    .option("--json", "print JSON")
    .addHelpText(
      "after",
      examples(
        "token create laptop --allow '*'",
        "token create ci --allow memory --allow 'github:get_*' --read-only --rate 60/m",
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

async function create(
  name: string,
  { allow = [], readOnly = false, monitor = false, rate, json, config }: Flags,
): Promise<void> {
  if (!NAME.test(name)) {
    const hint = "Use up to 64 letters, digits and _ . @ -, beginning with a letter or digit.";
    throw new CommandError(EXIT.usage, `"${oneLine(name, 80)}" can't be a token's name`, hint);
  }
  if (!monitor && allow.length === 0) {
    const hint = "Add --allow SERVER, --allow '*' for every server, or --monitor.";
    throw new CommandError(EXIT.usage, "The token would reach nothing", hint);
  }
  const settings = { name, monitor, allow, readOnly, rate, createdAt: new Date().toISOString() };
  const token = await audited(
    { config },
    () => withStore({ config }, (store) => createToken(store, settings)),
    (created) => ({ action: "token create", name, ok: Boolean(created) }),
  );
  if (token === undefined)
    throw new CommandError(EXIT.failed, `There is a token named "${name}" already`, "Revoke it, or use another name.");
  if (json) printJson({ ...settings, token });
  else print(token);
  printNote(`"${name}" reaches: ${reachOf(settings)}. Copy the token now: upkeep keeps only its hash.`);
  if (!monitor) printNote(ONE_LOGIN);
}

async function list({ json, config }: Flags): Promise<void> {
  const tokens = (await withStore({ config }, listTokens)).map(({ id, hash, ...settings }) => settings);
  if (json) printJson({ tokens });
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

function row(settings: TokenSettings): string[] {
  const { name, rate, createdAt } = settings;
  const limit = rate ? `${rate.requests}/${formatDuration(rate.perMs)}` : "-";
  return [oneLine(name), reachOf(settings), limit, oneLine(createdAt)];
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
