import { isDeepStrictEqual } from "node:util";
import { type Command, Option } from "commander";
import { formatDuration, formatSize, oneLine, pluralize } from "../../base/text.ts";
import { effectiveConfig, settingKeys } from "../../config/effective.ts";
import { ConfigError, formatPath, type KeyPath } from "../../config/error.ts";
import { isObject } from "../../config/schema.ts";
import { DEFAULT_FLEET_SETTINGS, DEFAULT_SETTINGS, URL_START_TIMEOUT } from "../../config/settings.ts";
import type { EntryFlags } from "../clients/serve-entry.ts";
import { CommandError, EXIT } from "../exit.ts";
import { examples } from "../help.ts";
import { type ConfigFlags, configPath, findConfig, withConfigFlag } from "../local/config.ts";
import { paint, print, printJson, warn } from "../view/print.ts";
import { table } from "../view/table.ts";

interface Flags extends ConfigFlags, EntryFlags {
  readonly json?: boolean;
  readonly client?: string;
}

const DURATION_KEY = /(?:Timeout|Time|Interval|After|Wait|^initial|^max)$/;
const LONGEST_LINE = 2_000;

export function register(program: Command): void {
  withConfigFlag(program.command("config"))
    .description("print a config as upkeep understands it, with secrets masked, or a client's entry for `serve`")
    .option("--json", "print every setting, in upkeep's own format")
    .addOption(
      new Option("--client <name>", "print the entry for `serve` in this client's format").conflicts([
        "config",
        "json",
      ]),
    )
    .option("--url <url>", "with --client: the endpoint (default: that of `serve` with no flags)")
    .option("--no-auth", "with --client: leave out the token, for `serve --no-auth`")
    .addHelpText("after", examples("config", "config --config ~/.codex/config.toml", "config --client codex"))
    .action(run);
}

async function run(flags: Flags): Promise<void> {
  if (flags.client !== undefined)
    return (await import("../clients/serve-entry.ts")).printServeEntry(flags.client, flags);
  if (flags.url === undefined && flags.auth) return showConfig(flags);
  throw new CommandError(EXIT.usage, "--url and --no-auth need --client", "Name the client, as in --client codex.");
}

async function showConfig(flags: Flags): Promise<void> {
  const file = configPath(flags);
  const loaded = await findConfig(flags);
  if (!loaded) {
    throw new ConfigError(
      `There is no config at ${file}`,
      "`upkeep adopt` needs none. Name a client's file with --config, or make one with `upkeep add` or `upkeep import`.",
    );
  }
  for (const warning of loaded.warnings) warn(warning);
  const config = effectiveConfig(loaded, [process.env.UPKEEP_TOKEN ?? ""]);
  if (flags.json) return printJson(config);

  const { mcpServers, ...top } = config;
  const heading = `${oneLine(file)}: ${pluralize(loaded.servers.length, "server")}. Settings at their defaults are left out.`;
  const servers = Object.entries(mcpServers).map(([name, entry]) => serverSection(name, entry));
  print([section(heading, rowsOf(top, DEFAULT_FLEET_SETTINGS)), ...servers].join("\n\n"));
}

function serverSection(name: string, { cause, ...entry }: Record<string, unknown>): string {
  const startTimeout = "url" in entry ? URL_START_TIMEOUT : DEFAULT_SETTINGS.startTimeout;
  const rows = rowsOf(entry, { ...settingKeys({ ...DEFAULT_SETTINGS, startTimeout }), args: [] });
  if (isObject(cause)) {
    rows.push(
      [paint("red", "broken"), oneLine(`${cause.message}.`, LONGEST_LINE)],
      ["hint", oneLine(String(cause.hint))],
    );
  }
  return section(paint("bold", oneLine(name)), rows);
}

function section(heading: string, rows: readonly string[][]): string {
  return rows.length === 0 ? heading : `${heading}\n${table(rows).replace(/^/gm, "  ")}`;
}

/** One row for each value that differs from the usual one. */
function rowsOf(value: unknown, defaults: unknown, path: KeyPath = []): string[][] {
  if (value === undefined || isDeepStrictEqual(value, defaults)) return [];
  if (!isObject(value)) return [[paint("dim", oneLine(formatPath(path))), oneLine(shown(value, path), LONGEST_LINE)]];
  return Object.entries(value).flatMap(([key, item]) =>
    rowsOf(item, isObject(defaults) ? defaults[key] : undefined, [...path, key]),
  );
}

function shown(value: unknown, path: KeyPath): string {
  const key = String(path.at(-1));
  if (typeof value === "number" && DURATION_KEY.test(key)) return formatDuration(value);
  if (typeof value === "number" && key.endsWith("Size")) return formatSize(value);
  if (Array.isArray(value)) return value.map((item) => shown(item, path)).join(" ") || "none";
  return /^[^\s"]+$/.test(String(value)) ? String(value) : JSON.stringify(value);
}
