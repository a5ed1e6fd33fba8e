// A process that is killed can't record that, nor wait for its servers to end. So it keeps a record of the servers that
// it runs, and the next process to start does both.
import { rm, rmdir } from "node:fs/promises";
import { join } from "node:path";
import { isoTime, within } from "../../base/clock.ts";
import { coalesced } from "../../base/coalesce.ts";
import type { History } from "../../history/history.ts";
import type { Incident, ServerStatus } from "../../history/shapes.ts";
import type { HistoryStores } from "../../history/stores.ts";
import { asObject, type JsonObject } from "../../protocol/json.ts";
import type { Runtime } from "../../supervisor/runtime.ts";
import { guardian } from "../../transports/stdio/terminate/guardian.ts";
import { ProcessGroup } from "../../transports/stdio/terminate/process-group.ts";
import type { Origin } from "../history/origin.ts";
import { readRecords, writeRecord } from "../history/record-folder.ts";
import { accepts, type ControlRecord, runFolder } from "./records.ts";

interface Running {
  readonly name: string;
  /** Each is also the id of a process group. */
  readonly pids: readonly number[];
  readonly closeTimeout: number;
}

const RECORDS_KEPT = 1_000;
const POLL_MS = 25;
const SAVE_LIMIT_MS = 3_000;

const folderOf = (home: string) => join(runFolder(home), "servers");

/** The folder goes with its last record. */
const remove = (home: string, id: string) =>
  rm(join(folderOf(home), `${id}.json`), { force: true })
    .then(() => rmdir(folderOf(home)))
    .catch(() => {});

/** Keeps this process's record up to date. A write that fails only costs the next process its knowledge. */
export class RunningServers {
  readonly #running = new Map<string, Running>();
  readonly #save: () => Promise<void>;
  readonly #unlisten: readonly (() => void)[];

  constructor(history: History, home: string, { id, ...own }: Omit<ControlRecord, "pid">, origin: () => Origin) {
    this.#save = coalesced(() => {
      const servers = [...this.#running.values()];
      if (servers.length === 0) return remove(home, id);
      const record = { ...own, pid: process.pid, guardian: guardian.pid, origin: origin(), servers };
      return writeRecord(folderOf(home), id, record, RECORDS_KEPT).catch(() => {});
    });
    this.#unlisten = [
      history.statuses.add((status) => this.#update(status, history.fleet.get(status.name)?.settings.closeTimeout)),
      history.removals.add((name) => this.#running.delete(name) && void this.#save()),
    ];
  }

  /** Call it once the servers have stopped. */
  close(): Promise<void> {
    for (const unlisten of this.#unlisten) unlisten();
    this.#running.clear();
    return this.#save();
  }

  #update({ name, instances }: ServerStatus, closeTimeout = 0): void {
    const pids = instances.flatMap(({ pid }) => pid ?? []);
    const isRunning = pids.length > 0 || instances.some(({ state }) => state === "ready");
    if (this.#running.get(name)?.pids.join() === (isRunning ? pids.join() : undefined)) return;
    if (isRunning) this.#running.set(name, { name, pids, closeTimeout });
    else this.#running.delete(name);
    void this.#save();
  }
}

/**
 * Records an incident for each server of a killed process, and waits until that process's guardian has ended them, so
 * that no server starts beside its old copy. No signal is sent, because the pids may have been reused.
 */
export async function takeOverFromKilled(
  home: string,
  incidents: HistoryStores["incidents"],
  { clock, logger }: Pick<Runtime, "clock" | "logger">,
): Promise<void> {
  const foundAt = clock.now();
  const takeOver = async (id: string, record: JsonObject) => {
    if (typeof record.socket !== "string" || (await accepts(record.socket))) return;
    const servers = Array.isArray(record.servers) ? record.servers.filter(isRunning) : [];
    const killed = { id, pid: Number(record.pid), message: endedMessage(record), at: isoTime(clock, foundAt) };
    logger.warn(killed.message);
    const saving = async () => {
      for (const { name } of servers) await incidents.save(incidentOf(name, killed), record.origin);
    };
    await within(clock, SAVE_LIMIT_MS, saving()).catch(() => {});
    // It runs until it has also ended what the servers had detached, such as a browser that holds a profile's lock.
    const oldGuardian = isPid(record.guardian) ? new ProcessGroup(record.guardian) : undefined;
    for (const { name, pids, closeTimeout } of servers) {
      const groups = process.platform === "win32" ? [] : pids.map((pid) => new ProcessGroup(pid));
      const remains = () => groups.some((group) => group.isRunning());
      while ((remains() || oldGuardian?.isRunning()) && clock.now() < foundAt + closeTimeout)
        await new Promise<void>((resolve) => clock.after(POLL_MS, resolve));
      if (remains()) logger.warn(`An old process of ${name} may still be running (pid ${pids.join(", ")})`);
    }
    await remove(home, id);
  };
  await Promise.all([...(await readRecords(folderOf(home)))].map(([id, record]) => takeOver(id, record)));
}

const endedMessage = ({ command, pid }: JsonObject) =>
  `upkeep ${command} (pid ${pid}) was killed or crashed, or its machine stopped, while it was running servers`;

function incidentOf(server: string, killed: { id: string; pid: number; message: string; at: string }): Incident {
  const { id, pid, message, at } = killed;
  const hint = "Calls that were running may have had their effect. The time is when the next upkeep process noticed.";
  return {
    // It is the same whichever process finds the record.
    id: `0-0-${id}`,
    server,
    pid,
    outcome: "stopped",
    startedAt: at,
    endedAt: at,
    durationMs: 0,
    cause: { kind: "stream-closed", phase: "ready", epoch: 0, at, message, hint },
    faults: 1,
    attempts: 0,
    callsFailed: 0,
    callsSavedByWaiting: 0,
    callsSavedByReplay: 0,
  };
}

const isPid = (pid: unknown): pid is number => typeof pid === "number" && pid > 1;

function isRunning(value: unknown): value is Running {
  const { name, pids, closeTimeout } = asObject(value);
  return typeof name === "string" && typeof closeTimeout === "number" && Array.isArray(pids) && pids.every(isPid);
}
