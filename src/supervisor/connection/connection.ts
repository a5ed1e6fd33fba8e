import type { Cause, Fault, Phase } from "../../lifecycle/cause.ts";
import { verdictOn } from "../../lifecycle/failure-class.ts";
import { afterLoss, type Loss } from "../../lifecycle/replay.ts";
import { isAnswer, rulingAfterProbe, rulingOn, type Setback } from "../../lifecycle/request-failure.ts";
import type { Report } from "../../lifecycle/state.ts";
import { type Answer, ErrorCode, readError } from "../../protocol/message.ts";
import { Lister } from "../catalog/lister.ts";
import { stamp, timeoutFault } from "../pool/causes.ts";
import type { Site } from "../pool/context.ts";
import { connectionProfile } from "./client-profile.ts";
import type { Identity } from "./handshake.ts";
import { Watch } from "./notifications.ts";
import { type Flight, Flights } from "./pending-calls.ts";
import { type Finding, Prober } from "./prober.ts";
import { Link, type LinkFailure, ownId } from "./rpc.ts";
import { Inbox } from "./server-requests.ts";
import { Attempt } from "./startup.ts";

export interface EpochEvents {
  report(report: Report): void;
  /** A call has left the connection. */
  freed(): void;
  notBefore(): number;
}

/**
 * Everything that lives and dies with one connection. It tells the machine what happens, always under its own number,
 * and always before any caller hears of it.
 */
export class Epoch {
  readonly number: number;
  readonly link: Link;
  readonly flights: Flights;
  readonly lister: Lister;
  readonly watch: Watch;
  identity: Identity | undefined;
  /** What ended it. No later fault replaces this one. */
  ending: { readonly fault: Fault; readonly cause: Cause } | undefined;
  readonly #site: Site;
  readonly #events: EpochEvents;
  readonly #attempt: Attempt;
  readonly #prober: Prober;
  readonly #inbox: Inbox;
  #connected = false;
  #served = false;
  #closed = false;

