import { existsSync } from "node:fs";
import { urlToHttpOptions } from "node:url";
import type { Command } from "commander";
import { pathSegment } from "../../admin/names.ts";
import type { Replication } from "../../admin/replicas.ts";
import { findAdminToken } from "../../auth/admin-token.ts";
import { isLoopback } from "../../base/loopback.ts";
import { count } from "../../config/units.ts";
import type { ConfigProblem } from "../../history/shapes.ts";
import { type ControlRecord, isNotListening, liveRecords } from "../../host/control/records.ts";
import { adoptionsFile, upkeepHome } from "../../store/home.ts";
import type { AuditStatus } from "../../supervisor/audit.ts";
import type { ServerStatus } from "../../supervisor/status.ts";
import { CommandError, EXIT } from "../exit.ts";
import { amountFlag } from "../flags.ts";
import { missingServer, NEEDS_ITS_CLIENT, noSuchServer } from "../suggest.ts";
import { warn } from "../view/print.ts";
import { callApi, type UpkeepProcess } from "./client.ts";

export interface RemoteFlags {
  readonly url?: string;
  readonly pid?: number;
  readonly json?: boolean;
}

/** A server, and the upkeep process that runs it. */
export interface RunningServer {
  readonly upkeep: UpkeepProcess;
  readonly status: ServerStatus;
  /** Set if the process is a replica. */
  readonly replication?: Replication;
}

/** What one upkeep process says of itself. */
export interface Listing {
  readonly upkeep: UpkeepProcess;
  readonly servers: RunningServer[];
  readonly configProblem?: ConfigProblem;
  readonly audit?: AuditStatus;
}

export function withRemoteFlags(command: Command): Command {
  return command
    .option("--json", "print JSON")
    .addOption(amountFlag("--pid <pid>", "ask only the local upkeep process with this id", count(1)).conflicts("url"))
    .option("--url <url>", "ask the upkeep process at this address, with UPKEEP_TOKEN (default: every local one)");
}

export const pathOf = ({ status }: RunningServer): string => `/servers/${pathSegment(status.name)}`;
export const asJson = ({ status, upkeep }: RunningServer): object => ({ ...status, upkeep: upkeep.identity });

export const serversIn = (listings: readonly Listing[]): RunningServer[] => listings.flatMap(({ servers }) => servers);
export const findServers = (flags: RemoteFlags): Promise<RunningServer[]> => findListings(flags).then(serversIn);

/** Asks every upkeep process for its servers, and reports each process that doesn't answer. */
export async function findListings({ url, pid }: RemoteFlags, onNoAnswer = warnSkipped): Promise<Listing[]> {
  const home = upkeepHome(process.env);
  if (url !== undefined) return [await listingOf(await upkeepAt(url, home))];
  const processes = (await liveRecords(home))
    .filter((record) => pid === undefined || record.pid === pid)
    .map(localUpkeep);
  const answers = await Promise.allSettled(processes.map(listingOf));
  const failures: Error[] = answers.flatMap((answer) =>
    answer.status === "rejected" && !isNotListening(answer.reason.cause) ? [answer.reason] : [],
  );
  const lists = answers.flatMap((answer) => (answer.status === "fulfilled" ? [answer.value] : []));
  if (lists.length === 0) throw failures[0] ?? noneRunning(home, pid);
  failures.forEach(onNoAnswer);
  return lists;
}

const warnSkipped = ({ message }: Error) => warn(`${message}, and is left out.`);

/** Like `findServers`, but finding no upkeep process is an error only if the flags name one. */
export function findServersIfAny(flags: RemoteFlags): Promise<RunningServer[]> {
  return findServers(flags).catch((error) => {
    const isNamed = flags.url !== undefined || flags.pid !== undefined;
    if (isNamed || !(error instanceof CommandError)) throw error;
    if (error.cause !== undefined) warnSkipped(error);
    return [];
  });
}

export function localUpkeep({ command, pid, socket }: ControlRecord): UpkeepProcess {
  return { label: `${command} ${pid}`, identity: { command, pid }, address: { socketPath: socket }, prefix: "" };
}

/** Finds the servers of this name. There are several if more than one upkeep process runs one. */
export async function findNamed(name: string, flags: RemoteFlags): Promise<RunningServer[]> {
  const all = await findServers(flags);
  const named = all.filter(({ status }) => status.name === name);
  if (named.length > 0) return named;
  const known = all.map(({ status }) => status.name);
  const namesProcess = flags.url !== undefined || flags.pid !== undefined;
  throw namesProcess ? noSuchServer(name, known) : await missingServer(name, known, NEEDS_ITS_CLIENT);
}

export const serversOf = async (upkeep: UpkeepProcess): Promise<RunningServer[]> => (await listingOf(upkeep)).servers;

async function listingOf(upkeep: UpkeepProcess): Promise<Listing> {
  type Answer = Partial<{ servers: ServerStatus[]; configProblem: ConfigProblem; audit: AuditStatus } & Replication>;
  const { servers, configProblem, audit, replica, replicas, store } = await callApi<Answer>(upkeep, "GET", "/servers");
  const replication = replica && replicas && store ? { replica, replicas, store } : undefined;
  if (Array.isArray(servers))
    return { upkeep, configProblem, audit, servers: servers.map((status) => ({ upkeep, status, replication })) };
  throw new CommandError(EXIT.failed, `${upkeep.label} listed no servers`, "Check that this address is upkeep's.");
}

export async function upkeepAt(text: string, home: string): Promise<UpkeepProcess> {
  if (!/^https?:\/\//i.test(text) || !URL.canParse(text)) {
    throw new CommandError(EXIT.usage, "--url is not an http or https URL", "Write it as http://127.0.0.1:8737.");
  }
  const url = new URL(text);
  const { protocol, hostname, port } = urlToHttpOptions(url);
  // The stored token is for this machine only, so it is never sent to another host.
  const token =
    process.env.UPKEEP_TOKEN || isLoopback(url.hostname) ? await findAdminToken(home, process.env) : undefined;
  return {
    label: url.origin,
    identity: { url: url.origin },
    address: { protocol, hostname, port, headers: token ? { authorization: `Bearer ${token.value}` } : {} },
    prefix: url.pathname.replace(/\/(?:mcp(?:\/[^/]*)?)?$/, ""),
  };
}

export function noneRunning(home: string, pid: number | undefined): CommandError {
  const which = pid === undefined ? "No upkeep process" : `No upkeep process with pid ${pid}`;
  const hint = existsSync(adoptionsFile(home))
    ? "Adopted servers run only while their client is open. `upkeep doctor` tries them now."
    : "Run `upkeep adopt` and restart your client, start `upkeep serve`, or name one elsewhere with --url.";
  return new CommandError(EXIT.noUpkeep, `${which} is running under ${home}`, hint);
}
