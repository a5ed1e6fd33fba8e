import { Body } from "../../dist/protocol/body.js";

/** Timers round up to whole milliseconds. */
const ROUNDING_MS = 10;
const REPEATABLE = { never: [], safe: ["read"], idempotent: ["read", "put"], always: ["read", "put", "write"] };
const PROFILE = { protocolVersion: "2025-11-25", capabilities: '{"elicitation":{}}' };

export const CLIENTS = ["a", "b"].map((id) => ({ id, profile: PROFILE, notified() {}, asked() {} }));

/** One call: its caller, what the server really did with it, and the invariants that compare the two. */
export class SimulatedCall {
  takesInputRequired = false;
  /** "answered", "cancelled", or the delivery of its failure. */
  outcome;
  runs = 0;
  /** How often the call was given to a transport. */
  sends = 0;
  /** The connection that it was last given to, and when, by the supervisor's clock. */
  sentTo;
  sentAt;
  /** When it was cancelled or timed out. */
  abandonedAt;
  /** The send before that one. */
  #earlier;
  #left = false;
  #firstSendAt = Infinity;
  #renewedAt;
  #monitor;
  #world;
  #handle;

  /** `plan` has its tag, tool, client, style, workMs, timeout and isError, and `onSettled`. */
  constructor(monitor, plan) {
    Object.assign(this, plan);
    this.#monitor = monitor;
    this.#world = monitor.world;
    this.#renewedAt = this.#world.awake;
    this.submittedAt = this.#world.now;
  }

  submit() {
    const { tag, tool, style, workMs, timeout, client } = this;
    const { backend, server } = this.#monitor;
    this.#world.log(`${tag}: ${client.id} calls ${backend.name}.${tool} (${style}, ${workMs} ms, timeout ${timeout})`);
    backend.calls.set(tag, this);
    this.#monitor.unsettled.add(this);
    const params = Body.of({ name: tool, arguments: { tag } });
    this.#handle = server.defaultPool.submit({ method: "tools/call", params, caller: this, timeout });
  }

  cancel() {
    if (!this.#handle) return;
    this.#settle("cancelled");
    this.#handle.cancel("No longer wanted");
  }

  // What the transports and the server see.

  get hasRunBefore() {
    return this.sends > 1;
  }

  /** Whether it is a write that was given up, and that the server may yet finish within its deadline. */
  get isUnfinishedWrite() {
    const { callTimeout, maxCallTime } = this.#monitor.settings;
    const deadline = Math.min(this.sentAt + callTimeout, this.#firstSendAt + maxCallTime);
    return this.outcome && this.tool !== "read" && this.#world.now < deadline;
  }

  isWantedOn(connection) {
    return !this.outcome && this.sentTo === connection;
  }

  isCrashReplayOn(connection) {
    const earlier = this.#earlier?.sentTo;
    return this.isWantedOn(connection) && earlier?.killer === this && earlier.exitWasReported;
  }

  /** Whether this replay had already run for twice as long as its first send when the other call was sent. */
  outlivedItsTurn(other) {
    const { sentTo, sentAt } = this.#earlier;
    return other.sentAt - this.sentAt >= 2 * (sentTo.diedAt - sentAt);
  }

  givenToTransport(connection) {
    this.#earlier = this.sentTo && { sentTo: this.sentTo, sentAt: this.sentAt };
    Object.assign(this, { sentTo: connection, sentAt: this.#world.now });
    this.#check(!this.outcome, "settles-once", `was sent after it was ${this.outcome}`);
    this.sends++;
    this.#firstSendAt = Math.min(this.#firstSendAt, this.#world.awake);
  }

  sent() {
    this.#left = true;
    this.#checkDelivery();
  }

  ran(connection) {
    connection.log(`runs ${this.tag}`);
    this.connection = connection;
    const allowed = REPEATABLE[this.#monitor.settings.replay].includes(this.tool) ? 2 : 1;
    this.#check(++this.runs <= allowed, "at-most-once", `ran ${this.runs} times`);
    this.#checkDelivery();
  }

  renew() {
    this.#renewedAt = this.#world.awake;
  }

  // What the supervisor tells its caller.

  notified() {}

  asked(request) {
    this.#monitor.asked(this.client);
    const owner = this.#monitor.backend.calls.get(request.params.string("message"));
    // A cancelled call is remembered only for a while, which a freeze or a sleep can outlast.
    const forgotten = owner.outcome && owner.connection?.mayBeEvicted;
    this.#check(
      owner.client === this.client || forgotten,
      "right-client",
      `got a server request that belongs to ${owner.tag}`,
    );
    this.#world.after(this.#world.random.between(0, 2_000), () => {
      for (const call of this.#monitor.unsettled) if (call.client === this.client) call.renew();
      request.answer({ result: Body.of({ action: "decline" }) });
    });
  }

  answered({ result, error }) {
    const isOwn = error ? this.wasAnsweredWithError : result.string("tag") === this.tag;
    this.#check(isOwn, "right-client", "got another answer than its own");
    this.#settle(error ? "erred" : "answered");
    this.onSettled();
  }

  failed({ delivery, cause }) {
    this.#settle(delivery, `: ${cause.message}`);
    this.#checkDelivery();
    this.#monitor.checkCause(cause, this);
    this.onSettled();
  }

  checkInTime() {
    const { waitTimeout, callTimeout, maxCallTime } = this.#monitor.settings;
    // A call may also be held unsent for one `callTimeout` in all.
    const allowedMs = this.timeout ?? waitTimeout + (this.sends + 1) * callTimeout;
    // While a server request is open, the timeouts of that client's calls are paused.
    const paused = this.#monitor.wasAskedLately(this.client);
    const deadline = Math.min(paused ? Infinity : this.#renewedAt + allowedMs, this.#firstSendAt + maxCallTime);
    this.#check(this.#world.awake <= deadline + ROUNDING_MS, "in-time", "is overdue");
  }

  #settle(outcome, why = "") {
    this.#world.log(`${this.tag}: ${outcome}${why}`);
    this.#check(!this.outcome, "settles-once", `was ${this.outcome}, and then ${outcome}`);
    this.checkInTime();
    this.outcome = outcome;
    if (outcome === "cancelled" || outcome === "unknown") this.#abandon();
    this.#monitor.unsettled.delete(this);
    this.#monitor.health.settled(this);
  }

  #abandon() {
    this.abandonedAt = this.#world.now;
    // A process that this call blocks may now be replaced.
    if (this.sentTo?.unanswered.has(this)) this.sentTo.hasAbandonedCalls = true;
  }

  #checkDelivery() {
    this.#check(this.outcome !== "not-sent" || !this.#left, "true-delivery", "is not-sent, but was sent");
    this.#check(this.outcome !== "rejected" || this.runs === 0, "true-delivery", "is rejected, but ran");
  }

  #check(holds, invariant, detail) {
    if (!holds) this.#world.check(false, invariant, `${this.tag} ${detail}`);
  }
}
