import { readClientInput } from "../../dist/protocol/message.js";
import { Peer } from "./peer.mjs";

export const toMessage = (message) => readClientInput(JSON.stringify({ jsonrpc: "2.0", ...message })).messages[0];

/** What the two fake transports share. They keep the contract in src/transports/transport.ts. */
export class FakeTransport {
  hasSession = false;
  /** `closed` is set when the supervisor asks for a close, and `gone` when the close has finished. */
  closed = false;
  gone = false;
  graceful = false;
  /** Something has happened to this connection that allows the supervisor to give it up. */
  mayBeEvicted = false;
  /** When the server froze, on the clock that leaves out the machine's sleep. */
  frozenAt;
  /** It will never answer again. */
  deadlocked = false;
  /** The call that keeps the server from answering. */
  blockedBy;
  blockedAt;
  /** The calls that the server has been sent and has not finished. */
  unanswered = new Set();
  hasAbandonedCalls = false;
  #jobs = 0;
  #deferred = [];
  #closing;

  /** Even an HTTP connection has a `pid`, by which the status shows whether it is in use. */
  constructor(backend, pid, events) {
    Object.assign(this, { backend, pid, events, world: backend.world });
    this.peer = new Peer(backend, this);
    this.log("opens");
  }

  get isWorking() {
    return this.#jobs > 0;
  }

  log(text) {
    this.world.log(`${this.backend.name}/${this.pid} ${text}`);
  }

  /** Schedules an action of the server. A frozen server performs it only after it thaws. */
  act(delayMs, action) {
    this.#jobs++;
    const due = () => {
      this.#jobs--;
      if (this.frozenAt === undefined) action();
      else this.#deferred.push(action);
    };
    this.world.after(delayMs, due, this);
  }

  freeze() {
    this.mayBeEvicted = true;
    this.frozenAt ??= this.world.awake;
  }

  deadlock(call) {
    if (this.frozenAt !== undefined) return;
    this.log(`deadlocks under ${call?.tag ?? "no call"}`);
    this.freeze();
    Object.assign(this, { deadlocked: true, blockedBy: call ?? this.blockedBy });
    if (call) this.blockedAt = this.world.now;
    if (this.world.random.chance(0.3)) this.process?.burnCpu(Infinity);
  }

  thaw() {
    if (this.deadlocked) return;
    this.frozenAt = undefined;
    for (const action of this.#deferred.splice(0)) this.act(0, action);
  }

  /** Reads a request that the supervisor has handed over. */
  take(json) {
    const message = JSON.parse(json);
    const call = this.backend.calls.get(message.params?.arguments?.tag);
    if (call) this.backend.observer?.called(call, this);
    return { message, call };
  }

  setProtocolVersion() {}
  listen() {}
  clearStderrTail() {}

  stderrTail() {
    return "";
  }

  close(graceful) {
    if (this.closed) return this.#closing;
    this.log(graceful ? "is closed" : "is discarded");
    if (!graceful && this.wasReady) this.backend.observer?.discarded(this);
    Object.assign(this, { closed: true, graceful });
    const { random } = this.world;
    this.#closing = new Promise((resolve) => {
      this.world.after(random.pick([0, 5, this.backend.settings.closeTimeout]), () => {
        this.gone = true;
        resolve();
      });
    });
    return this.#closing;
  }
}