  constructor(number: number, instance: number, site: Site, events: EpochEvents) {
    this.number = number;
    this.#site = site;
    this.#events = events;
    const doubt = () => this.#prober.want();
    const link = new Link(site.clock, connectionProfile(site), {
      request: (request, stream) => this.#inbox.asked(request, stream),
      notification: (notification, stream) =>
        this.watch.consume(notification) || this.#inbox.notified(notification, stream),
      stray: (id) => this.flights.layGhost(id),
      ended: (fault) => this.#attempt.mayFallBack || this.#end("failed", fault),
      output: (source, line) => site.journal.wrote(source, line),
      doubt,
    });
    this.link = link;
    this.flights = new Flights(link, site, {
      answered: (flight, answer) => this.#answered(flight, answer),
      failed: (flight, failure) => this.#failed(flight, failure),
      timedOut: (flight, fault, delivery, impatient) => {
        const cause = impatient ? this.#causeOf(fault) : this.#troubled(fault);
        this.#lose(flight, { delivery, of: "time" }, cause, fault);
        doubt();
      },
      cancelled: events.freed,
    });
    this.#inbox = new Inbox(link, instance, site, this.flights);
    this.lister = new Lister(link, site);
    this.watch = new Watch(link, site, this.lister, doubt);
    this.#prober = new Prober(link, site, {
      deferred: () => this.flights.defersProbes(),
      notBefore: events.notBefore,
      found: (finding) => this.#found(finding),
      unresponsive: (misses, last) => this.#unresponsive(misses, last),
    });
    this.#attempt = new Attempt(link, site, number, {
      greeted: (identity) => this.#greeted(identity),
      connected: (trouble) => this.#connect(trouble),
      failed: (fault) => this.#end("failed", fault),
    });
  }

  get phase(): Phase {
    if (this.#closed) return "close";
    return this.#connected ? "ready" : this.#attempt.phase;
  }

  get aliveUntil(): number {
    return this.#prober.aliveUntil;
  }

  /** HTTP responses that are still open may yet settle, though the server has refused or forgotten the connection. */
  get mayLinger(): boolean {
    return (
      this.flights.size > 0 && this.link.connection?.transport === "http" && this.ending?.fault.kind !== "unresponsive"
    );
  }

  start(failing: boolean): void {
    this.#attempt.start(failing);
  }

  /** Ends all that upkeep does on the connection of its own accord. Calls go on. */
  quiesce(): void {
    this.#attempt.stop();
    this.#prober.stop();
    this.lister.stop();
    this.watch.stop();
  }

  /** Called once. `requested`: the calls that are left have had their time to drain. */
  close(requested: boolean): Promise<void> {
    this.#closed = true;
    this.quiesce();
    this.flights.stop();
    const { drainTimeout } = this.#site.settings;
    const cutShort = timeoutFault("The server was stopped, and the call did not end", "drainTimeout", drainTimeout);
    const closed = this.link.close(requested && !this.ending, requested ? cutShort : (this.ending?.fault ?? cutShort));
    this.#inbox.stop();
    return closed;
  }

  async #greeted(identity: Identity): Promise<Fault | undefined> {
    this.identity = identity;
    this.#site.catalog.identify(identity);
    this.watch.start();
    const trouble = await this.lister.start();
    await this.#inbox.rootsTaken();
    return trouble;
  }

  #connect(trouble: Fault | undefined): void {
    const cause = trouble && this.#causeOf(trouble);
    this.#connected = true;
    this.#prober.start();
    this.#events.report({ type: "connected", epoch: this.number });
    if (cause) this.#events.report({ type: "troubled", epoch: this.number, cause });
  }

  #causeOf(fault: Fault, previous?: Cause): Cause {
    if (fault === this.ending?.fault) return this.ending.cause;
    if (!this.#connected) return this.#attempt.causeOf(fault);
    return stamp(this.#site, fault, this.phase, this.number, previous);
  }

  #troubled(fault: Fault): Cause {
    const cause = this.#causeOf(fault);
    this.#events.report({ type: "troubled", epoch: this.number, cause });
    return cause;
  }

  #end(type: "failed" | "expired", fault: Fault, previous?: Cause): Cause {
    const cause = this.#causeOf(fault, previous);
    if (this.ending) return cause;
    this.ending = { fault, cause };
    const circumstances = {
      aliveUntil: this.aliveUntil,
      busy: this.flights.size > 0,
      served: this.#served,
      random: this.#site.runtime.random(),
    };
    this.#events.report({ type, epoch: this.number, cause, ...circumstances });
    return cause;
  }

  #expire({ fault, status = 0 }: LinkFailure): Cause {
    const forgotten = fault.kind !== "unauthorized" && this.link.connection?.hasSession;
    const message = `The server no longer knows the session (HTTP ${status})`;
    return this.#end("expired", forgotten ? { kind: "session-expired", status, message } : fault);
  }

  #found(finding: Finding): void {
    if (finding.kind === "gone") this.#end("failed", finding.failure.fault);
    else if (finding.kind === "expired") this.#expire(finding.failure);
    else if (finding.kind === "throttled") this.#troubled(finding.failure.fault);
  }

  #unresponsive(misses: number, last: Fault): void {
    const stderr = this.link.connection?.stderrTail();
    const fault: Fault = {
      kind: "unresponsive",
      misses,
      message: `The server did not answer ${misses} probes in a row`,
      ...(stderr && { stderr }),
    };
    this.#end("failed", fault, last.kind === "timeout" ? undefined : this.#causeOf(last));
  }

  #answered(flight: Flight, answer: Answer): void {
    this.#served = true;
    if (answer.result) this.#inbox.noteTask(flight, answer.result);
    // The tool's schema, and with it the headers that it wants, may have changed.
    else if (readError(answer.error).code === ErrorCode.headerMismatch) this.lister.markStale("tools");
    flight.call.outcomes.answered(flight.call, answer);
    this.#events.freed();
  }

  #failed(flight: Flight, failure: LinkFailure): void {
    const setback = this.#setbackOf(flight, failure);
    const ruling = failure.final ? "lose" : rulingOn(setback);
    if (ruling === "lose") {
      this.#loseWithConnection(flight, failure, this.#causeOf(failure.fault));
    } else if (ruling === "fail-connection") {
      this.#loseWithConnection(flight, failure, this.#end("failed", failure.fault));
    } else if (ruling === "expire-session") {
      this.#loseWithConnection(flight, failure, this.#expire(failure));
    } else if (ruling === "probe-first") {
      void this.#prober.sound().then((finding) => this.#sounded(flight, failure, setback, finding));
    } else {
      this.#settle(flight, failure, setback);
      if (ruling === "settle-and-probe") this.#prober.want();
    }
  }

  #setbackOf({ id, repeatable }: Flight, failure: LinkFailure): Setback {
    const { fault, status, reason, response } = failure;
    const error = response?.error && readError(response.error);
    const own = response && ownId(response.id) === id ? error : undefined;
    return {
      verdict: verdictOn(failure, this.link.connection?.hasSession ?? false),
      status,
      ownError: own && (own.code === ErrorCode.methodNotFound ? "unknown-method" : "other"),
      code: error?.code,
      reason,
      cutOff: fault.kind === "stream-closed",
      repeatable,
      modern: this.link.era === "modern",
      lingering: this.ending !== undefined,
    };
  }

  #sounded(flight: Flight, failure: LinkFailure, setback: Setback, finding: Finding): void {
    const refusal = finding.kind === "expired" || finding.kind === "gone" ? finding.failure : undefined;
    const ruling = rulingAfterProbe(setback, { lost: refusal !== undefined, status: refusal?.status });
    if (ruling === "settle") this.#settle(flight, failure, setback);
    else if (ruling === "lose") this.#loseWithConnection(flight, failure, this.#causeOf(failure.fault));
    else if (ruling === "expire-session") this.#loseWithConnection(flight, failure, this.#expire(failure));
    else this.#loseWithConnection(flight, { ...failure, delivery: "rejected" }, this.#expire(failure));
  }

  /** Ends one call, on a connection that goes on. */
  #settle(flight: Flight, { fault, delivery, response }: LinkFailure, setback: Setback): void {
    if (response && isAnswer(setback)) {
      flight.answered(response);
    } else if (flight.isFlying) {
      const cause = this.#troubled(fault);
      if (this.flights.land(flight)) this.#lose(flight, { delivery, of: "request" }, cause, fault);
    }
  }

  #loseWithConnection(flight: Flight, { fault, delivery }: LinkFailure, cause: Cause): void {
    if (this.flights.land(flight)) this.#lose(flight, { delivery, of: "connection" }, cause, fault);
  }

  #lose({ call, repeatable }: Flight, loss: Loss, cause: Cause, fault: Fault): void {
    const { history, resend } = afterLoss(call.history, loss, repeatable);
    call.history = history;
    if (resend) call.outcomes.returned(call);
    else call.outcomes.failed(call, cause, fault);
    this.#events.freed();
  }
}
