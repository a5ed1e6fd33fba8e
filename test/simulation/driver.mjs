import { CLIENTS, SimulatedCall } from "./call.mjs";
import { FAULTS } from "./faults.mjs";

/** Generates the commands, calls and faults of a run, except while `paused` is set. */
export class Driver {
  paused = false;
  #world;
  #random;
  #monitors;
  #actions;
  #faults;
  #harmfulStyles;
  #callbackActionChance;
  #calls = 0;

  constructor(world, monitors, plansRestarts = false) {
    const { random } = world;
    this.#world = world;
    this.#random = random;
    this.#monitors = monitors;
    // Each run leaves some things out, so that the rest come often enough to meet each other.
    const some = (names) => names.filter(() => random.chance(0.6));
    this.#actions = [
      "call",
      "call",
      "burst",
      "fault",
      "fault",
      ...some(["cancel", "command", "restart", "fault", "sleep"]),
      ...(plansRestarts ? some(["reload", "restart", "memory"]) : []),
    ];
    this.#faults = new Set(some([...Object.keys(FAULTS.stdio), ...Object.keys(FAULTS.http)]));
    this.#harmfulStyles = ["plain", ...some(["deadlocks", "crashes"])];
    this.#callbackActionChance = random.pick([0, 0.05, 0.3]);
    for (const { server } of monitors) server.onStatus(() => this.#maybeActInCallback());
  }

  /** Spreads actions over time, some in the same millisecond. Returns how long they take. */
  plan(count) {
    let at = 0;
    for (let index = 0; index < count; index++) {
      at += this.#random.between(0, this.#random.pick([0, 20, 300, 4_000]));
      this.#world.after(at, () => this.#do(this.#random.pick(this.#actions)));
    }
    return at;
  }

  call(monitor, fixed) {
    const random = this.#random;
    const call = new SimulatedCall(monitor, {
      tag: `call-${++this.#calls}`,
      client: random.pick(CLIENTS),
      tool: random.pick(["read", "put", "write"]),
      style: random.pick(random.chance(0.1) ? this.#harmfulStyles : ["plain", "plain", "plain", "reports", "asks"]),
      workMs: random.between(1, random.pick([20, 500, 3_000, 18_000])),
      timeout: random.chance(0.15) ? random.between(50, 6_000) : undefined,
      isError: random.chance(monitor.backend.behaviour.toolErrorShare),
      onSettled: () => this.#maybeActInCallback(),
      ...fixed,
    });
    call.submit();
    return call;
  }

  command(monitor, type) {
    this.#world.log(`${monitor.backend.name} is told to ${type}`);
    monitor.commanded(type);
    const command = { type };
    monitor.commands.add(command);
    void monitor.server[type]().then(() => monitor.commands.delete(command));
  }

  /** Acts from inside one of the supervisor's callbacks. */
  #maybeActInCallback() {
    if (!this.#random.chance(this.#callbackActionChance)) return;
    // The chance decays, or else each action could trigger more than one other and the run would never end.
    this.#callbackActionChance *= 0.95;
    this.#do(this.#random.pick(["call", "call", "cancel", "cancel", "command"]));
  }

  #do(action) {
    if (this.paused) return;
    const random = this.#random;
    const monitor = random.pick(this.#monitors);
    this.#world.actions++;
    if (action === "call") this.call(monitor);
    else if (action === "burst") for (let left = random.between(2, 5); left > 0; left--) this.call(monitor);
    else if (action === "cancel") random.pick([...monitor.unsettled])?.cancel();
    else if (action === "fault") this.#inject(monitor.backend);
    else if (action === "sleep") this.#jumpClock();
    else if (action === "memory") this.#grow(monitor.backend);
    else if (action === "reload") this.#reload(monitor);
    else if (!monitor.closed) this.command(monitor, action === "command" ? this.#drawCommand(monitor) : "restart");
  }

  #drawCommand({ stopRequested }) {
    if (this.#random.chance(0.02)) return "close";
    return this.#random.pick(stopRequested ? ["start", "start", "restart", "stop"] : ["start", "restart", "stop"]);
  }

  #inject(backend) {
    const faults = FAULTS[backend.behaviour.transport];
    const name = this.#random.pick(Object.keys(faults).filter((each) => this.#faults.has(each)));
    if (!name) return;
    this.#world.log(`${backend.name} gets the fault ${name}`);
    faults[name](backend, this.#random);
  }

  #reload({ closed, backend, restarts }) {
    if (!closed && backend.behaviour.transport === "stdio") restarts.reload();
  }

  #grow(backend) {
    if (!backend.settings.maxMemory) return;
    this.#world.log(`${backend.name} needs too much memory`);
    if (this.#random.chance(0.3)) backend.startOutage("born-large", this.#random.pick([2_000, 60_000]), 1);
    const connection = this.#random.pick(backend.open);
    if (connection) connection.process.usedBytes = 2 * backend.settings.maxMemory;
  }

  #jumpClock() {
    const ms = this.#random.between(10_000, 600_000);
    if (this.#random.chance(0.6)) {
      this.#world.log(`the wall clock is set off by ${ms} ms`);
      this.#world.skew += this.#random.pick([ms, -ms]);
      return;
    }
    this.#world.log(`the machine sleeps for ${ms} ms`);
    this.#world.sleep(ms);
    for (const monitor of this.#monitors) monitor.slept();
  }
}
