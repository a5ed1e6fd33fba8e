import type { Cause, Fault, Phase } from "../../lifecycle/cause.ts";
import { standingAfter } from "../../lifecycle/old-sessions.ts";
import { maySignalLostSession } from "../../lifecycle/probes.ts";
import { afterLoss, type Loss } from "../../lifecycle/replay.ts";
import {
  actionAfterProbe,
  actionFor,
  classifyFailure,
  isAnswer,
  type RequestFailureFacts,
} from "../../lifecycle/request-failure.ts";
import type { ConnectionEvent } from "../../lifecycle/state.ts";
import { ErrorCode, type ResponseBody, readError, repairAnswer } from "../../protocol/message.ts";
import type { ServerIdentity } from "../../protocol/server-identity.ts";
import { ownId } from "../../transports/own-id.ts";
import { Lister } from "../catalog/lister.ts";
import { timeoutFault, toCause } from "../pool/causes.ts";
import type { PoolContext } from "../pool/context.ts";
import { connectionProfile } from "./client-profile.ts";
import { type Finding, Prober } from "./liveness/prober.ts";
import { NotificationStream } from "./notifications.ts";
import type { OldSession, OldSessions } from "./old-sessions.ts";
import { type PendingCall, PendingCalls } from "./pending-calls.ts";
import { RpcClient, type RpcFailure } from "./rpc.ts";
import { ServerRequests } from "./server-requests.ts";
import { Startup } from "./startup.ts";

export interface ConnectionListener {
  report(event: ConnectionEvent): void;
  /** A call has left the connection. */
  freed(): void;
  throttledUntil(): number;
}

/**
 * One attempt to connect, and the calls, probes and listings on it. It reports each event to the state machine with its
 * own epoch number, and always before any caller is told.
 */
export class Connection {
  readonly number: number;
  readonly rpc: RpcClient;
  readonly pendingCalls: PendingCalls;
  readonly lister: Lister;
  readonly notifications: NotificationStream;
  identity: ServerIdentity | undefined;
  /** The fault that ended the connection. No later fault replaces it. */
  ending: { readonly fault: Fault; readonly cause: Cause } | undefined;
  readonly #context: PoolContext;
  readonly #events: ConnectionListener;
  readonly #startup: Startup;
  readonly #prober: Prober;
  readonly #serverRequests: ServerRequests;
  #connected = false;
  #served = false;
  #closed = false;

