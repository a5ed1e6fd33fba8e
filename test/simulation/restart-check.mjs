import { specOf } from "./scenario.mjs";

/** A call may bring an attempt forward, but to no less than this after the last. */
const EARLY_RETRY_MS = 5_000;
const LEAST_JITTER = 0.8;

/** Reloads one server, and checks its planned restarts: those for a reload, a command and `maxMemory`. */
export class RestartCheck {
  /** Every odd version of the entry hides the tool "put". */
  version = 0;
  #monitor;
  #world;
  /** The pid with which each instance was last shown as ready, since the last stop. */
  #readyAs = [];
  /** The memory faults in a row of processes that were over the limit from their start. */
  #run = { count: 0, at: 0 };
  #cause;

  constructor(monitor) {
    this.#monitor = monitor;
    this.#world = monitor.world;
  }

  reload() {
    const { server, backend, settings } = this.#monitor;
    const countReady = () => server.status.instances.filter(({ state }) => state === "ready").length;
    const [before, actions] = [countReady(), this.#world.actions];
    this.#world.log(`${backend.name} is reloaded as version ${++this.version}`);
    this.commanded("reload");
    server.update(specOf(backend, this.version));
    // An idle stop that was overdue may come with the reload.
    const wentIdle = server.defaultPool.instances.some(({ state }) => state.stage.next === "idle");
    const stopped = actions === this.#world.actions && !wentIdle ? before - countReady() : 0;
    this.#check(stopped <= (settings.overlap ? 0 : 1), "rolls", `had ${stopped} instances stopped by a reload`);
  }

  commanded(type) {
    this.#run.count = 0;
    if (type === "stop" || type === "close") this.#readyAs = [];
  }

  see({ instances, cause }) {
    const { settings, backend, stopRequested } = this.#monitor;
    for (const [index, { state, pid }] of instances.entries()) {
      const old = backend.connections[this.#readyAs[index] - 1];
      this.#readyAs[index] = state === "ready" && !stopRequested ? pid : undefined;
      const mayRest = settings.lazy || settings.idleTimeout !== undefined;
      if (settings.overlap && old && !old.dead && !mayRest)
        this.#check(state !== "stopping", "old-serves-on", `stopped ${old.pid} before it had a successor`);
    }
    if (cause !== this.#cause && cause?.kind === "memory" && settings.instances === 1) this.#overMemory(instances[0]);
    else if (cause !== this.#cause) this.#run.count = 0;
    this.#cause = cause;
  }

  called(call, connection) {
    if (this.version === 0 || !call.client) return;
    const { server, backend } = this.#monitor;
    const isHidden = call.tool === "put" && (connection.version % 2 === 1 || this.version % 2 === 1);
    this.#check(!isHidden, "filter-holds", `sent the hidden ${call.tag} to ${connection.pid}`);
    const isCurrent = ({ state, pid }) => state === "ready" && backend.connections[pid - 1].version === this.version;
    const passedOver = connection.version < this.version && server.status.instances.some(isCurrent);
    // The rounds of one call stay with their instance.
    const isLaterRound = call.style === "asks" && call.sends > 0;
    this.#check(!passedOver || isLaterRound, "newest-serves", `sent ${call.tag} to the outdated ${connection.pid}`);
  }

  #overMemory({ pid }) {
    const { backend, settings } = this.#monitor;
    const { count, at } = this.#run;
    const { now } = this.#world;
    const { initial, max } = settings.backoff;
    const delay = Math.min(initial * 2 ** (count - 2), max, settings.parkedInterval);
    const least = count < 2 ? 0 : Math.min(LEAST_JITTER * delay, EARLY_RETRY_MS);
    this.#check(now - at >= least, "backoff-rate", `was over its memory again after ${now - at} ms, ${count} times`);
    this.#run = { count: backend.connections[pid - 1]?.wasBornLarge ? count + 1 : 0, at: now };
  }

  #check(holds, invariant, detail) {
    if (!holds) this.#world.check(false, invariant, `${this.#monitor.backend.name} ${detail}`);
  }
}
