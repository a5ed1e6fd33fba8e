import { Listeners } from "../base/listeners.ts";
import type { Fleet } from "../supervisor/fleet.ts";
import type { Server } from "../supervisor/server/server.ts";
import { withoutCalls } from "./incidents.ts";
import { IncidentNotifier } from "./notifier.ts";
import { RemovedServers } from "./removed-servers.ts";
import { type RecorderEvents, ServerHistoryRecorder } from "./server-recorder.ts";
import type { ConfigProblem, Incident, ServerHistory, ServerStatus, Totals } from "./shapes.ts";
import type { HistoryScope, HistoryStores } from "./stores.ts";
import { sumOf } from "./totals.ts";
import { HistoryWriter, mergeHistories, mergeWithAllCalls } from "./writer.ts";

export interface HistoryStorage {
  /** Identifies this upkeep process among all that share the stores. */
  readonly run: string;
  readonly stores: HistoryStores;
}

/** Records the history of each server of a fleet. It does no work while nothing happens. */
export class History {
  readonly fleet: Fleet;
  readonly startedAt: number;
  /** Emitted when a server's status changes, and when a server is added. */
  readonly statuses = new Listeners<[ServerStatus]>();
  readonly removals = new Listeners<[name: string]>();
  readonly incidents = new Listeners<[Incident]>();
  readonly configProblems = new Listeners<[ConfigProblem | undefined]>();
  readonly notifier: IncidentNotifier;
  readonly removed = new RemovedServers();
  readonly #run: string;
  readonly #writer: HistoryWriter | undefined;
  readonly #recorders = new Map<string, ServerHistoryRecorder>();
  #configProblem: ConfigProblem | undefined;
  readonly #events: RecorderEvents = {
    status: (recorder, status) => {
      // A removed server still drains, and a new server may have taken its name by now.
      if (this.#recorders.get(status.name) === recorder) this.statuses.emit(status);
    },
    incident: (server, whole) => {
      const incident = withoutCalls(whole);
      this.#writer?.changed(whole);
      if (this.#recorders.get(server.name)?.server === server) this.notifier.changed(server, incident);
      if (this.#recorders.has(incident.server)) this.incidents.emit(incident);
    },
    called: (recorder) => this.#writer?.called(recorder),
  };

  constructor(fleet: Fleet, storage?: HistoryStorage) {
    const { clock, logger } = fleet.runtime;
    this.fleet = fleet;
    this.startedAt = clock.date();
    this.notifier = new IncidentNotifier(fleet.runtime);
    this.#run = storage?.run ?? String(process.pid);
    this.#writer = storage && new HistoryWriter(storage.stores, clock, logger);
    for (const server of fleet.servers) this.#track(server);
    fleet.serverAdded.add((server) => this.#track(server));
    fleet.serverRemoved.add((server) => {
      const { name } = server;
      const removed = this.#recorders.get(name)?.close();
      if (removed) this.removed.add(removed);
      void this.notifier.close([server]);
      this.#recorders.delete(name);
      this.removals.emit(name);
    });
  }

  /** The recorders, sorted by their servers' names. */
  get recorders(): ServerHistoryRecorder[] {
    return this.fleet.servers.flatMap(({ name }) => this.#recorders.get(name) ?? []);
  }

  /** Of all servers, the removed ones included, so that they never fall. */
  get totals(): Totals {
    return sumOf([this.removed.totals, ...this.recorders.map(({ totals }) => totals)]);
  }

  get configProblem(): ConfigProblem | undefined {
    return this.#configProblem;
  }

  setConfigProblem(problem: ConfigProblem | undefined): void {
    this.#configProblem = problem;
    this.configProblems.emit(problem);
  }

  /** With `allCalls`, it has every call that has been saved, and not only the latest. */
  async read(
    name: string,
    { allCalls = false, scope = "all" }: { allCalls?: boolean; scope?: HistoryScope } = {},
  ): Promise<ServerHistory> {
    const saved = (await this.#writer?.read(name, scope)) ?? { incidents: [], calls: [] };
    const recorder = this.#recorders.get(name);
    const own = recorder ? { incidents: recorder.incidents.list(), calls: recorder.calls } : this.removed.get(name);
    return (allCalls ? mergeWithAllCalls : mergeHistories)(saved, ...(own ? [own] : []));
  }

  /** Saves what is unsaved, and runs the commands that are due. Close the fleet first, which ends its incidents. */
  async close(): Promise<void> {
    await Promise.all([this.#writer?.close(), this.notifier.close()]);
  }

  #track(server: Server): void {
    const earlier = this.removed.take(server.name);
    const recorder = new ServerHistoryRecorder(server, this.fleet.runtime.clock, this.#run, this.#events, earlier);
    const latest = recorder.incidents.count > (earlier?.incidentCount ?? 0) ? recorder.incidents.latest : undefined;
    this.#recorders.set(server.name, recorder);
    if (latest) this.notifier.changed(server, latest);
    if (this.statuses.size > 0) this.statuses.emit(server.status);
    if (latest) this.incidents.emit(latest);
  }
}
