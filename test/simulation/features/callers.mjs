// An entry with `${caller:KEY}`. First one key is bad, then the server is broken for all, and then it must recover.
import { Listeners } from "../../../dist/base/listeners.js";
import { isDownState } from "../../../dist/lifecycle/state.js";
import { CLIENTS } from "../call.mjs";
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
  pass,
  settle,
} from "./common.mjs";

const KEYS = ["steady", "second", "third", "flaky"];
/** Longer than `parkedInterval` and every Retry-After. */
const RETRY_MS = 15_000;

/** The server as the holders of one key find it. */
class KeyBackend extends PlainBackend {
  faultDelays = [1];
  isBroken = false;

  connect(events, session) {
    const connection = super.connect(events, session);
    if (this.isBroken) connection.exit?.(1);
    return connection;
  }

  /** An HTTP server fails every request in the given way, and a process exits as it starts. */
  break(how) {
    this.world.log(`${this.name} fails`);
    this.isBroken = true;
    this.startOutage(how, Infinity, 1);
  }

  repair() {
    this.world.log(`${this.name} works`);
    this.isBroken = false;
    this.endOutage();
  }
}

export function clientWith(id, key) {
  const token = { name: id, key, isRevoked: false, revocation: new Listeners(), valuesChanged: new Listeners() };
  return { ...CLIENTS[0], id, token: Object.assign(token, { value: () => token.key }) };
}

export class CallersRun {
  calls = new Map();
  /** Only the key "flaky" has been at fault so far. */
  isServerSound = true;
  /** A good key has been answered under this version of the entry. Until then, a failed start may be anyone's. */
  isProven = false;
  #version = 0;

  /** A scripted test gives the transport and the settings that matter to it. */
  constructor(world, { transport = world.random.pick(["stdio", "http"]), ...given } = {}) {
    const { random } = world;
    const drawn = { maxClients: random.between(1, 3), idleTimeout: random.pick([2_000, 60_000]) };
    this.world = world;
    this.behaviour = drawBehaviour(random, transport);
    this.settings = drawSettings(random, { ...drawn, ...given });
    world.log(JSON.stringify({ ...this.behaviour, settings: this.settings }));
    this.backends = KEYS.map((key) => new KeyBackend(world, key, this.behaviour, this.settings, this.calls));
    this.clients = [...KEYS, "flaky", undefined].map((key, index) => clientWith(`client-${index}`, key));
    this.fleet = fleetWith(world, ({ command, url }, { session }, events) =>
      this.backends.find(({ name }) => name === (command ?? url)).connect(events, session),
    );
    this.server = this.fleet.add(this.#spec());
    world.afterStep = () => this.#check();
  }

  call(client, workMs = this.world.random.pick([1, 1, 300, 2_000])) {
    const { key } = client.token;
    const version = this.#version;
    const reached = ({ backend }) => call.check(backend.name === key, "own-value", `of ${key} reached ${backend.name}`);
    const settled = ({ outcome, cause }) => {
      this.isProven ||= outcome === "answered" && key === "steady" && version === this.#version;
      if (!key) call.check(cause?.kind === "config" && outcome === "not-sent", "own-value", "went on with no value");
      // A caller whose value has changed has given up its instance.
      else if (cause && this.isServerSound && key !== "flaky" && !call.hasMoved)
        call.check(cause.kind === "overloaded", "others-unharmed", `of a good key failed: ${cause.message}`);
    };
    const call = new PlainCall(this.world, this.calls, { client, workMs, reached, settled });
    return call.submitTo(this.server);
  }

  /** A token's value changes, or the token is revoked and made again. The first two callers keep theirs. */
  changeValue() {
    const { random } = this.world;
    const index = random.between(2, KEYS.length);
    const { id, token } = this.clients[index];
    const key = random.pick(KEYS);
    this.world.log(`${id} gets the key ${key}`);
    for (const call of this.calls.values()) call.hasMoved ||= call.client.token === token;
    if (random.chance(0.5)) {
      token.key = key;
      token.valuesChanged.emit();
    } else {
      this.clients[index] = clientWith(id, key);
      token.isRevoked = true;
      token.revocation.emit();
    }
  }

  restart() {
    this.world.log("restart");
    void this.server.restart();
  }

  reload() {
    this.world.log("reload");
    this.#version++;
    this.isProven = false;
    this.server.update(this.#spec());
  }

  #spec() {
    const { behaviour, settings } = this;
    const version = 2 * this.#version;
    const withKey = (key) => ({ ...specOf({ name: key, behaviour, settings }, version), name: NAME });
    const perCaller = { names: ["KEY"], shown: withKey("KEY").launch, read: (values) => withKey(values.get("KEY")) };
    return { ...withKey("KEY"), launch: { kind: "broken", message: "It lacks KEY", hint: "Set it." }, perCaller };
  }

  #check() {
    const { world, server, settings, behaviour } = this;
    const running = server.pools.filter(({ best }) => ["starting", "ready"].includes(best.state.stage.name));
    world.check(running.length <= settings.maxClients, "max-clients", `${running.length} instances run`);
    if (!this.isServerSound || (behaviour.transport === "stdio" && !this.isProven)) return;
    const { state, failing } = server.status;
    world.check(!isDownState(state) && !failing, "own-fault", `one bad key made it ${failing ? "failing" : state}`);
  }
}

