import { FakeHttpTransport } from "./http.mjs";
import { FakeStdioTransport } from "./stdio.mjs";

const TRANSPORTS = { stdio: FakeStdioTransport, http: FakeHttpTransport };

/** One simulated server, with a record of what really happened to it. */
export class Backend {
  connections = [];
  sessions = new Set();
  /** Every fault that the server's transports have reported, by message. */
  faults = new Map();
  /** How long the server may take to refuse a request. */
  faultDelays = [1, 1, 1, 1_500];
  /** The Retry-After values that the server's 429s choose from. */
  retryAfters = [undefined, 300, 3_000, 12_000];
  /** The end of the last Retry-After that it has sent. */
  throttledUntil = 0;
  /** Its monitor, if it has one. */
  observer;
  #outage;

  /** `calls` has the record of every call, by tag. */
  constructor(world, name, behaviour, settings, calls) {
    Object.assign(this, { world, name, behaviour, settings, calls });
  }

  get open() {
    return this.connections.filter(({ closed }) => !closed);
  }

  connect(events, session, Transport = TRANSPORTS[this.behaviour.transport]) {
    const connection = new Transport(this, this.connections.length + 1, events);
    this.connections.push(connection);
    // A session is deleted over a connection of its own, even after a stop.
    if (session) Object.assign(connection, { session, hasSession: true });
    else this.observer?.connected();
    return connection;
  }

  /** For `durationMs`, a share of the server's starts or requests fail in one way. */
  startOutage(kind, durationMs, share) {
    this.#outage = { kind, until: this.world.awake + durationMs, share };
  }

  /** What goes wrong with the start or request at hand, if anything. */
  drawFault() {
    const { awake, random } = this.world;
    return this.#outage && awake < this.#outage.until && random.chance(this.#outage.share)
      ? this.#outage.kind
      : undefined;
  }

  endOutage() {
    this.#outage = undefined;
  }

  /** Each fault has a message of its own, so that a cause can be traced to it. */
  fault(details) {
    const fault = { ...details, message: `${details.kind} ${details.status ?? ""}#${this.faults.size + 1}` };
    this.faults.set(fault.message, fault);
    return fault;
  }
}
