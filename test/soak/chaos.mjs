import { setTimeout as delay } from "node:timers/promises";
import { isRunning, signal, startNode, stop } from "../../bench/support/processes.mjs";
import { listJournals } from "./journals.mjs";
import { argumentsFor } from "./plan.mjs";
import { belongsToRun } from "./processes.mjs";

/** Long enough for upkeep to call a frozen server unresponsive. */
const LONG_FREEZE_MS = 2500;

/** Injects the faults, and restarts the HTTP servers as their own service manager would. */
export class Chaos {
  /** The journals of the processes that were sent KILL. */
  killed = new Set();
  freezes = { thawed: 0, forGood: 0 };
  #servers;
  #journals;
  #random;
  #hosted = new Map();
  #listening = new Set();
  /** Journals of the processes that are frozen, or known to be gone. */
  #spared = new Set();
  #pending = [];
  #closed = false;

  constructor(servers, journals, random) {
    this.#servers = servers.filter(({ steady }) => !steady);
    this.#journals = journals;
    this.#random = random;
    for (const server of servers) if (server.http) this.#host(server);
  }

  /** Always sends a KILL, and sometimes adds a freeze or a reset. A server that is down already is skipped. */
  injectFaults() {
    const random = this.#random;
    const victim = this.#victimAmong(this.#servers);
    if (!victim || !signal(victim.pid, "SIGKILL")) return;
    this.killed.add(victim.file);
    this.#spared.add(victim.file);
    // The first rounds inject every kind of fault, so that even the shortest run has them all.
    const due = (nth, odds) => this.killed.size === nth || random.oneIn(odds);
    if (due(1, 4)) this.#reset();
    if (due(2, 8)) this.#freeze(random.below(1500));
    if (due(3, 16)) this.#freeze(Infinity);
  }

  /** Resolves when nothing is frozen but what upkeep itself has to end. */
  async calm() {
    await Promise.all(this.#pending.splice(0));
  }

  async close() {
    this.#closed = true;
    await Promise.all([...this.#hosted.values()].map((child) => stop(child)));
  }

  #host(server) {
    if (this.#closed) return;
    const child = startNode(argumentsFor(server, this.#journals), { stdio: ["pipe", "ignore", "pipe", "ipc"] });
    this.#hosted.set(server.name, child);
    child.once("message", () => this.#listening.add(child.pid));
    child.once("exit", () => {
      this.#listening.delete(child.pid);
      setTimeout(() => this.#host(server), 20);
    });
  }

  #victimAmong(servers) {
    const { name } = this.#random.pick(servers);
    const recent = listJournals(this.#journals).filter(
      ({ server, file }) => server === name && !this.#spared.has(file),
    );
    for (const { pid, file } of recent) if (!belongsToRun(pid, this.#journals)) this.#spared.add(file);
    return this.#random.pick(recent.filter(({ file }) => !this.#spared.has(file)));
  }

  #reset() {
    const listening = [...this.#hosted.values()].filter(({ pid }) => this.#listening.has(pid));
    this.#random.pick(listening)?.kill("SIGUSR2");
  }

  #freeze(ms) {
    const victim = this.#victimAmong(this.#servers) ?? this.#victimAmong(this.#servers);
    if (!victim || !signal(victim.pid, "SIGSTOP")) return;
    this.#spared.add(victim.file);
    this.freezes[ms === Infinity ? "forGood" : "thawed"]++;
    const hosted = this.#hosted.get(victim.server);
    if (ms !== Infinity) this.#pending.push(this.#thaw(victim, ms));
    else if (hosted) this.#pending.push(delay(LONG_FREEZE_MS).then(() => isRunning(hosted) && hosted.kill("SIGKILL")));
  }

  async #thaw({ pid, file }, ms) {
    await delay(ms);
    if (belongsToRun(pid, this.#journals)) signal(pid, "SIGCONT");
    this.#spared.delete(file);
  }
}
