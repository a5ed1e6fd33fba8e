import type { Command } from "commander";
import { oneLine, printable } from "../../base/text.ts";
import { count } from "../../config/units.ts";
import { upkeepHome } from "../../store/home.ts";
import type { LogLine } from "../../supervisor/server/log.ts";
import { amountFlag } from "../flags.ts";
import { examples } from "../help.ts";
import { type ConfigFlags, findConfig, withConfigFlag } from "../local/config.ts";
import { LogReader, loggedNames } from "../local/log-reader.ts";
import { findServersIfAny, type RemoteFlags, withRemoteFlags } from "../remote/find.ts";
import { remoteLogs } from "../remote/logs.ts";
import { noSuchServer } from "../suggest.ts";
import { paint, print, printJson, readerWantsMore, warn } from "../view/print.ts";

interface Flags extends RemoteFlags, ConfigFlags {
  readonly follow?: boolean;
  readonly lines: number;
}

type Line = LogLine & { readonly pid?: number };
/** Resolves to the lines that are new since its last call. */
type Read = () => Promise<Line[]>;

const FOLLOW_MS = 200;

export function register(program: Command): void {
  const command = program
    .command("logs")
    .description("show a server's stderr, non-protocol stdout and events")
    .argument("<name>", "the server")
    .option("-f, --follow", "keep printing new lines")
    .addOption(amountFlag("-n, --lines <count>", "how many of the last lines to print", count(0)).default(200))
    .addHelpText("after", examples("logs memory", "logs memory -f -n 20", "logs memory --json"));
  withConfigFlag(withRemoteFlags(command)).action(logs);
}

async function logs(name: string, flags: Flags): Promise<void> {
  const read = await openLog(name, flags);
  const all = await read();
  const last = all.slice(Math.max(all.length - flags.lines, 0));
  if (flags.json && !flags.follow) return printJson({ name, logs: last });
  if (all.length === 0) warn(`Nothing has been logged for "${oneLine(name)}" yet.`);

  const writers = new Set<number | undefined>();
  const show = (lines: readonly Line[]) => {
    for (const { pid } of lines) writers.add(pid);
    if (flags.json) lines.forEach(printJson);
    else if (lines.length > 0) print(lines.map((line) => lineText(line, writers.size > 1)).join("\n"));
  };
  show(last);
  while (flags.follow && (await readerWantsMore(FOLLOW_MS))) show(await read());
}

/** Prefers the log files. A process that is remote, or can't write the files, still has its recent lines in memory. */
async function openLog(name: string, flags: Flags): Promise<Read> {
  const home = upkeepHome(process.env);
  const files = new LogReader(home, name);
  const readFiles = async () => (await files.read()).filter(({ pid }) => pid === (flags.pid ?? pid));
  if (flags.url === undefined && (await files.exists())) return readFiles;
  const running = await findServersIfAny(flags);
  const found = running.find(({ status }) => status.name === name);
  if (found) return remoteLogs(found);
  const known = running.map(({ status }) => status.name);
  if (flags.url !== undefined) throw noSuchServer(name, known);
  const configured = (await findConfig(flags))?.servers.map((spec) => spec.name) ?? [];
  configured.push(...(await (await import("../clients/wrapped.ts")).wrappedNames()));
  if (configured.includes(name)) return readFiles;
  throw noSuchServer(name, [...known, ...configured, ...(await loggedNames(home))]);
}

function lineText({ at, pid, source, text }: Line, showsWriter: boolean): string {
  const prefix = paint("dim", printable(`${at}${showsWriter ? ` [${pid}]` : ""} ${source.padEnd(6)}`));
  const lines = printable(text).split("\n");
  return lines.map((line) => `${prefix} ${source === "upkeep" ? paint("bold", line) : line}`).join("\n");
}
