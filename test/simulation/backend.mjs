import { HttpConnection } from "./http.mjs";
import { StdioConnection } from "./stdio.mjs";

/** The world's side of one configured server, and the truth about it. */
export class Backend {
  connections = [];
  sessions = new Set();
  /** Every fault that its transports have reported, by message. */
  faults = new Map();
  /** How long it may take to refuse a request. */
  troubleDelays = [1, 1, 1, 1_500];
  /** What its 429s may ask for. */
  retryAfters = [undefined, 300, 3_000, 12_000];
  /** The end of the last Retry-After that it has sent. */
  throttledUntil = 0;
  /** Its monitor, if it has one. */
  observer;
  #spell;

  /** `calls` has the record of every call, by tag. */
  constructor(world, name, habits, settings, calls) {
    Object.assign(this, { world, name, habits, settings, calls });
  }

  get open() {
    return this.connections.filter(({ closed }) => !closed);
  }

  connect(events) {
    const Connection = this.habits.transport === "stdio" ? StdioConnection : HttpConnection;
    const connection = new Connection(this, this.connections.length + 1, events);
    this.connections.push(connection);
    this.observer?.connected();
    return connection;
  }

  /** For a while, a share of its starts or requests go wrong in one way. */
  suffer(kind, durationMs, share) {
    this.#spell = { kind, until: this.world.awake + durationMs, share };
  }

  /** What goes wrong with the start or request at hand, if anything. */
  drawTrouble() {
    const { awake, random } = this.world;
    return this.#spell && awake < this.#spell.until && random.chance(this.#spell.share) ? this.#spell.kind : undefined;
  }

  heal() {
    this.#spell = undefined;
  }

  /** Each fault has a message of its own, so that a cause can be traced to it. */
  fault(details) {
    const fault = { ...details, message: `${details.kind} ${details.status ?? ""}#${this.faults.size + 1}` };
    this.faults.set(fault.message, fault);
    return fault;
  }
}
