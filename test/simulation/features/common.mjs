// What the small scenarios share. Each has one feature of the real supervisor, and few faults but that feature's own.
import { silentLogger } from "../../../dist/base/logger.js";
import { DEFAULT_FLEET_SETTINGS, DEFAULT_SETTINGS } from "../../../dist/config/settings.js";
import { Body } from "../../../dist/protocol/body.js";
import { Fleet } from "../../../dist/supervisor/fleet.js";
import { Backend } from "../backend.mjs";

export const NAME = "one";

export function drawSettings(random, more) {
  return {
    ...DEFAULT_SETTINGS,
    startTimeout: 4_000,
    callTimeout: 8_000,
    waitTimeout: 10_000,
    drainTimeout: 3_000,
    closeTimeout: random.pick([200, 1_000]),
    backoff: { initial: random.pick([250, 1_000]), max: 4_000 },
    maxFailures: random.pick([3, 10]),
    parkedInterval: 8_000,
    ...more,
  };
}

export function drawBehaviour(random, transport) {
  const era = random.pick(["legacy", "modern"]);
  return { transport, era, systemReports: "always", onOtherEra: "refuse", onPing: "answer", lostSessionStatus: 404 };
}

/** A server that tells each of its calls which connection has been given it. */
export class PlainBackend extends Backend {
  observer = {
    called: (call, connection) => call.reached(connection),
    connected() {},
    discarded() {},
    spoke() {},
    faulted() {},
    crashed() {},
  };
}

/** The real fleet. `connect` takes the launch, the transport's options and its events, and returns a fake transport. */
export function fleetWith(world, connect, clock = world.clock) {
  const load = async (launch) => (_transport, options, events) => connect(launch, options, events);
  return new Fleet(DEFAULT_FLEET_SETTINGS, { clock, random: () => world.random.next(), logger: silentLogger, load });
}

/** A call to a tool that is unsafe to repeat. It gains `outcome`, and `cause` if it fails. */
export class PlainCall {
  runs = 0;
  wasSent = false;
  #world;

  /** `plan` has its client and workMs, and may replace `reached` and `settled`. */
  constructor(world, calls, plan) {
    Object.assign(this, { tag: `call-${calls.size + 1}` }, plan);
    this.#world = world;
    calls.set(this.tag, this);
  }

  submitTo(server) {
    this.#world.log(`${this.tag}: ${this.client.id} calls (${this.workMs} ms)`);
    const pool = server.poolFor(this.client);
    const params = Body.of({ name: "write", arguments: { tag: this.tag } });
    if ("cause" in pool) this.failed(pool);
    else pool.submit({ method: "tools/call", params, caller: this });
    return this;
  }

  reached() {}
  settled() {}
  notified() {}

  sent() {
    this.wasSent = true;
  }

  ran() {
    this.check(++this.runs === 1, "at-most-once", "ran twice");
    this.check(!this.outcome || this.outcome === "unknown", "true-delivery", `ran after it was ${this.outcome}`);
  }

  answered() {
    this.#settle("answered");
  }

  failed({ delivery, cause }) {
    this.check(delivery !== "not-sent" || !this.wasSent, "true-delivery", "was sent, and called not-sent");
    this.check(delivery !== "rejected" || this.runs === 0, "true-delivery", "ran, and was called rejected");
    this.#settle(delivery, cause);
  }

  check(holds, invariant, what) {
    this.#world.check(holds, invariant, `${this.tag} ${what}`);
  }

  #settle(outcome, cause) {
    this.#world.log(`${this.tag}: ${outcome}${cause ? `: ${cause.message}` : ""}`);
    this.check(!this.outcome, "settles-once", `was ${this.outcome}, and then ${outcome}`);
    Object.assign(this, { outcome, cause });
    this.settled(this);
  }
}

export const pass = (world, ms) => world.runUntil(() => false, ms);

/** Performs `count` of the actions, with one of the pauses after each. */
export async function act(world, count, actions, pausesMs) {
  for (let done = 0; done < count && !world.violation; done++) {
    world.random.pick(actions)();
    world.afterStep();
    await pass(world, world.random.pick(pausesMs));
  }
}

export async function settle(world, calls, { waitTimeout, callTimeout }) {
  const isOver = () => [...calls.values()].every(({ outcome }) => outcome);
  world.check(await world.runUntil(isOver, waitTimeout + 2 * callTimeout), "in-time", "a call is overdue");
}

/** Waits for `closing`, and checks that nothing is left behind. */
export async function checkClose(world, closing, backends) {
  world.log("the fleet is closed");
  let closed = false;
  void closing.then(() => {
    closed = true;
  });
  const [{ settings, calls }] = backends;
  const limitMs = 2 * (settings.drainTimeout + settings.closeTimeout);
  world.check(await world.runUntil(() => closed, limitMs), "in-time", "the close is overdue");
  const check = (isLeft, what) => world.check(!isLeft, "nothing-left", `${what} outlived the close`);
  const isConnected = backends.some(({ connections }) => connections.some(({ gone }) => !gone));
  const isCalled = [...calls.values()].some(({ outcome }) => !outcome);
  check(world.supervisorTimers > 0, "a timer");
  check(isConnected, "a connection");
  check(isCalled, "a call");
}
