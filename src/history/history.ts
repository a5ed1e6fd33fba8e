import { Listeners } from "../base/listeners.ts";
import type { Fleet } from "../supervisor/fleet.ts";
import type { Server } from "../supervisor/server/server.ts";
import { type RecorderEvents, ServerHistoryRecorder } from "./server-recorder.ts";
import type { Incident, ServerHistory, ServerStatus } from "./shapes.ts";
import type { HistoryStores } from "./stores.ts";
import { HistoryWriter, merged } from "./writer.ts";

export interface Keeping {
  /** Names this upkeep among all that share the stores. */
  readonly run: string;
  readonly stores: HistoryStores;
}

/** Keeps a chronicle of each server of a fleet. While nothing happens, it does nothing. */
export class History {
  readonly fleet: Fleet;
  readonly startedAt: number;
  /** Also for a server that has been added. */
  readonly statuses = new Listeners<[ServerStatus]>();
  readonly removals = new Listeners<[name: string]>();
  readonly incidents = new Listeners<[Incident]>();
  readonly #run: string;
  readonly #archive: HistoryWriter | undefined;
  readonly #chronicles = new Map<string, ServerHistoryRecorder>();
  readonly #events: RecorderEvents = {
    status: (chronicle, status) => {
      // One that was removed still drains, and its name may be another's by now.
      if (this.#chronicles.get(status.name) === chronicle) this.statuses.emit(status);
    },
    incident: (incident) => {
      this.#archive?.changed(incident);
      if (this.#chronicles.has(incident.server)) this.incidents.emit(incident);
    },
    called: (chronicle) => this.#archive?.called(chronicle),
  };

  constructor(fleet: Fleet, keeping?: Keeping) {
    const { clock, logger } = fleet.runtime;
    this.fleet = fleet;
    this.startedAt = clock.date();
    this.#run = keeping?.run ?? String(process.pid);
    this.#archive = keeping && new HistoryWriter(keeping.stores, clock, logger);
    for (const server of fleet.servers) this.#adopt(server);
    fleet.serverAdded.add((server) => this.#adopt(server));
    fleet.serverRemoved.add(({ name }) => {
      this.#chronicles.get(name)?.incidents.close();
      this.#chronicles.delete(name);
      this.removals.emit(name);
    });
  }

  /** By name. */
  get chronicles(): ServerHistoryRecorder[] {
    return this.fleet.servers.flatMap(({ name }) => this.#chronicles.get(name) ?? []);
  }

  async history(name: string): Promise<ServerHistory> {
    const saved = (await this.#archive?.read(name)) ?? { incidents: [], calls: [] };
    const own = this.#chronicles.get(name);
    return merged(saved, { incidents: own?.incidents.list() ?? [], calls: own?.calls ?? [] });
  }

  /** Saves what is unsaved. Close the fleet first, which ends its incidents. */
  async close(): Promise<void> {
    await this.#archive?.close();
  }

  #adopt(server: Server): void {
    const chronicle = new ServerHistoryRecorder(server, this.fleet.runtime.clock, this.#run, this.#events);
    const { latest } = chronicle.incidents;
    this.#chronicles.set(server.name, chronicle);
    if (this.statuses.size > 0) this.statuses.emit(server.status);
    if (latest) this.incidents.emit(latest);
  }
}
