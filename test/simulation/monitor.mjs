import { BackoffCheck } from "./backoff-check.mjs";

import { HarmCheck } from "./harm-check.mjs";
import { HealthMonitor } from "./health-monitor.mjs";
import { RestartCheck } from "./restart-check.mjs";

/** The longest that a simulated client takes to answer a server request, plus a margin. */
const ANSWER_MS = 2_010;

const STOPPED_REPLACED_MS = 7_510;

/** A process that was blocked while it had an abandoned call may be replaced, though it would have answered again. */
const mayBeGivenUp = ({ mayBeEvicted, hasAbandonedCalls, wasBlocked }) =>
  mayBeEvicted || (hasAbandonedCalls && wasBlocked);

const summaryOf = ({ instances }) => instances.map(({ state, epoch }) => `${state}@${epoch}`).join(" ");

/** A drain also waits for the calls on old connections, so their events may end it. */
const isUnchangedFrom =
  ({ instances }) =>
  ({ state, epoch }, index) =>
    instances[index].state === "stopping" || (instances[index].state === state && instances[index].epoch === epoch);

/** Checks what the supervisor says about one server against what its backend knows. */
export class Monitor {
  unsettled = new Set();
  /** The commands that have not resolved yet. */
  commands = new Set();
  /** The last command was to stop or to close. */
  stopRequested = false;
  closed = false;
  status;
  #everStopRequested = false;
  #backoffChecks;
  #harmCheck;
  #states = [];
  #actions = 0;
  /** The connections that the status has shown as ready, until they are closed. */
  #served = new Set();
  /** The exit that this step has reported, of a process that was ready. */
  #exit;
  /** The instance that a replay has crashed in this step. */
  #poisoned;
  #throttledUntil = 0;
  #wokeAt = 0;
  #askedAt = new Map();

  constructor(backend) {
    const { world, settings } = backend;
    Object.assign(this, { backend, world, settings });
    this.#backoffChecks = Array.from({ length: settings.instances }, () => new BackoffCheck(world, settings));
    this.health = new HealthMonitor(this);
    this.restarts = new RestartCheck(this);
    this.#harmCheck = new HarmCheck(this);
    backend.observer = this;
  }

  /** The longest that a frozen server can pass for well: an open request of its own defers the probe. */
  get noticeMs() {
    const { probeInterval, probeTimeout } = this.settings;
    return ANSWER_MS + probeInterval + 2 * probeTimeout + 1_000;
  }

  /** The longest until it is replaced: its calls run out, a write gets that long again, and then probes miss. */
  get detectionMs() {
    const { callTimeout, probeTimeout, probeMisses } = this.settings;
    return this.noticeMs + 2 * callTimeout + (probeMisses + 2) * (probeTimeout + 1_000);
  }

  get isRecovered() {
    const { lazy, idleTimeout } = this.settings;
    const isHealthy = ({ state, pid }) =>
      state === "ready" ? this.#connection(pid).isHealthy : state === "idle" && (lazy || idleTimeout !== undefined);
    const quiet =
      this.unsettled.size === 0 && this.commands.size === 0 && this.world.now >= this.backend.throttledUntil;
    return quiet && this.status.instances.every(isHealthy);
  }

