import type { Cause, Fault, Phase } from "../lifecycle/cause.ts";
import { afterLoss, type Loss } from "../lifecycle/replay.ts";
import type { Report } from "../lifecycle/state.ts";
import { verdictOn } from "../lifecycle/verdict.ts";
import { type Answer, ErrorCode, readError } from "../protocol/message.ts";
import { Attempt } from "./attempt.ts";
import { stamp, timeoutFault } from "./causes.ts";
import { type Flight, Flights } from "./flights.ts";
import type { Identity } from "./handshake.ts";
import { Inbox } from "./inbox.ts";
import { Link, type LinkFailure, ownId } from "./link.ts";
import { Lister } from "./lister.ts";
import { type Finding, Prober } from "./prober.ts";
import { connectionProfile } from "./profile.ts";
import type { Site } from "./site.ts";
import { Watch } from "./watch.ts";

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
  #closed: Promise<void> | undefined;

  constructor(number: number, site: Site, events: EpochEvents) {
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
        this.#lose(flight, { delivery, connectionLost: false }, cause, fault, false);
        doubt();
      },
      cancelled: events.freed,
    });
    this.#inbox = new Inbox(link, site, this.flights);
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

  close(graceful: boolean): Promise<void> {
    if (!this.#closed) {
      this.quiesce();
      this.flights.stop();
      const fault =
        this.ending?.fault ??
        timeoutFault(
          "The server was stopped, and the call did not end",
          "drainTimeout",
          this.#site.settings.drainTimeout,
        );
      // Closing fails calls, whose callers may ask for another close at once.
      let closing: (done: Promise<void>) => void = () => {};
      this.#closed = new Promise((resolve) => {
        closing = resolve;
      });
      closing(this.link.close(graceful && !this.ending, fault));
      this.#inbox.stop();
    }
    return this.#closed;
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
    const { fault, delivery, status, response } = failure;
    const verdict = verdictOn(failure, this.link.connection?.hasSession ?? false);
    const lose = (cause: Cause, connectionLost: boolean, how = delivery) => {
      if (this.flights.land(flight))
        this.#lose(flight, { delivery: how, connectionLost }, cause, fault, flight.repeatable);
    };
    // An error that the server wrote for this very request is its answer, whatever status came with it.
    const ownError =
      response?.error && ownId(response.id) === flight.id && verdict !== "isolated" && status !== 401
        ? response
        : undefined;
    const unknownMethod = ownError && readError(ownError.error).code === ErrorCode.methodNotFound;
    const settleAlone = () =>
      ownError ? flight.answered(ownError) : flight.call.place === flight && lose(this.#troubled(fault), false);

    if (failure.final) {
      lose(this.#causeOf(fault), true);
    } else if (verdict === "hard") {
      lose(this.#end("failed", fault), true);
    } else if (verdict === "isolated" || unknownMethod || (ownError && this.link.era === "modern")) {
      settleAlone();
    } else if (verdict === "expired") {
      lose(this.#expire(failure), true);
    } else if (verdict === "refused" || (fault.kind === "stream-closed" && flight.repeatable)) {
      // Whether the call may go again depends on whether the connection is gone, which only a probe can tell.
      void this.#prober.sound().then((finding) => {
        if (finding.kind === "expired" && verdict === "refused") lose(this.#expire(finding.failure), true, "rejected");
        else if (finding.kind === "expired" || finding.kind === "gone") lose(this.#causeOf(fault), true);
        else settleAlone();
      });
    } else {
      settleAlone();
      this.#prober.want();
    }
  }

  #lose({ call }: Flight, loss: Loss, cause: Cause, fault: Fault, repeatable: boolean): void {
    const { history, resend } = afterLoss(call.history, loss, repeatable);
    call.history = history;
    if (resend && (loss.connectionLost || fault.kind !== "timeout")) call.outcomes.returned(call);
    else call.outcomes.failed(call, cause, fault);
    this.#events.freed();
  }
}