export async function play(world) {
  const run = new CallersRun(world);
  const { random } = world;
  const { backends, clients, calls, settings } = run;
  const flaky = backends.at(-1);
  const call = () => run.call(random.pick(clients));
  const flip = () => (flaky.isBroken ? flaky.repair() : flaky.break(random.pick([401, 403, 429])));
  const command = () => (random.chance(0.5) ? run.restart() : run.reload());
  const actions = [call, call, call, call, call, call, () => run.changeValue(), command];

  if (random.chance(0.7)) flip();
  if (random.chance(0.7)) run.call(clients[0], 1);
  await act(world, 14, [...actions, flip], [0, 20, 300, 3_000]);
  await settle(world, calls, settings);
  await breakForAll(run);
  await recover(run);
  await act(world, 3, actions, [0, 20, 300]);
  await checkClose(world, run.fleet.close(), backends);
}

/** A caller may have to wait for its instance's next attempt, and for a slot. Returns the last of its calls. */
async function callUntil(run, client, isDone, triesLeft = 3) {
  const call = run.call(client, 1);
  await settle(run.world, run.calls, run.settings);
  if (isDone(call) || triesLeft === 1) return call;
  await pass(run.world, RETRY_MS);
  return callUntil(run, client, isDone, triesLeft - 1);
}

/** Once two callers have found the server broken, its status must say so. */
async function breakForAll(run) {
  const { world, backends, clients, settings, server } = run;
  run.isServerSound = false;
  for (const backend of backends) {
    backend.break("down");
    for (const connection of backend.open) connection.exit?.(1);
  }
  // By then a probe has found out each connection that no call does.
  await pass(world, settings.probeInterval + 1_000);
  for (const client of clients.slice(0, 2)) {
    await callUntil(run, client, ({ cause }) => cause?.kind !== "overloaded");
  }
  const isShown = () => isDownState(server.status.state) && server.status.cause !== undefined;
  world.check(await world.runUntil(isShown, RETRY_MS), "broken-shows", `it is ${server.status.state}`);
}

async function recover(run) {
  const { world, backends, clients, server } = run;
  for (const backend of backends) backend.repair();
  for (const client of clients.filter(({ token }) => token.key)) {
    const call = await callUntil(run, client, ({ outcome }) => outcome === "answered");
    call.check(call.outcome === "answered", "recovery", `was ${call.outcome}`);
  }
  const { state, failing, perCaller } = server.status;
  world.check(state === "ready" && !failing, "recovery", `it is ${failing ? "failing" : state}`);
  world.check(perCaller.faults.length === 0, "recovery", "a caller is still shown with a fault");
}
