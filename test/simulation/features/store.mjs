import { Listeners } from "../../../dist/base/listeners.js";

const LEASE = /"PX", (\d+)/;

/** Stands in for Redis: it passes each write on to the other replicas, and runs the three scripts of a lock. */
export class FakeStore {
  caches = [];
  #locks = new Map();

  constructor(world) {
    this.world = world;
  }

  evaluate(script, key, holder) {
    const { now } = this.world;
    const lock = this.#locks.get(key);
    const heldBy = lock?.until > now ? lock.holder : undefined;
    if (heldBy !== undefined && heldBy !== holder) return 0;
    const [, leaseMs] = LEASE.exec(script) ?? [];
    if (leaseMs) this.#locks.set(key, { holder, until: now + Number(leaseMs) });
    else this.#locks.delete(key);
    return 1;
  }
}

/** What a replica uses of `ReplicatedCache`. Its latency is constant, so its messages stay in order, as on a socket. */
export class FakeCache {
  changes = new Listeners();
  isLoaded = true;
  isUnsettled = false;
  connection = {
    isUp: true,
    changes: new Listeners(),
    messages: new Listeners(),
    send: (_eval, script, _count, key, _settling, holder) =>
      this.#send(() => this.#store.evaluate(script, key, holder)),
    close: () => {
      this.#isClosed = true;
    },
  };
  #spaces = new Map();
  #isClosed = false;
  #store;
  #latencyMs;

  constructor(store, clock) {
    this.clock = clock;
    this.#store = store;
    this.#latencyMs = store.world.random.pick([1, 5, 40]);
    store.caches.push(this);
  }

  get(space, key) {
    return this.#spaces.get(space)?.get(key)?.value;
  }

  list(space) {
    return [...(this.#spaces.get(space) ?? [])].flatMap(([key, { value }]) => (value ? [[key, value]] : []));
  }

  put(space, key, value) {
    const record = { value, stamp: Math.max(this.clock.now(), (this.#spaces.get(space)?.get(key)?.stamp ?? 0) + 1e-3) };
    // Of two writes in one millisecond, the same one wins everywhere.
    record.stamp += this.#store.caches.indexOf(this) * 1e-6;
    const sent = this.#send(() => {
      for (const other of this.#store.caches)
        if (other !== this) other.#receive(() => other.#apply(space, key, record));
    });
    this.#apply(space, key, record);
    return sent;
  }

  remove(space, key) {
    return this.put(space, key, undefined);
  }

  #apply(space, key, record) {
    const records = this.#spaces.get(space) ?? new Map();
    if (records.get(key)?.stamp >= record.stamp) return;
    this.#spaces.set(space, records.set(key, record));
    this.changes.emit(space, key);
  }

  #send(command) {
    return new Promise((resolve) => {
      if (this.#isClosed) return;
      this.#store.world.after(this.#latencyMs, () => {
        const reply = command();
        this.#receive(() => resolve(reply));
      });
    });
  }

  #receive(action) {
    this.#store.world.after(this.#latencyMs, () => this.#isClosed || action());
  }
}
