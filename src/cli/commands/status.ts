import type { Command } from "commander";
import { heldBackText, isSlowToStart, troubleOf } from "../../admin/presentation.ts";
import { formatSize, oneLine } from "../../base/text.ts";
import { errorLine } from "../../lifecycle/error-lines.ts";
import { CommandError, EXIT } from "../exit.ts";
import { examples } from "../help.ts";
import {
  asJson,
  findListings,
  type Listing,
  type RemoteFlags,
  type RunningServer,
  serversIn,
  withRemoteFlags,
} from "../remote/find.ts";
import { configProblemsText } from "../view/config-problems.ts";
import { age, nextAttempt, paintState, partlyDown, troubleText } from "../view/explain.ts";
import { paint, print, printJson, readerWantsMore } from "../view/print.ts";
import { replicasText } from "../view/replicas.ts";
import { openScreen } from "../view/screen.ts";
import { canRedraw } from "../view/spinner.ts";
import { table } from "../view/table.ts";
import { columnsOf, truncate } from "../view/width.ts";

interface Flags extends RemoteFlags {
  readonly watch?: boolean;
}

const HEADINGS = ["NAME", "STATE", "FOR", "PID", "TOOLS", "RESTARTS", "MEMORY", "UPKEEP", "NOTE"];
const NOTE_LENGTH = 70;
const ERROR_LENGTH = 120;
const WATCH_MS = 500;

export function register(program: Command): void {
  withRemoteFlags(program.command("status").description("list the servers of every upkeep process"))
    .option("-w, --watch", "keep the list up to date, until Ctrl-C")
    .addHelpText("after", examples("status", "status --watch", "status --json", "status --url http://127.0.0.1:8737"))
    .action(status);
}

async function status(flags: Flags): Promise<void> {
  if (flags.watch) return watch(flags);
  const listings = await findListings(flags);
  if (flags.json) printJson(reportJson(listings));
  else print(reportText(listings));
}

function reportJson(listings: readonly Listing[]): object {
  const servers = serversIn(listings);
  const configProblems = listings.flatMap(({ upkeep, configProblem }) =>
    configProblem ? { ...configProblem, upkeep: upkeep.identity } : [],
  );
  const audits = listings.flatMap(({ upkeep, audit }) => (audit ? { ...audit, upkeep: upkeep.identity } : []));
  return {
    servers: servers.map(asJson),
    ...(audits.length > 0 && { audits }),
    ...(configProblems.length > 0 && { configProblems }),
    ...replicationOf(servers),
  };
}

const reportText = (listings: readonly Listing[]) =>
  [listText(serversIn(listings)), ...listings.flatMap(problemsText)].join("\n\n");

const problemsText = (listing: Listing) => [configProblemsText(listing), auditLossText(listing)].flat();

function auditLossText({ upkeep, audit }: Listing): string[] {
  if (!audit?.lost) return [];
  const now = audit.problem ? `can't be written (${audit.problem})` : "is being written again";
  return [
    paint("yellow", oneLine(`The audit log of ${upkeep.label}, ${audit.target}, ${now}. Lines lost: ${audit.lost}.`)),
  ];
}

/** Redraws a terminal. Anywhere else it prints the list again only when a server has changed. */
async function watch(flags: Flags): Promise<void> {
  const screen = canRedraw(process.stdout) && !flags.json ? openScreen() : undefined;
  let shown: string | undefined;
  do {
    const { listings, notes } = await poll(flags);
    const text = [...(listings.length > 0 ? [reportText(listings)] : []), ...notes].join("\n");
    const problems = listings.flatMap(problemsText);
    const fingerprint = JSON.stringify([notes, problems, serversIn(listings).map(fingerprintOf)]);
    if (screen) screen.draw(`${text}\n\n${paint("dim", "Watching. Press Ctrl-C to quit.")}`);
    else if (fingerprint !== shown && flags.json) printJson({ ...reportJson(listings), notes });
    else if (fingerprint !== shown) print(`${text}\n`);
    shown = fingerprint;
  } while (await readerWantsMore(WATCH_MS));
}

/** An unreachable process may come back, so the failure becomes a note and the watch goes on. */
async function poll(flags: Flags): Promise<{ listings: Listing[]; notes: string[] }> {
  const notes: string[] = [];
  const note = ({ message }: Error) => void notes.push(`${oneLine(message)}.`);
  try {
    return { listings: await findListings(flags, note), notes };
  } catch (error) {
    if (!(error instanceof CommandError) || error.exitCode !== EXIT.noUpkeep) throw error;
    note(error);
    return { listings: [], notes };
  }
}

const replicationOf = (servers: readonly RunningServer[]) =>
  servers.find(({ replication }) => replication)?.replication;

const fingerprintOf = ({ status, upkeep, replication }: RunningServer) => [
  status.name,
  status.state,
  status.epoch,
  status.catalog,
  status.package,
  status.stale,
  status.restartFailed,
  partlyDown(status),
  troubleOf(status),
  isSlowToStart(status, Date.now()),
  upkeep.label,
  replication?.store.state,
  replication?.replicas.map((replica) => [replica.id, replica.state]),
];

