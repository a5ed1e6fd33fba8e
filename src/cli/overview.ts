// The overview that `upkeep` prints without arguments. It changes nothing and starts nothing.
import { homedir } from "node:os";
import { join, sep } from "node:path";
import { type FoundConfigs, findClientConfigs } from "../adopt/find.ts";
import { runsUpkeep } from "../adopt/obstacles.ts";
import { oneLine, pluralize } from "../base/text.ts";
import { VERSION } from "../base/version.ts";
import type { ClientEntry } from "../config/dialects/read.ts";
import { ConfigError } from "../config/error.ts";
import type { LoadedConfig } from "../config/read.ts";
import { liveRecords } from "../host/control/records.ts";
import { isDownState } from "../lifecycle/state.ts";
import { upkeepHome } from "../store/home.ts";
import { configPath, findConfig } from "./local/config.ts";
import { localUpkeep, type RunningServer, serversOf } from "./remote/find.ts";
import { paintState } from "./view/explain.ts";
import { paint, print } from "./view/print.ts";
import { table } from "./view/table.ts";
import { columnsOf, truncate } from "./view/width.ts";

type Row = readonly string[];
type OwnConfig = LoadedConfig | ConfigError | undefined;

interface Running {
  readonly label: string;
  /** Undefined if the process doesn't answer. */
  readonly servers: readonly RunningServer[] | undefined;
}

export async function overview(): Promise<void> {
  const [running, config, clients] = await Promise.all([findRunning(), ownConfig(), findClientConfigs()]);
  const sections = [
    `${paint("bold", `upkeep ${VERSION}`)} keeps MCP servers up, and says why when it can't.`,
    section("Running", running.map(runningRow), "No upkeep process is running."),
    section("upkeep's config", [configRow(config)]),
    section("Your clients' configs", clientRows(clients), "None that lists a server was found."),
    section("Next", [...nextSteps(running, config, clients), ["upkeep --help", "every command"]]),
  ];
  print(sections.join("\n\n"));
}

async function findRunning(): Promise<Running[]> {
  const processes = (await liveRecords(upkeepHome(process.env), { tidy: false })).map(localUpkeep);
  return Promise.all(
    processes.map(async (upkeep) => ({ label: upkeep.label, servers: await serversOf(upkeep).catch(() => undefined) })),
  );
}

function ownConfig(): Promise<OwnConfig> {
  return findConfig({}).catch((error) => {
    if (error instanceof ConfigError) return error;
    throw error;
  });
}

function section(title: string, rows: readonly Row[], otherwise = ""): string {
  const lines = rows.length > 0 ? table(rows).split("\n") : [paint("dim", otherwise)];
  return [paint("bold", title), ...lines.map((line) => truncate(`  ${line}`, columnsOf(process.stdout)))].join("\n");
}

const shortPath = (path: string) =>
  oneLine(path.startsWith(homedir() + sep) ? join("~", path.slice(homedir().length)) : path);

const isAttached = ({ entry }: ClientEntry) => runsUpkeep(entry);

function namesText(servers: readonly { readonly name: string }[], aside = ""): string {
  const names = oneLine(servers.map(({ name }) => name).join(", "));
  return `${pluralize(servers.length, "server")}${aside}${names && `: ${paint("dim", names)}`}`;
}

function runningRow({ label, servers }: Running): Row {
  if (!servers) return [oneLine(label), paint("red", "doesn't answer")];
  const states = servers.map(({ status }) => status.state);
  const counts = [...new Set(states)].map(
    (state) => `${states.filter((each) => each === state).length} ${paintState(state)}`,
  );
  return [oneLine(label), counts.join(", "), namesText(servers.map(({ status }) => status))];
}

function configRow(config: OwnConfig): Row {
  const path = shortPath(configPath({}));
  if (config === undefined) return [path, paint("dim", "not made yet")];
  return [path, config instanceof ConfigError ? paint("red", "can't be read") : namesText(config.servers)];
}

function clientRows({ files, problems }: FoundConfigs): Row[] {
  return [
    ...files.map(({ dialect, path, entries }) => [dialect.label, shortPath(path), entriesText(entries)]),
    ...problems.map(({ path }) => ["", shortPath(path), paint("red", "can't be read")]),
  ];
}

function entriesText(entries: readonly ClientEntry[]): string {
  const attached = entries.filter(isAttached).length;
  return namesText(entries, attached > 0 ? `, ${attached} through upkeep` : "");
}

function nextSteps(running: readonly Running[], config: OwnConfig, { files, problems }: FoundConfigs): Row[] {
  const statuses = running.flatMap(({ servers = [] }) => servers.map(({ status }) => status));
  const down = statuses.find(({ state }) => isDownState(state));
  const own = config === undefined || config instanceof ConfigError ? [] : config.servers.map(({ name }) => name);
  const entries = files.flatMap((file) => file.entries);
  const canAdopt = entries.some((entry) => !isAttached(entry) && !own.includes(entry.name));
  const isUnused = own.length > 0 && running.length === 0 && !entries.some(isAttached);
  const isEmpty = own.length === 0 && entries.length === 0 && !(config instanceof ConfigError);
  const steps: (Row | false | undefined)[] = [
    down && [`upkeep why ${oneLine(down.name)}`, "see why it is down"],
    running.length > 0 && ["upkeep status", "see each running server"],
    config instanceof ConfigError && ["upkeep doctor", "see what is wrong with upkeep's config"],
    (canAdopt || problems.length > 0) && [
      "upkeep adopt --dry-run",
      "see what supervising your clients' servers would do",
    ],
    (own.length > 0 || entries.some(isAttached)) && ["upkeep doctor", "check that everything can start"],
    isUnused && entries.length > 0 && ["upkeep import --install", "point your clients at upkeep"],
    isUnused && ["upkeep serve", "serve them all at one endpoint"],
    isEmpty && ["upkeep add NAME -- COMMAND...", "add a server"],
  ];
  return steps.flatMap((step) => (step ? [step] : []));
}
