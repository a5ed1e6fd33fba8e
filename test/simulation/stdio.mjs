import { FakeProcess } from "./process.mjs";
import { FakeTransport, toMessage } from "./transport.mjs";

/** A process and its pipes. */
export class FakeStdioTransport extends FakeTransport {
  name = "stdio";
  /** The process is dead, which the supervisor learns a little later. */
  dead = false;
  /** The process is frozen, and its stdin pipe is full. */
  stdinFull = false;
  /** When the last of upkeep's own requests that it has answered was sent. */
  answeredProbeSentAt = -Infinity;
  #bootedAt;
  #willCrash;
  /** Requests that found the pipe full or broken. */
  #unwritten = new Map();

  constructor(backend, pid, events) {
    super(backend, pid, events);
    const { random, awake } = this.world;
    const injected = backend.drawFault();
    this.process = new FakeProcess(this.world, backend.behaviour.systemReports);
    this.#bootedAt = awake + (injected === "slow-start" ? random.between(500, 12_000) : random.between(1, 100));
    this.#willCrash = injected === "crash-loop";
    if (this.#willCrash) this.world.after(random.pick([0, 50, 300, 1_500]), () => this.exit(1));
    this.wasBornLarge = injected === "born-large";
    if (this.wasBornLarge) this.process.usedBytes = 2 * backend.settings.maxMemory;
    if (injected === "no-spawn") this.#end({ kind: "spawn-failed", code: random.pick(["ENOENT", "EAGAIN"]) });
  }

  get isOverMemory() {
    return this.process.usedBytes > (this.backend.settings.maxMemory || Infinity);
  }

  get isHealthy() {
    if (this.isOverMemory) return false;
    return !this.dead && this.frozenAt === undefined && !this.isWorking && !this.#willCrash;
  }

  request(id, json) {
    const request = { ...this.take(json), sentAt: this.world.now };
    this.stdinFull = this.frozenAt !== undefined && (this.stdinFull || this.world.random.chance(0.3));
    if (this.dead || this.closed || this.stdinFull) this.#unwritten.set(id, request);
    else this.#write(request);
  }

  async post(json) {
    this.#whenRead(() => this.peer.posted(JSON.parse(json)));
  }

  abandon(id) {
    return !this.#unwritten.delete(id);
  }

  /** `how` is "stopped" or "debugged". */
  halt(how) {
    if (this.frozenAt !== undefined) return;
    this.freeze();
    this.process.halted = how;
    this.haltedAt = this.world.now;
  }

  thaw() {
    if (this.deadlocked) return;
    super.thaw();
    this.process.halted = undefined;
    this.stdinFull = false;
    if (this.dead || this.closed) return;
    for (const request of this.#unwritten.values()) this.#write(request);
    this.#unwritten.clear();
  }

  /** `killer` is the call or the probe that it dies of. */
  exit(exitCode, killer) {
    if (killer && !this.dead && !this.closed && this.wasReady) {
      Object.assign(this, { killer, diedAt: this.world.now });
      this.backend.observer?.crashed(this, killer);
    }
    this.#end({ kind: "exited", exitCode, signal: exitCode === null ? "SIGKILL" : null, stderr: "" });
  }

  #write({ message, call, sentAt }) {
    call?.sent();
    if (call?.client) this.unanswered.add(call);
    this.#whenRead(() =>
      this.peer.request({ ...message, sentAt }, call, (reply) => {
        if (this.dead || this.closed) return;
        if (!reply.method) this.unanswered.delete(call);
        if (!call) this.answeredProbeSentAt = sentAt;
        this.backend.observer?.spoke(reply, call);
        this.events.message(toMessage(reply));
      }),
    );
  }

  #whenRead(action) {
    this.act(Math.max(this.#bootedAt - this.world.awake, 1), () => this.dead || this.gone || action());
  }

  #end(details) {
    if (this.dead || this.closed) return;
    this.dead = this.mayBeEvicted = true;
    const fault = this.backend.fault(details);
    this.log(`dies: ${fault.message}`);
    const report = () => {
      if (this.closed) return;
      this.exitWasReported = true;
      this.backend.observer?.faulted(this, fault);
      this.events.ended(fault, [...this.#unwritten.keys()]);
    };
    this.world.after(this.world.random.pick([0, 5, 200]), report, this);
  }
}