function listText(servers: readonly RunningServer[]): string {
  if (servers.length === 0) return "upkeep is running, with no servers.";
  const lines = table([HEADINGS.map((heading) => paint("dim", heading)), ...servers.map(row)]).split("\n");
  const list = lines.map((line) => truncate(line, columnsOf(process.stdout))).join("\n");
  const replication = replicationOf(servers);
  return replication ? `${list}\n\n${replicasText(replication)}` : list;
}

function row(server: RunningServer): string[] {
  const { status, upkeep } = server;
  const others = status.instances.filter(({ pid }) => pid !== undefined && pid !== status.pid).length;
  const pids = others > 0 && status.pid !== undefined ? `${status.pid} +${others}` : status.pid;
  const numbers = [pids, status.catalog.tools, status.restarts].map((value) => oneLine(String(value ?? "-")));
  return [
    oneLine(status.name),
    troubleOf(status) ? paint("yellow", oneLine(status.state)) : paintState(status.state),
    age(status.since),
    ...numbers,
    status.memoryBytes ? formatSize(status.memoryBytes) : "-",
    oneLine(upkeep.label),
    note(server),
  ];
}

function waitsForTurn({ status, replication }: RunningServer): boolean {
  const own = replication?.replicas.find(({ id }) => id === replication.replica);
  return own?.servers.find(({ name }) => name === status.name)?.turn === "waiting";
}

function note(server: RunningServer): string {
  const { status } = server;
  const { cause, state, failing } = status;
  const trouble = troubleText(status);
  if (trouble) {
    const why = troubleOf(status)?.name === "failing" ? failing?.cause.message : undefined;
    return paint("yellow", `${trouble}: ${oneLine(why ?? "it is busy or frozen", NOTE_LENGTH)}`);
  }
  if (isSlowToStart(status, Date.now())) return paint("yellow", `slow to start: upkeep logs ${oneLine(status.name)}`);
  const down = partlyDown(status);
  if (down) return paint("yellow", cause ? `${down}: ${oneLine(cause.message, NOTE_LENGTH)}` : down);
  if (status.restartFailed && cause)
    return paint("yellow", `restart failed: ${oneLine(errorLine(cause) ?? cause.message, NOTE_LENGTH)}`);
  const held = status.catalog.held?.length;
  if (held && (cause === undefined || state === "ready" || state === "idle"))
    return paint("yellow", `${held} held back: upkeep approve ${oneLine(status.name)}`);
  const release = status.package && `${status.package.name} ${status.package.version}`;
  const heldBack = status.package?.heldBack;
  if (heldBack && (state === "ready" || state === "idle")) {
    const why = errorLine(heldBack.cause) ?? heldBack.cause.message;
    return paint(
      "yellow",
      oneLine(`${heldBackText(status)} is held back, ${release} runs: ${why}`, ERROR_LENGTH + NOTE_LENGTH),
    );
  }
  // The restart is already ordered, and a second order could run an entry that has failed on another replica.
  if (status.stale && waitsForTurn(server)) return paint("yellow", "stale: its restart waits for another replica");
  if (status.stale) return paint("yellow", `stale: upkeep restart ${oneLine(status.name)}`);
  const [fault] = status.perCaller?.faults ?? [];
  if (fault && (state === "ready" || state === "idle"))
    return paint("yellow", oneLine(`only for ${fault.callers.join(", ")}: ${fault.cause.message}`, NOTE_LENGTH));
  if (status.perCaller && cause === undefined && status.catalog.problems.length === 0)
    return paint("dim", oneLine(`runs with each caller's own ${status.perCaller.values.join(", ")}`, NOTE_LENGTH));
  if (cause === undefined) return oneLine(status.catalog.problems[0] ?? release ?? "", NOTE_LENGTH);
  const error = oneLine(errorLine(cause) ?? "", ERROR_LENGTH);
  if (["ready", "idle", "stopped"].includes(state))
    return paint("dim", `${oneLine(cause.kind)} ${age(cause.at)} ago${error && `: ${error}`}`);
  // The file and the fix are printed below the list. The next retry is not shown, because it can't fix a config.
  if (cause.kind === "config") return oneLine(cause.message.replace(/^.*?:\d+: mcpServers\.?/, ""), NOTE_LENGTH);
  const next = nextAttempt(status);
  const message = oneLine(cause.message, NOTE_LENGTH);
  const downFor = status.perCaller?.downFor;
  const whose = downFor ? `for ${oneLine(downFor.join(", "), 40)}: ` : "";
  // The server's own error comes first, because a narrow terminal cuts the end of the line.
  if (error) return `${whose}${error} (${message}${next ? `; retry ${next}` : ""})`;
  return `${whose}${message}${next ? ` (retry ${next})` : ""}`;
}
