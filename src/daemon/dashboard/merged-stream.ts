import type { ServerResponse } from "node:http";
import { HEARTBEAT_MS } from "../../admin/snapshot.ts";
import { type Clock, isoTime, type Timer } from "../../base/clock.ts";
import { VERSION } from "../../base/version.ts";
import { type ControlRecord, readRecords } from "../../host/control/records.ts";
import { FollowedProcess } from "./followed-process.ts";
import type { MachineEvents, ProcessEntry } from "./shapes.ts";

const SCAN_MS = 500;
/** It leaves room for the snapshots of many large fleets, which all come at once. */
const MAX_UNREAD = 32 * 2 ** 20;

export interface MergedStreamOptions {
  readonly home: string;
  readonly clock: Clock;
  /** The server whose log lines the stream also carries. */
  readonly logs: { readonly process: string; readonly server: string } | undefined;
  /** The ids of the processes that were last seen silent. All streams share it, so a new page need not wait to learn that. */
  readonly silent: Set<string>;
}

/** The events of every upkeep process as one stream, because a browser allows only six connections to a host. */
export class MergedStream {
  readonly #response: ServerResponse;
  readonly #options: MergedStreamOptions;
  readonly #followed = new Map<string, FollowedProcess>();
  #scan: Timer | undefined;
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
    void this.#scanRecords();
  }

  end(): void {
    this.#send("end", { reason: "shutdown" });
    this.#stop();
    this.#response.end();
  }

  async #scanRecords(): Promise<void> {
    const { home, clock, silent } = this.#options;
    const records = await readRecords(home);
    if (this.#stopped) return;
    const ids = new Set(records.map(({ id }) => id));
    for (const record of records) if (!this.#followed.has(record.id)) this.#follow(record);
    for (const id of silent) if (!ids.has(id)) silent.delete(id);
    // Only its socket shows that a process has ended: a record may be unreadable for a moment.
    for (const [id, { state }] of this.#followed) if (state === "ended" && !ids.has(id)) this.#followed.delete(id);
    this.#scan = clock.after(SCAN_MS, () => void this.#scanRecords());
    this.#sendList();
  }

  #follow(record: ControlRecord): void {
    const { clock, logs, silent } = this.#options;
    const { id } = record;
    const followed = new FollowedProcess(record, logs?.process === id ? logs.server : undefined, clock, {
      event: (name, data) =>
        this.#write("relayed", `{"process":${JSON.stringify(id)},"name":${JSON.stringify(name)},"data":${data}}`),
      stateChanged: () => {
        if (followed.state === "silent") silent.add(id);
        else silent.delete(id);
        this.#sendList();
      },
    });
    this.#followed.set(id, followed);
  }

  #sendList(): void {
    const { clock, silent } = this.#options;
    const processes: ProcessEntry[] = [];
    for (const { record, state, heardAt } of this.#followed.values()) {
      const { id, pid, command } = record;
      if (state === "ended") continue;
      processes.push(silent.has(id) ? { id, pid, command, state: "silent", heardAt } : { id, pid, command, state });
    }
    const list = JSON.stringify(processes);
    if (list === this.#sentList) return;
    this.#sentList = list;
    this.#send("processes", { now: isoTime(clock), version: VERSION, heartbeatMs: HEARTBEAT_MS, processes });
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
    this.#scan?.cancel();
    this.#heartbeat?.cancel();
    for (const followed of this.#followed.values()) followed.close();
  }
}
