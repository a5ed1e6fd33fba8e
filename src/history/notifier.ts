// Decides when a server's `onIncident` command runs.
import { DeadlineTimer } from "../base/deadline-timer.ts";
import { Listeners } from "../base/listeners.ts";
import type { Runtime } from "../supervisor/runtime.ts";
import type { Server } from "../supervisor/server/server.ts";
import { runIncidentCommand } from "./incident-command.ts";
import type { Incident } from "./shapes.ts";

const WINDOW_MS = 60_000;
/** For each server. */
const RUNS_PER_WINDOW = 4;
/** Over all servers. */
const MAX_RUNNING = 4;
/** While upkeep stops, a command gets this long if another waits for it, and all of them get `CLOSE_LIMIT_MS`. */
const HURRY_MS = 2_000;
const CLOSE_LIMIT_MS = 10_000;

/** One server's openings and closings. They are told in order, one at a time. */
interface Outbox {
  readonly server: Server;
  readonly waiting: Incident[];
  /** The latest that was queued, and the latest for which the command was run. */
  queued?: Incident;
  told?: Incident;
  skipped: number;
  /** When each of the last runs began. */
  runs: number[];
  running?: { readonly abort: AbortController; readonly startedAt: number };
  /** When the server was closed. From then on the rate is not limited, so that the last closing is told. */
  closedAt?: number;
}

const isOpen = ({ outcome }: Incident) => outcome === "open";
const isDone = ({ waiting, running }: Outbox) => waiting.length === 0 && !running;

/** Runs each server's `onIncident` command when an incident opens and when it closes. */
export class IncidentNotifier {
  readonly #runtime: Runtime;
  readonly #run: typeof runIncidentCommand;
  readonly #outboxes = new Map<Server, Outbox>();
  readonly #timer: DeadlineTimer;
  readonly #progress = new Listeners();
  #running = 0;

  constructor(runtime: Runtime, run = runIncidentCommand) {
    this.#runtime = runtime;
    this.#run = run;
    this.#timer = new DeadlineTimer(runtime.clock, () => this.#advance());
  }

  /** Takes every change of an incident, and passes over those that neither open nor close it. */
  changed(server: Server, incident: Incident): void {
    if (!server.settings.onIncident?.length) return;
    const outbox = this.#outboxes.get(server) ?? { server, waiting: [], skipped: 0, runs: [] };
    const { queued, waiting } = outbox;
    this.#outboxes.set(server, outbox);
    outbox.queued = incident;
    if (queued?.id === incident.id && isOpen(queued) === isOpen(incident)) {
      if (waiting.at(-1) === queued) waiting[waiting.length - 1] = incident;
      return;
    }
    waiting.push(incident);
    this.#skipExcess(outbox);
    // The command is started from a timer, so that the calls that this fault has cost are counted in its input.
    this.#timer.scheduleBy(this.#runtime.clock.now());
  }

  /** Tells at once what still waits for these servers, which have been closed, and resolves when that is over. */
  async close(servers: readonly Server[] = [...this.#outboxes.keys()]): Promise<void> {
    const { clock } = this.#runtime;
    const outboxes = servers.flatMap((server) => this.#outboxes.get(server) ?? []);
    for (const outbox of outboxes) outbox.closedAt ??= clock.now();
    this.#advance();
    await this.#progress.until(() => outboxes.every(isDone), clock, Infinity);
  }

  /**
   * Drops the oldest of what waits until the rest fits the rate. Two are never dropped: the latest, and the closing of
   * the incident that the command last heard was open.
   */
  #skipExcess(outbox: Outbox): void {
    const { waiting, told } = outbox;
    const room = RUNS_PER_WINDOW - this.#recentRuns(outbox).length;
    while (waiting.length > room) {
      const owed = told && isOpen(told) ? waiting.findLast(({ id }) => id === told.id) : undefined;
      const index = waiting.slice(0, -1).findIndex((each) => each !== owed);
      if (index < 0) return;
      waiting.splice(index, 1);
      outbox.skipped++;
    }
  }

  #recentRuns({ runs }: Outbox): number[] {
    const now = this.#runtime.clock.now();
    return runs.filter((at) => at + WINDOW_MS > now);
  }

  #advance(): void {
    this.#timer.clear();
    for (const outbox of this.#outboxes.values()) {
      if (outbox.closedAt !== undefined) this.#hurry(outbox, outbox.closedAt);
      if (!outbox.running) this.#startNext(outbox);
      if (outbox.closedAt !== undefined && isDone(outbox)) this.#outboxes.delete(outbox.server);
    }
    this.#progress.emit();
  }

  #hurry({ server, waiting, running }: Outbox, closedAt: number): void {
    const { clock, logger } = this.#runtime;
    const limit = closedAt + CLOSE_LIMIT_MS;
    if (clock.now() >= limit && waiting.splice(0).length > 0)
      logger.warn("upkeep stopped before the onIncident command could be run", { server: server.name });
    if (!running && waiting.length === 0) return;
    const endsAt = running && waiting.length > 0 ? Math.min(running.startedAt + HURRY_MS, limit) : limit;
    if (clock.now() >= endsAt) running?.abort.abort();
    else this.#timer.scheduleBy(endsAt);
  }

  #startNext(outbox: Outbox): void {
    const { server, waiting, skipped, closedAt } = outbox;
    const { clock, logger } = this.#runtime;
    const [incident] = waiting;
    if (!incident || this.#running >= MAX_RUNNING) return;
    const recent = this.#recentRuns(outbox);
    if (recent.length >= RUNS_PER_WINDOW && closedAt === undefined) {
      this.#timer.scheduleBy(Math.min(...recent) + WINDOW_MS);
      return;
    }
    const running = { abort: new AbortController(), startedAt: clock.now() };
    waiting.shift();
    Object.assign(outbox, { told: incident, skipped: 0, runs: [...recent, running.startedAt], running });
    if (skipped > 0)
      logger.warn(`onIncident runs at most ${RUNS_PER_WINDOW} times a minute: ${skipped} skipped`, {
        server: server.name,
      });
    if (closedAt !== undefined) this.#hurry(outbox, closedAt);
    this.#running++;
    void this.#run(server, { ...incident, skipped }, this.#runtime, running.abort.signal).then(() => {
      this.#running--;
      outbox.running = undefined;
      this.#advance();
    });
  }
}
