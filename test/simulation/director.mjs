import { CLIENTS, SimulatedCall } from "./call.mjs";
import { FAULTS } from "./faults.mjs";

/** Plays the people, the callers and fate, until `calm`. */
export class Director {
  calm = false;
  #world;
  #random;
  #monitors;
  #deeds;
  #faults;
  #meddling;
  #calls = 0;

  constructor(world, monitors) {
    const { random } = world;
    this.#world = world;
    this.#random = random;
    this.#monitors = monitors;
    // Each run leaves some things out, so that the rest come often enough to meet each other.
    const some = (names) => names.filter(() => random.chance(0.6));
    this.#deeds = [
      "call",
      "call",
      "burst",
      "fault",
      "fault",
      ...some(["cancel", "order", "restart", "fault", "sleep"]),
    ];
    this.#faults = new Set(some([...Object.keys(FAULTS.stdio), ...Object.keys(FAULTS.http)]));
    this.#meddling = random.pick([0, 0.05, 0.3]);
    for (const { server } of monitors) server.onStatus(() => this.#meddle());
  }

  /** Spreads deeds over time, some in the same millisecond. Returns how long they take. */
  plan(count) {
    let at = 0;
    for (let index = 0; index < count; index++) {
      at += this.#random.between(0, this.#random.pick([0, 20, 300, 4_000]));
      this.#world.after(at, () => this.#do(this.#random.pick(this.#deeds)));
    }
    return at;
  }

  call(monitor, fixed) {
    const random = this.#random;
    const call = new SimulatedCall(monitor, {
      tag: `call-${++this.#calls}`,
      client: random.pick(CLIENTS),
      tool: random.pick(["read", "put", "write"]),
      style: random.pick(["plain", "plain", "plain", "reports", "asks"]),
      workMs: random.between(1, random.pick([20, 500, 3_000, 18_000])),
      timeout: random.chance(0.15) ? random.between(50, 6_000) : undefined,
      onSettled: () => this.#meddle(),
      ...fixed,
    });
    call.submit();
    return call;
  }

  order(monitor, type) {
    this.#world.log(`${monitor.backend.name} is told to ${type}`);
    monitor.ordered(type);
    const order = { type };
    monitor.orders.add(order);
    void monitor.server[type]().then(() => monitor.orders.delete(order));
  }

  /** Acts from inside one of the supervisor's callbacks. */
  #meddle() {
    if (!this.#random.chance(this.#meddling)) return;
    // Or each deed could bring on more than one other.
    this.#meddling *= 0.95;
    this.#do(this.#random.pick(["call", "call", "cancel", "cancel", "order"]));
  }

  #do(deed) {
    if (this.calm) return;
    const random = this.#random;
    const monitor = random.pick(this.#monitors);
    this.#world.deeds++;
    if (deed === "call") this.call(monitor);
    else if (deed === "burst") for (let left = random.between(2, 5); left > 0; left--) this.call(monitor);
    else if (deed === "cancel") random.pick([...monitor.unsettled])?.cancel();
    else if (deed === "fault") this.#befall(monitor.backend);
    else if (deed === "sleep") this.#jump();
    else if (!monitor.closed) this.order(monitor, deed === "order" ? this.#drawOrder(monitor) : "restart");
  }

  #drawOrder({ orderedOff }) {
    if (this.#random.chance(0.02)) return "close";
    return this.#random.pick(orderedOff ? ["start", "start", "restart", "stop"] : ["start", "restart", "stop"]);
  }

  #befall(backend) {
    const faults = FAULTS[backend.habits.transport];
    const name = this.#random.pick(Object.keys(faults).filter((each) => this.#faults.has(each)));
    if (!name) return;
    this.#world.log(`${backend.name} suffers ${name}`);
    faults[name](backend, this.#random);
  }

  #jump() {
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