  constructor(
    number: number,
    instance: number,
    context: PoolContext,
    oldSessions: OldSessions,
    events: ConnectionListener,
  ) {
    this.number = number;
    this.#context = context;
    this.#events = events;
    const requestProbe = () => this.#prober.want();
    const rpc = new RpcClient(context.clock, connectionProfile(context), {
      request: (request, stream) => this.#serverRequests.asked(request, stream),
      notification: (notification, stream) =>
        this.notifications.consume(notification) || this.#serverRequests.notified(notification, stream),
      lateResponse: (id) => this.pendingCalls.forgetCancelled(id),
      ended: (fault) => this.#startup.mayFallBack || this.#end("failed", fault),
      output: (source, line) => context.log.addOutput(source, line),
      requestProbe,
    });
    this.rpc = rpc;
    this.pendingCalls = new PendingCalls(rpc, context, {
      answered: (pending, answer) => this.#answered(pending, answer),
      erred: (pending, answer, code) => this.#erred(pending, answer, code),
      failed: (pending, failure) => this.#failed(pending, failure),
      timedOut: (pending, fault, delivery, byCallerLimit) => {
        const cause = byCallerLimit ? this.#causeOf(fault) : this.#reportCallFailure(fault);
        this.#lose(pending, { delivery, of: "time" }, cause, fault);
        requestProbe();
      },
      cancelled: events.freed,
    });
    this.#serverRequests = new ServerRequests(rpc, instance, context, this.pendingCalls);
    this.lister = new Lister(rpc, context);
    this.#prober = new Prober(rpc, context, {
      deferred: () => this.pendingCalls.defersProbes(),
      throttledUntil: events.throttledUntil,
      found: (finding) => this.#found(finding),
      unresponsive: (misses, last) => this.#unresponsive(misses, last),
    });
    this.notifications = new NotificationStream(rpc, context, this.lister, this.#prober);
    this.#startup = new Startup(rpc, context, number, oldSessions, {
      initialized: (identity, resumed) => this.#initialized(identity, resumed),
      connected: (listingFault) => this.#connect(listingFault),
      failed: (fault) => this.#end("failed", fault),
    });
  }

  get phase(): Phase {
    if (this.#closed) return "close";
    return this.#connected ? "ready" : this.#startup.phase;
  }

  get hasServed(): boolean {
    return this.#served;
  }

  get aliveUntil(): number {
    return this.#prober.aliveUntil;
  }

  /** HTTP responses that are still open may yet settle, though the server has refused or forgotten the connection. */
  get mayLinger(): boolean {
    return (
      this.pendingCalls.size > 0 && this.rpc.transport?.name === "http" && this.ending?.fault.kind !== "unresponsive"
    );
  }

  start(failing: boolean): void {
    this.#startup.start(failing);
  }

  /** Resolves once a probe has shown whether the connection still works. */
  probe(): Promise<unknown> {
    return this.#prober.probeNow();
  }

  /** Resolves once it is known, or can't soon be known, whether a request's error meant that the session is lost. */
  async checkSession(code: number | undefined): Promise<void> {
    await this.#prober.checkAfterError(code);
  }

  announceRoots(): Promise<void> {
    return this.#serverRequests.announceRoots();
  }

  /** Stops upkeep's own activity on the connection: the start, probes, listings and subscriptions. Calls go on. */
  quiesce(): void {
    this.#startup.stop();
    this.#prober.stop();
    this.lister.stop();
    this.notifications.stop();
  }

  /**
   * Called once. `requested` means that this is a requested stop, in which the remaining calls have had time to drain.
   */
  close(requested: boolean): Promise<void> {
    this.#closed = true;
    this.quiesce();
    this.#handOverSession();
    this.pendingCalls.stop();
    const { drainTimeout } = this.#context.settings;
    const cutShort = timeoutFault("The server was stopped, and the call did not end", "drainTimeout", drainTimeout);
    const closed = this.rpc.close(requested && !this.ending, requested ? cutShort : (this.ending?.fault ?? cutShort));
    this.#serverRequests.stop();
    return closed;
  }

  #handOverSession(): void {
    this.#startup.handOverSession({
      standing: standingAfter(this.ending?.fault),
      clients: this.pendingCalls.clients(),
    });
  }

  async #initialized(identity: ServerIdentity, resumed: OldSession | undefined): Promise<Fault | undefined> {
    if (resumed) this.pendingCalls.inherit(resumed.clients);
    this.identity = identity;
    this.#context.catalog.identify(identity);
    this.notifications.start();
    const listingFault = await this.lister.start();
    await this.#serverRequests.rootsDelivered();
    return listingFault;
  }

  #connect(listingFault: Fault | undefined): void {
    const cause = listingFault && this.#causeOf(listingFault);
    this.#connected = true;
    this.#prober.start();
    this.#events.report({ type: "connected", epoch: this.number });
    if (cause) this.#events.report({ type: "call-failed", epoch: this.number, cause });
  }

  #causeOf(fault: Fault, previous?: Cause): Cause {
    if (fault === this.ending?.fault) return this.ending.cause;
    if (!this.#connected) return this.#startup.causeOf(fault);
    return toCause(this.#context, fault, this.phase, this.number, previous);
  }

  #reportCallFailure(fault: Fault): Cause {
    const cause = this.#causeOf(fault);
    this.#events.report({ type: "call-failed", epoch: this.number, cause });
    return cause;
  }

  #end(type: "failed" | "expired", fault: Fault, previous?: Cause): Cause {
    const cause = this.#causeOf(fault, previous);
    if (this.ending) return cause;
    this.ending = { fault, cause };
    this.#handOverSession();
    this.#prober.ended(fault, this.pendingCalls.size > 0);
    const facts = {
      aliveUntil: this.aliveUntil,
      busy: this.pendingCalls.size > 0,
      served: this.#served,
      random: this.#context.runtime.random(),
    };
    this.#events.report({ type, epoch: this.number, cause, ...facts });
    return cause;
  }

  #expire({ fault, status = 0 }: RpcFailure): Cause {
    const forgotten =
      fault.kind !== "unauthorized" && fault.kind !== "session-expired" && this.rpc.transport?.hasSession;
    const message = `The server no longer knows the session (HTTP ${status})`;
    return this.#end("expired", forgotten ? { kind: "session-expired", status, message } : fault);
  }

  #found(finding: Finding): void {
    if (finding.kind === "gone") this.#end("failed", finding.failure.fault);
    else if (finding.kind === "expired") this.#expire(finding.failure);
    else if (finding.kind === "throttled") this.#reportCallFailure(finding.failure.fault);
  }

  #unresponsive(misses: number, last: Fault): void {
    const stderr = this.rpc.transport?.stderrTail();
    const fault: Fault = {
      kind: "unresponsive",
      misses,
      message: `The server did not answer ${misses} probes in a row`,
      ...(stderr && { stderr }),
    };
    this.#end("failed", fault, last.kind === "timeout" ? undefined : this.#causeOf(last));
  }

  #erred(pending: PendingCall, answer: ResponseBody, code: number | undefined): void {
    const conclude = () => {
      const { ending } = this;
      const isLost = ending?.fault.kind === "session-expired" && maySignalLostSession(code);
      // The error does not prove that the call did not run, so any other call gets it as its answer.
      if (isLost && pending.repeatable && pending.call.history.used.length === 0)
        this.#loseWithConnection(pending, { fault: ending.fault, delivery: "unknown" }, ending.cause);
      else pending.deliver(answer);
    };
    const check = this.#prober.checkAfterError(code);
    if (check) void check.then(conclude);
    else conclude();
  }

  #answered(pending: PendingCall, given: ResponseBody): void {
    const answer = repairAnswer(pending.call.request.method, given, this.rpc.era === "modern");
    this.#served = true;
    if (answer.result) this.#serverRequests.noteTask(pending, answer.result);
    // The tool's schema, and with it the headers that it wants, may have changed.
    else if (readError(answer.error).code === ErrorCode.headerMismatch) this.lister.markStale("tools");
    if (answer.error) this.#serverRequests.noteError(pending, answer.error);
    pending.call.outcomes.answered(pending.call, answer);
    this.#events.freed();
  }

  #failed(pending: PendingCall, failure: RpcFailure): void {
    const facts = this.#factsOf(pending, failure);
    const action = failure.final ? "lose" : actionFor(facts);
    if (action === "lose") {
      this.#loseWithConnection(pending, failure, this.#causeOf(failure.fault));
    } else if (action === "fail-connection") {
      this.#loseWithConnection(pending, failure, this.#end("failed", failure.fault));
    } else if (action === "expire-session") {
      this.#loseWithConnection(pending, failure, this.#expire(failure));
    } else if (action === "probe-first") {
      void this.#prober.probeNow().then((finding) => this.#afterProbe(pending, failure, facts, finding));
    } else {
      this.#settle(pending, failure, facts);
      if (action === "settle-and-probe") this.#prober.want();
    }
  }

  #factsOf({ id, repeatable }: PendingCall, failure: RpcFailure): RequestFailureFacts {
    const { fault, status, reason, response } = failure;
    const error = response?.error && readError(response.error);
    const own = response && ownId(response.id) === id ? error : undefined;
    return {
      failureClass: classifyFailure(failure, this.rpc.transport?.hasSession ?? false),
      status,
      ownError: own && (own.code === ErrorCode.methodNotFound ? "unknown-method" : "other"),
      code: error?.code,
      reason,
      cutOff: fault.kind === "stream-closed",
      repeatable,
      modern: this.rpc.era === "modern",
      lingering: this.ending !== undefined,
    };
  }

  #afterProbe(pending: PendingCall, failure: RpcFailure, facts: RequestFailureFacts, finding: Finding): void {
    const refusal = finding.kind === "expired" || finding.kind === "gone" ? finding.failure : undefined;
    const action = actionAfterProbe(facts, { lost: refusal !== undefined, status: refusal?.status });
    if (action === "settle") this.#settle(pending, failure, facts);
    else if (action === "lose") this.#loseWithConnection(pending, failure, this.#causeOf(failure.fault));
    else if (action === "expire-session") this.#loseWithConnection(pending, failure, this.#expire(failure));
    else this.#loseWithConnection(pending, { ...failure, delivery: "rejected" }, this.#expire(failure));
  }

  /** Ends one call, on a connection that goes on. */
  #settle(pending: PendingCall, { fault, delivery, response }: RpcFailure, facts: RequestFailureFacts): void {
    if (response && isAnswer(facts)) {
      pending.deliver(response);
    } else if (pending.isPending) {
      const cause = this.#reportCallFailure(fault);
      if (this.pendingCalls.remove(pending)) this.#lose(pending, { delivery, of: "request" }, cause, fault);
    }
  }

  #loseWithConnection(pending: PendingCall, { fault, delivery }: RpcFailure, cause: Cause): void {
    if (this.pendingCalls.remove(pending)) this.#lose(pending, { delivery, of: "connection" }, cause, fault);
  }

  #lose({ call, repeatable }: PendingCall, loss: Loss, cause: Cause, fault: Fault): void {
    const { history, resend } = afterLoss(call.history, loss, repeatable);
    call.history = history;
    if (resend) call.outcomes.returned(call);
    else call.outcomes.failed(call, cause, fault);
    this.#events.freed();
  }
}
