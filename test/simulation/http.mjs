import { INVALID_REQUEST } from "./peer.mjs";
import { FakeTransport, toMessage } from "./transport.mjs";

const REJECTING_STATUSES = [401, 403, 404, 429];
const SDK_REASON = "Bad Request: No valid session ID provided";
const ONE_TRANSPORT_REASON = "Invalid Request: Server already initialized";

/** Streamable HTTP: each request is an exchange of its own, and the connection never ends. */
export class FakeHttpTransport extends FakeTransport {
  name = "http";
  session;
  #keepsSession = false;
  #exchanges = new Map();

  get isHealthy() {
    return (
      this.frozenAt === undefined && !this.isWorking && (!this.hasSession || this.backend.sessions.has(this.session))
    );
  }

  request(id, json) {
    const exchange = { id, sent: false, ...this.take(json) };
    this.#exchanges.set(id, exchange);
    this.world.after(this.world.random.pick([1, 5, 40]), () => this.#isOpen(exchange) && this.#send(exchange), this);
  }

  post(json) {
    this.act(1, () => this.peer.posted(JSON.parse(json)));
    return new Promise((accepted) => this.world.after(2, () => accepted(undefined)));
  }

  abandon(id) {
    const sent = this.#exchanges.get(id)?.sent ?? true;
    this.#exchanges.delete(id);
    return sent;
  }

  keepSession() {
    this.#keepsSession = true;
  }

  close(graceful) {
    if (graceful && !this.closed && this.session && !this.#keepsSession && !this.backend.drawFault()) {
      this.log(`deletes session ${this.session.id}`);
      const isAwaited = this.backend.open.some((each) => each.session === this.session && each.#awaitsCall);
      this.world.check(!isAwaited, "live-not-evicted", "a session was deleted under a call");
      this.backend.sessions.delete(this.session);
      this.session = undefined;
    }
    return super.close(graceful);
  }

  get #awaitsCall() {
    return [...this.#exchanges.values()].some(({ call }) => call);
  }

  /** Cuts every open response, some of them late. */
  reset() {
    for (const exchange of this.#exchanges.values())
      if (exchange.sent) this.#cut(exchange, this.world.random.pick([0, 5, 1_500]));
  }

  #isOpen({ id }) {
    return !this.closed && this.#exchanges.has(id);
  }

  #send(exchange) {
    const injected = this.backend.drawFault();
    if (injected === "down") {
      this.#fail(exchange, { kind: "unreachable", code: "ECONNREFUSED" }, "not-sent");
      return;
    }
    exchange.sent = true;
    exchange.call?.sent();
    const delayMs = injected ? this.world.random.pick(this.backend.faultDelays) : 1;
    this.mayBeEvicted ||= delayMs >= this.backend.settings.probeTimeout;
    this.act(delayMs, () => this.#serve(exchange, injected));
  }

  #serve(exchange, injected) {
    const { behaviour, sessions } = this.backend;
    const { message, call } = exchange;
    const opensSession = behaviour.era === "legacy" && message.method === "initialize";
    if (REJECTING_STATUSES.includes(injected)) {
      this.#refuse(exchange, injected);
    } else if (behaviour.era === "legacy" && !opensSession && !sessions.has(this.session)) {
      if (this.hasSession)
        this.#refuse(exchange, behaviour.lostSessionStatus, behaviour.refusesAfterRun ? "" : SDK_REASON);
      else this.#refuse(exchange, 400);
    } else if (injected) {
      // A proxy's error or a cut says nothing of whether the call has run.
      if (this.world.random.chance(0.5)) this.peer.request(message, call, () => {});
      if (injected === "reset") this.#cut(exchange, 5);
      else this.#refuse(exchange, injected);
    } else if (opensSession && behaviour.crowdedStatus && sessions.size >= this.backend.settings.instances) {
      this.#refuse(exchange, behaviour.crowdedStatus, behaviour.crowdedStatus === 400 ? ONE_TRANSPORT_REASON : "Full");
    } else {
      if (opensSession && this.#isOpen(exchange)) {
        Object.assign(this, { session: { id: String(this.pid) }, hasSession: true });
        sessions.add(this.session);
      }
      this.peer.request(message, call, (reply) => this.#deliver(exchange, reply));
    }
  }

  #deliver(exchange, reply) {
    if (!this.#isOpen(exchange) || exchange.cut) return;
    const { behaviour, sessions } = this.backend;
    const sessionLost = this.hasSession && !sessions.has(this.session);
    // A 404 says that the request did not run, so no server gives it afterwards.
    if (sessionLost && behaviour.refusesAfterRun && !REJECTING_STATUSES.includes(behaviour.lostSessionStatus)) {
      this.#refuse(exchange, behaviour.lostSessionStatus);
      return;
    }
    if (!reply.method) this.#exchanges.delete(exchange.id);
    this.backend.observer?.spoke(reply, exchange.call);
    this.events.message(toMessage(reply), exchange.id);
  }

  #cut(exchange, delayMs) {
    exchange.cut = this.mayBeEvicted = true;
    const fault = { kind: "stream-closed", code: "ECONNRESET" };
    this.world.after(delayMs, () => this.#fail(exchange, fault, "unknown"), this);
  }

  #refuse(exchange, status, reason) {
    const { backend, world } = this;
    if (status === 200) {
      this.#answerWithError(exchange);
      return;
    }
    const retryAfterMs = status === 429 ? world.random.pick(backend.retryAfters) : undefined;
    const details = status === 401 ? { kind: "unauthorized" } : { kind: "http", status, retryAfterMs };
    backend.throttledUntil = Math.max(backend.throttledUntil, world.now + (retryAfterMs ?? 0));
    this.#fail(exchange, details, REJECTING_STATUSES.includes(status) ? "rejected" : "unknown", status, reason);
  }

  #answerWithError(exchange) {
    if (!this.#isOpen(exchange)) return;
    this.#exchanges.delete(exchange.id);
    this.mayBeEvicted = true;
    this.log(`errs for ${exchange.call?.tag ?? exchange.message.method}`);
    this.backend.fault({ kind: "http", status: 200 });
    if (exchange.call) exchange.call.wasAnsweredWithError = true;
    this.events.message(toMessage({ id: exchange.id, ...INVALID_REQUEST }), exchange.id);
  }

  #fail(exchange, details, delivery, status, reason) {
    if (!this.#isOpen(exchange)) return;
    this.#exchanges.delete(exchange.id);
    // A 403 or a 429 proves life, and the 400 to `server/discover` is only how a legacy server tells its era.
    this.mayBeEvicted ||= status !== 403 && status !== 429 && (status !== 400 || this.hasSession);
    const fault = this.backend.fault(details);
    this.log(`fails ${exchange.call?.tag ?? exchange.message.method}: ${fault.message}`);
    this.backend.observer?.faulted(this, fault, exchange.call);
    this.events.failed(exchange.id, { fault, delivery, status, reason });
  }
}
