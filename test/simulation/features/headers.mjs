// A sound HTTP server whose headers callback throws, hangs or returns nonsense for a while.
// The supervisor imports this on demand. Loading it first keeps the disk out of a run's order of events.
import "../../../dist/supervisor/server/header-callback.js";
import { isDownState } from "../../../dist/lifecycle/state.js";
import { CLIENTS } from "../call.mjs";
import { FakeHttpTransport } from "../http.mjs";
import { specOf } from "../scenario.mjs";
import {
  act,
  checkClose,
  drawBehaviour,
  drawSettings,
  fleetWith,
  NAME,
  PlainBackend,
  PlainCall,
  settle,
} from "./common.mjs";

const HEADERS = { authorization: "Bearer short-lived" };
const FAILURES = {
  throws: () => Promise.reject(new Error("The vault is sealed")),
  hangs: () => new Promise(() => {}),
  "returns nonsense": () => 42,
};

const namesCallback = ({ message }) => message.includes("headers callback");

/** Like the real transport, it asks its credentials before each request, and sends nothing without their headers. */
class AskingTransport extends FakeHttpTransport {
  credentials;
  /** A request of the supervisor's own, such as a probe, has gone without headers. */
  hasFailedOwnRequest = false;
  #asking = new Set();

  async request(id, json) {
    this.#asking.add(id);
    const failure = await this.#ask();
    if (!this.#asking.delete(id) || this.closed) return;
    if (!failure) return super.request(id, json);
    const { method } = JSON.parse(json);
    this.log(`lacks headers for ${method}`);
    this.hasFailedOwnRequest ||= method !== "tools/call";
    this.events.failed(id, failure);
  }

  async post(json) {
    return (await this.#ask())?.fault ?? super.post(json);
  }

  abandon(id) {
    return !this.#asking.delete(id) && super.abandon(id);
  }

  async #ask() {
    const { fault } = await this.credentials.provide();
    return fault && { fault, delivery: "not-sent", lacksHeaders: true };
  }
}

export class HeadersRun {
  calls = new Map();
  /** How long a run of the callback that works may take. */
  delaysMs = [0, 0, 30];
  /** How the callback fails, since when, and for what share of its runs. */
  #outage;
  #serving;

  constructor(world) {
    const { random } = world;
    const behaviour = drawBehaviour(random, "http");
    this.world = world;
    this.settings = drawSettings(random, { probeInterval: random.pick([2_000, 6_000]), probeTimeout: 4_000 });
    world.log(JSON.stringify({ ...behaviour, settings: this.settings }));
    this.backend = new PlainBackend(world, NAME, behaviour, this.settings, this.calls);
    this.fleet = fleetWith(world, (_launch, { session, credentials }, events) =>
      Object.assign(this.backend.connect(events, session, AskingTransport), { credentials }),
    );
    const spec = specOf(this.backend);
    this.server = this.fleet.add({ ...spec, launch: { ...spec.launch, headersCallback: () => this.#headers() } });
    world.afterStep = () => this.#check();
  }

  call(workMs = this.world.random.pick([1, 300, 2_000, 2_500])) {
    const settled = (call) => {
      if (!call.cause || this.fleet.isClosed) return;
      call.check(!call.wasSent, "call-in-flight-lives", `was sent, and lost: ${call.cause.message}`);
      call.check(call.outcome === "not-sent", "true-delivery", `was never sent, and called ${call.outcome}`);
      call.check(namesCallback(call.cause), "true-cause", `was told: ${call.cause.message}`);
    };
    return new PlainCall(this.world, this.calls, { client: CLIENTS[0], workMs, settled }).submitTo(this.server);
  }

  break() {
    const { random, now } = this.world;
    this.#outage = { how: random.pick(Object.keys(FAILURES)), since: now, share: random.pick([0.4, 1, 1]) };
    this.world.log(`the callback ${this.#outage.how}, with a chance of ${this.#outage.share}`);
  }

  repair() {
    this.world.log("the callback works");
    this.#outage = undefined;
  }

  #headers() {
    const { world } = this;
    if (this.#outage && world.random.chance(this.#outage.share)) return FAILURES[this.#outage.how]();
    return new Promise((resolve) => world.after(world.random.pick(this.delaysMs), () => resolve(HEADERS)));
  }

  #check() {
    const { world, settings } = this;
    const { state, cause, failing } = this.server.status;
    const check = (holds, what) => world.check(holds || this.fleet.isClosed, "true-state", what);
    check(!failing, "a server that has failed no call is failing");
    if (state === "ready") {
      this.#serving ??= this.backend.open.findLast(({ hasFailedOwnRequest }) => !hasFailedOwnRequest);
      // The last answer may come a call's time into the outage, and the probe after it may hang.
      const limitMs = settings.callTimeout + settings.probeInterval + settings.probeTimeout;
      check(
        this.#outage?.share !== 1 || world.now - this.#outage.since <= limitMs,
        "it is ready, but can't be reached",
      );
      return;
    }
    check(this.#serving?.hasFailedOwnRequest ?? true, `it is ${state}, though only a call has lacked headers`);
    this.#serving = undefined;
    if (isDownState(state)) world.check(namesCallback(cause), "true-cause", `it shows: ${cause.message}`);
  }
}

export async function play(world) {
  const run = new HeadersRun(world);
  const { settings, server, calls } = run;
  const call = () => run.call();
  const actions = [call, call, call, call, () => run.break(), () => run.repair()];
  await act(world, 20, actions, [0, 20, 300, 300, 3_000, 12_000]);

  run.repair();
  await settle(world, calls, settings);
  // A run of the callback that hangs is still shared until it times out.
  await world.runUntil(() => false, settings.startTimeout);
  const isReady = await world.runUntil(() => server.status.state === "ready", settings.parkedInterval + 1_000);
  world.check(isReady, "recovery", `it is still ${server.status.state}`);
  const last = run.call(1);
  await settle(world, calls, settings);
  last.check(last.outcome === "answered", "recovery", `was ${last.outcome}`);

  await act(world, 3, actions, [0, 20, 300]);
  await checkClose(world, run.fleet.close(), [run.backend]);
}
