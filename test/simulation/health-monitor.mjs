/** The longest that a check which is due waits before it looks again, plus a margin. */
const RETRY_MS = 1_010;

/** Checks one server's `failing`, and its health checks. To the fake server, each of those is a call like any other. */
export class HealthMonitor {
  style = "plain";
  workMs = 1;
  #monitor;
  #world;
  /** Calls since the last success: all that were not successes, and the tool errors among them. */
  #failures = 0;
  #toolErrors = 0;
  #checks = 0;
  #wasFailing = false;
  /** Whether anything has succeeded since the server began to fail. */
  #hasProof = false;
  #lastCheckAt = new Map();

  constructor(monitor) {
    const { backend, world } = monitor;
    this.#monitor = monitor;
    this.#world = world;
    this.tag = `check-${backend.name}`;
    backend.calls.set(this.tag, this);
  }

  get explainsUnhealthy() {
    return this.#checks > 0 || this.#failures >= 10;
  }

  /** A caller has been told how its call ended. */
  settled({ outcome, isError, tool }) {
    const succeeded = outcome === "answered" && !isError;
    this.#hasProof ||= succeeded;
    this.#failures = succeeded ? 0 : this.#failures + 1;
    // An error from a tool that a reload has since hidden reads as a call to an unknown one.
    const counts = outcome === "answered" && this.#monitor.server.defaultPool.catalog.tool(tool) !== undefined;
    this.#toolErrors = succeeded ? 0 : this.#toolErrors + Number(counts);
  }

  afterStep() {
    if (this.#toolErrors < 10 || this.#wasFailing || this.#monitor.server.isStopped) return;
    this.#check(this.#monitor.server.status.failing, "true-health", "is not failing after ten tool errors");
  }

  see({ failing }) {
    if (this.#monitor.server.isStopped) return;
    if (failing && !this.#wasFailing)
      this.#check(this.#checks > 0 || this.#failures >= 3, "true-health", "is failing, with too few failures");
    if (!failing && this.#wasFailing) this.#check(this.#hasProof, "true-health", "has recovered with no success");
    if (!failing) this.#hasProof = false;
    this.#wasFailing = failing !== undefined;
  }

  // What the transports and the server see of a check.

  givenToTransport(connection) {
    const { server, settings, unsettled } = this.#monitor;
    const { now, awake } = this.#world;
    const shown = server.status.instances.find(({ pid }) => pid === connection.pid);
    const check = (holds, detail) => this.#check(holds, "harmless-check", `was sent a health check ${detail}`);
    check(shown?.state === "ready" && !shown.silentSince, "while it was silent or not ready");
    check(now - (this.#lastCheckAt.get(connection) ?? -Infinity) >= settings.healthCheck.interval, "too soon");
    const isBlocked = connection.name === "stdio" && awake - (connection.frozenAt ?? awake) > RETRY_MS;
    const isBusy = shown?.inFlight > 0 && [...unsettled].some((call) => call.connection === connection);
    check(!(isBlocked && isBusy), "behind a call that blocks it");
    this.#lastCheckAt.set(connection, now);
    this.#checks++;
  }

  ran(connection) {
    this.isError = this.#world.random.chance(connection.backend.behaviour.toolErrorShare);
    connection.log(`runs a health check${this.isError ? ", which fails" : ""}`);
  }

  /** The server has answered a check. */
  answered({ result }) {
    this.#hasProof ||= result !== undefined && !result.isError;
  }

  sent() {}
  renew() {}

  #check(holds, invariant, detail) {
    if (!holds) this.#world.check(false, invariant, `${this.#monitor.backend.name} ${detail}`);
  }
}