  /** Whether a requested rolling restart has yet to reach every instance. */
  get #isRestarting() {
    return [...this.commands].some(({ type }) => type === "restart");
  }

  watch(server) {
    this.server = server;
    this.status = server.status;
    server.onStatus((status) => {
      this.world.log(`${server.name} is ${summaryOf(status)}${status.failing ? ", and failing" : ""}`);
      this.health.see(status);
      this.restarts.see(status);
      for (const [index, backoffCheck] of this.#backoffChecks.entries()) {
        if (this.#isRestarting || this.restarts.version > 0) backoffCheck.reset();
        const { cause } = server.defaultPool.instances[index].state;
        if (cause?.kind === "unresponsive" && cause.message.includes("given up")) backoffCheck.forgive();
        backoffCheck.see(status.instances[index]);
      }
    });
  }

  commanded(type) {
    this.restarts.commanded(type);
    this.stopRequested = type === "stop" || type === "close";
    this.#everStopRequested ||= this.stopRequested;
    this.closed ||= type === "close";
    if (this.stopRequested) return;
    this.#throttledUntil = 0;
    for (const backoffCheck of this.#backoffChecks) backoffCheck.reset();
  }

  slept() {
    this.#wokeAt = this.world.awake;
    // What a server was working on has outlasted its deadline.
    for (const connection of this.backend.open) {
      connection.mayBeEvicted ||= connection.isWorking;
      connection.sleptThrough = true;
    }
    this.#harmCheck.slept();
  }

  asked(client) {
    this.#askedAt.set(client, this.world.awake);
  }

  wasAskedLately(client) {
    return this.world.awake - this.#askedAt.get(client) <= ANSWER_MS;
  }

  // What the backend sees.

  connected() {
    this.#check(!this.stopRequested, "stop-wins", "was connected to after a stop");
  }

  discarded(connection) {
    const isStopping = this.server.defaultPool.instances.some(({ state }) => state.stage.name === "stopping");
    if (!isStopping) this.#harmCheck.discarded(connection);
  }

  crashed(connection, killer) {
    this.#harmCheck.crashed(connection, killer);
  }

  called(call, connection) {
    this.restarts.called(call, connection);
    call.givenToTransport(connection);
    this.#check(this.world.now >= this.#throttledUntil, "retry-after", `was sent ${call.tag} during a Retry-After`);
  }

  spoke(reply, call) {
    if (call === this.health) call.answered(reply);
    if (reply.method === "notifications/progress") call.renew();
  }

  faulted(connection, fault, call) {
    const shown = this.#shown(connection);
    if (shown?.state !== "ready") return;
    const index = this.status.instances.indexOf(shown);
    if (fault.kind === "exited" && this.server.defaultPool.instances[index].inFlight === 1) {
      this.#backoffChecks[index].forgive();
      if (connection.killer?.isCrashReplayOn?.(connection)) this.#poisoned = index;
    }
    if (fault.kind === "exited" && fault.exitCode !== 0) this.#exit = fault;
    if (call && fault.retryAfterMs && !this.#isRestarting)
      this.#throttledUntil = Math.max(this.#throttledUntil, this.world.now + fault.retryAfterMs);
  }

  // The checks.

  afterStep(source) {
    const before = this.status;
    const wasStale = this.#served.has(source) && !this.#shown(source);
    const status = this.#freshStatus();
    this.status = status;
    if (wasStale && this.#actions === this.world.actions) {
      // An answer counts towards a run of errors, whichever connection has carried it.
      const hasSameCause = status.cause === before.cause || status.cause.kind === "unhealthy";
      const unchanged = status.instances.every(isUnchangedFrom(before)) && hasSameCause;
      this.#check(unchanged, "stale-event", `was changed by an event of its old connection ${source.pid}`);
    }
    this.#actions = this.world.actions;
    if (status.cause !== before.cause) {
      const current = before.instances.some(({ epoch }) => epoch <= status.cause?.epoch);
      this.#check(current, "stale-event", `took a cause from its old epoch ${status.cause?.epoch}`);
      this.checkCause(status.cause);
    }
    if (this.#exit) this.#check(status.cause?.message === this.#exit.message, "real-cause", "lost its exit");
    this.#check(!(status.instances[this.#poisoned]?.failures > 1), "no-backoff-for-poison", "counted a replay's crash");
    this.#exit = this.#poisoned = undefined;
    const ready = status.instances.filter(({ state }) => state === "ready");
    for (const instance of ready) this.#checkReady(this.#connection(instance.pid), instance);
    this.#harmCheck.afterStep(ready.map(({ pid }) => this.#connection(pid)));
    this.#checkEvictions();
    this.health.afterStep();
    for (const call of this.unsettled) call.checkInTime();
  }

  /** `call` is the call that failed with it, if it is not the status's. */
  checkCause(cause, call) {
    this.#check(this.#isReal(cause, call), "real-cause", `gave a cause that nothing explains: ${cause?.message}`);
  }

  /** Reading the status at every step would take most of the run's time. */
  #freshStatus() {
    const states = this.server.defaultPool.instances.map(({ state }) => state);
    const same = states.every((state, index) => state === this.#states[index]);
    this.#states = states;
    return same ? this.status : this.server.status;
  }

  #isReal(cause, call) {
    const { faults, connections } = this.backend;
    switch (cause?.kind) {
      case "stopped":
        return call && this.#everStopRequested;
      case "overloaded":
        return call?.sends === 0;
      case "timeout":
        return !call || cause.budget === "startTimeout" || this.#mayHaveRunOut(cause, call);
      case "unresponsive":
        return connections.some(mayBeGivenUp);
      case "memory":
        return connections.some(({ isOverMemory }) => isOverMemory);
      case "config":
        return call?.tool === "put" && this.restarts.version > 0;
      case "unhealthy":
        return !call && this.health.explainsUnhealthy;
      case "session-expired":
        return [...faults.values()].some(({ status }) => status === cause.status);
      case "protocol":
        if (cause.phase === "catalog") return [...faults.values()].some(({ status }) => status === 200);
        // A modern server that fails `server/discover` is tried as a legacy one, which it refuses.
        return cause.phase === "initialize" && this.#isReal(cause.previous);
      default:
        return cause && faults.get(cause.message)?.kind === cause.kind;
    }
  }

  #mayHaveRunOut({ budgetMs, at }, call) {
    const retained = this.server.defaultPool.instances.some(({ state }) => state.cause?.at === at);
    return retained || this.world.now - call.submittedAt >= budgetMs;
  }

  #checkReady(connection, { silentSince }) {
    this.#served.add(connection);
    connection.wasReady = true;
    this.#check(!this.stopRequested, "stop-wins", "is ready after a stop");
    this.#check(!connection.closed, "dead-not-ready", `is ready on the closed connection ${connection.pid}`);
    if (connection.frozenAt === undefined) return;
    const { awake, now } = this.world;
    // While chance deaths have the listing banned, an unanswered ping may not count.
    const { bannedUntil } = this.server.defaultPool.context.traits.probeRecords.listing;
    const probedMs = now - Math.max(this.backend.throttledUntil, bannedUntil);
    const silentMs = Math.min(awake - Math.max(connection.frozenAt, this.#wokeAt), probedMs);
    const { halted, isCheap } = connection.process ?? {};
    const replacedWithinMs = halted === "stopped" && isCheap ? STOPPED_REPLACED_MS : this.detectionMs;
    const isHeld = halted === "debugged" && connection.process.state() === "debugged";
    this.#check(isHeld || silentMs <= replacedWithinMs, "dead-not-ready", `is ready after ${silentMs} ms frozen`);
    const isShown = silentSince !== undefined || connection.name !== "stdio";
    this.#check(isShown || silentMs <= this.noticeMs, "silence-shows", `seems well after ${silentMs} ms frozen`);
  }

  #checkEvictions() {
    for (const connection of this.#served) {
      if (!connection.closed) continue;
      this.#served.delete(connection);
      const { graceful, pid } = connection;
      this.#check(
        graceful || mayBeGivenUp(connection),
        "live-not-evicted",
        `had its healthy connection ${pid} discarded`,
      );
    }
  }

  #shown({ pid }) {
    return this.status.instances.find((instance) => instance.pid === pid);
  }

  #connection(pid) {
    return this.backend.connections[pid - 1];
  }

  #check(holds, invariant, detail) {
    if (!holds) this.world.check(false, invariant, `${this.backend.name} ${detail}`);
  }
}
