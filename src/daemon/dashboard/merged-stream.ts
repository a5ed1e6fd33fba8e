import type { ServerResponse } from "node:http";
import { HEARTBEAT_MS } from "../../admin/snapshot.ts";
import { type Clock, isoTime, type Timer } from "../../base/clock.ts";
import { VERSION } from "../../base/version.ts";
import type { ControlRecord } from "../../host/control/records.ts";
import { FollowedProcess } from "./followed-process.ts";
import { FollowedProcesses } from "./followed-processes.ts";
import type { LastSeen } from "./last-seen.ts";
import type { MachineEvents, ProcessEntry } from "./shapes.ts";

/** It leaves room for the snapshots of many large fleets, which all come at once. */
const MAX_UNREAD = 32 * 2 ** 20;

export interface MergedStreamOptions {
  readonly home: string;
  readonly clock: Clock;
  /** The server whose log lines the stream also carries. */
  readonly logs: { readonly process: string; readonly server: string } | undefined;
  readonly lastSeen: LastSeen;
}

/** The events of every upkeep process as one stream, because a browser allows only six connections to a host. */
export class MergedStream {
  readonly #response: ServerResponse;
  readonly #options: MergedStreamOptions;
  #processes: FollowedProcesses | undefined;
  #hasScanned = false;
  #heartbeat: Timer | undefined;
  #sentList: string | undefined;
  #stopped = false;

  constructor(response: ServerResponse, options: MergedStreamOptions) {
    this.#response = response;
    this.#options = options;
    response.on("close", () => this.#stop());
  }

  open(): void {
    this.#response.writeHead(200, { "content-type": "text/event-stream", "cache-control": "no-store" });
    this.#sendHeartbeatLater();
    this.#processes = new FollowedProcesses(this.#options.home, this.#options.clock, {
      found: (record) => this.#follow(record),
      scanned: () => {
        this.#hasScanned = true;
        this.sendList();
      },
    });
  }

  end(): void {
    this.#send("end", { reason: "shutdown" });
    this.#stop();
    this.#response.end();
  }

  findsSilent(id: string): boolean {
    return this.#processes?.get(id)?.state === "silent";
  }

  /** A process leaves the list in the same event that adds it to the ended ones, so the page's totals never dip. */
  sendList(): void {
    if (!this.#hasScanned) return;
    const { clock, lastSeen } = this.#options;
    const { ended } = lastSeen;
    const processes = (this.#processes?.all ?? []).flatMap((followed) => entryOf(followed, lastSeen) ?? []);
    const list = JSON.stringify([processes.map(({ id, state }) => [id, state]), ended.totals]);
    if (list === this.#sentList) return;
    this.#sentList = list;
    this.#send("processes", { now: isoTime(clock), version: VERSION, heartbeatMs: HEARTBEAT_MS, processes, ended });
  }

  #follow(record: ControlRecord): FollowedProcess {
    const { clock, logs, lastSeen } = this.#options;
    const { id } = record;
    lastSeen.follow(record);
    return new FollowedProcess(record, { details: true, logs: logs?.process === id ? logs.server : undefined }, clock, {
      event: (name, data) => {
        lastSeen.note(id, name, data);
        this.#write("relayed", `{"process":${JSON.stringify(id)},"name":${JSON.stringify(name)},"data":${data}}`);
      },
      stateChanged: () => this.sendList(),
    });
  }

  #sendHeartbeatLater(): void {
    const { clock } = this.#options;
    this.#heartbeat = clock.after(HEARTBEAT_MS, () => {
      this.#sendHeartbeatLater();
      this.#send("heartbeat", { now: isoTime(clock) });
    });
  }

  #send<Name extends keyof MachineEvents>(name: Name, data: MachineEvents[Name]): void {
    this.#write(name, JSON.stringify(data));
  }

  /** A reader that missed an event would show stale state as true, so one that falls behind is cut off instead. */
  #write(name: keyof MachineEvents, json: string): void {
    if (this.#stopped) return;
    if (this.#response.writableLength <= MAX_UNREAD) this.#response.write(`event: ${name}\ndata: ${json}\n\n`);
    else this.#response.destroy();
  }

  #stop(): void {
    this.#stopped = true;
    this.#heartbeat?.cancel();
    this.#processes?.close();
  }
}

function entryOf({ record, state }: FollowedProcess, lastSeen: LastSeen): ProcessEntry | undefined {
  const { id, pid, command } = record;
  const seen = lastSeen.of(id);
  const { savedTotals } = seen;
  if (seen.state === "ended") return undefined;
  // A new stream need not wait to learn that a process is silent.
  if (state === "silent" || (seen.state === "silent" && state !== "live"))
    return { ...seen, id, pid, command, serverNames: record.servers, state: "silent" };
  if (state !== "ended") return { id, pid, command, state, savedTotals };
  // It stays listed until its totals have been added to those of the ended processes.
  return (seen.fleet ?? savedTotals) && { id, pid, command, state: "connecting", savedTotals };
}
