import { type Cause, type Delivery, type Fault, isCallbackTimeout } from "../../lifecycle/cause.ts";
import { FROZEN_HINT } from "../../lifecycle/messages.ts";
import { maySignalLostSession } from "../../lifecycle/probes.ts";
import { afterLoss, type Loss, mayBeCrash } from "../../lifecycle/replay.ts";
import {
  actionAfterProbe,
  actionFor,
  classifyFailure,
  isAnswer,
  type RequestFailureFacts,
} from "../../lifecycle/request-failure.ts";
import { detached } from "../../protocol/json.ts";
import { ErrorCode, type ResponseBody, readError, repairAnswer } from "../../protocol/message.ts";
import { ownId } from "../../transports/own-id.ts";
import type { Lister } from "../catalog/lister.ts";
import type { PoolContext } from "../pool/context.ts";
import type { RestartNotices } from "../pool/restart-notices.ts";
import type { Finding } from "./liveness/probe-sender.ts";
import type { SilenceWatch } from "./liveness/silence-watch.ts";
import type { PendingCall, PendingCallEvents, PendingCalls } from "./pending-calls.ts";
import type { RpcClient, RpcFailure } from "./rpc.ts";
import type { ServerRequests } from "./server-requests.ts";

/** What the results of calls need of their connection. */
export interface ResultsOwner {
  readonly rpc: RpcClient;
  readonly pendingCalls: PendingCalls;
  readonly lister: Lister;
  readonly serverRequests: ServerRequests;
  readonly silence: SilenceWatch;
  readonly ending: { readonly fault: Fault; readonly cause: Cause } | undefined;
  readonly isReplaced: boolean;
  causeOf(fault: Fault): Cause;
  firstAnswered(): void;
  reportCallFailure(fault: Fault): Cause;
  end(type: "failed", fault: Fault): Cause;
  expire(failure: RpcFailure): Cause;
}

/** Takes each call off a connection: to its caller with an answer or a failure, or back to the queue. */
export class CallResults implements PendingCallEvents {
  /** The tool of the last call that was answered. It is undefined before the first. */
  lastAnswered: { readonly tool: string | undefined } | undefined;
  readonly freed: () => void;
  readonly #connection: ResultsOwner;
  readonly #context: PoolContext;
  readonly #notices: RestartNotices;

  constructor(connection: ResultsOwner, context: PoolContext, notices: RestartNotices, freed: () => void) {
    this.#connection = connection;
    this.#context = context;
    this.#notices = notices;
    this.freed = freed;
  }

  nearsDeadline(): void {
    this.#connection.silence.prober.checkLife();
  }

  timedOut(pending: PendingCall, given: Fault, delivery: Delivery, byCallerLimit: boolean): void {
    const connection = this.#connection;
    const { silence, rpc } = connection;
    const wasProbed = !byCallerLimit && silence.prober.awaitsAnswer && pending.heard === rpc.heard;
    const fault = wasProbed || silence.prober.isSilent ? { ...given, hint: FROZEN_HINT } : given;
    if (delivery === "unknown") silence.abandoned(pending.id);
    const cause = byCallerLimit ? connection.causeOf(fault) : connection.reportCallFailure(fault);
    this.#lose(pending, { delivery, of: "time" }, cause, fault);
    silence.prober.want();
  }

  cancelled(pending: PendingCall, sent: boolean): void {
    if (sent) this.#connection.silence.abandoned(pending.id);
    this.freed();
  }

  gaveWay({ id, call }: PendingCall): void {
    this.#connection.silence.abandoned(id);
    if (call.crash) call.outcomes.failed(call, call.crash.cause);
  }

  erred(pending: PendingCall, answer: ResponseBody, code: number | undefined): void {
    const conclude = () => {
      const { ending } = this.#connection;
      const isLost = ending?.fault.kind === "session-expired" && maySignalLostSession(code);
      // The error does not prove that the call did not run, so any other call gets it as its answer.
      if (isLost && pending.repeatable && pending.call.history.used.length === 0)
        this.#loseWithConnection(pending, { fault: ending.fault, delivery: "unknown" }, ending.cause);
      else pending.deliver(answer);
    };
    const check = this.#connection.silence.prober.checkAfterError(code);
    if (check) void check.then(conclude);
    else conclude();
  }

  answered(pending: PendingCall, given: ResponseBody): void {
    const answer = repairAnswer(pending.call.request.method, given, this.#connection.rpc.era === "modern");
    const { call, tool } = pending;
    if (!this.lastAnswered) this.#connection.firstAnswered();
    if (!this.lastAnswered || this.lastAnswered.tool !== tool) this.lastAnswered = { tool: tool && detached(tool) };
    call.crash = undefined;
    if (answer.result) this.#connection.serverRequests.noteTask(pending, answer.result);
    // The tool's schema, and with it the headers that it wants, may have changed.
    else if (readError(answer.error).code === ErrorCode.headerMismatch) this.#connection.lister.markStale("tools");
    if (answer.error) this.#connection.serverRequests.noteError(pending, answer.error);
    const isCurrent = tool !== undefined && !this.#connection.ending && !this.#connection.isReplaced;
    const result = isCurrent && answer.result && this.#notices.addTo(answer.result, call.request.caller);
    call.outcomes.answered(call, result && result !== answer.result ? { result } : answer);
    this.freed();
  }

  failed(pending: PendingCall, failure: RpcFailure): void {
    const facts = this.#factsOf(pending, failure);
    const action = failure.final ? "lose" : actionFor(facts);
    if (action === "lose") {
      this.#loseWithConnection(pending, failure, this.#connection.causeOf(failure.fault));
    } else if (action === "fail-connection") {
      this.#loseWithConnection(pending, failure, this.#connection.end("failed", failure.fault));
    } else if (action === "expire-session") {
      this.#loseWithConnection(pending, failure, this.#connection.expire(failure));
    } else if (action === "probe-first") {
      void this.#connection.silence.prober
        .probeNow()
        .then((finding) => this.#afterProbe(pending, failure, facts, finding));
    } else {
      this.#settle(pending, failure, facts);
      if (action === "settle-and-probe") this.#connection.silence.prober.want();
    }
  }

  #factsOf({ id, repeatable }: PendingCall, failure: RpcFailure): RequestFailureFacts {
    const { fault, status, reason, response } = failure;
    const error = response?.error && readError(response.error);
    const own = response && ownId(response.id) === id ? error : undefined;
    return {
      failureClass: classifyFailure(failure, this.#connection.rpc.transport?.hasSession ?? false),
      status,
      ownError: own && (own.code === ErrorCode.methodNotFound ? "unknown-method" : "other"),
      code: error?.code,
      reason,
      cutOff: fault.kind === "stream-closed",
      repeatable,
      modern: this.#connection.rpc.era === "modern",
      lingering: this.#connection.ending !== undefined,
    };
  }

  #afterProbe(pending: PendingCall, failure: RpcFailure, facts: RequestFailureFacts, finding: Finding): void {
    const refusal = finding.kind === "expired" || finding.kind === "gone" ? finding.failure : undefined;
    const action = actionAfterProbe(facts, { lost: refusal !== undefined, status: refusal?.status });
    if (action === "settle") this.#settle(pending, failure, facts);
    else if (action === "lose") this.#loseWithConnection(pending, failure, this.#connection.causeOf(failure.fault));
    else if (action === "expire-session") this.#loseWithConnection(pending, failure, this.#connection.expire(failure));
    else this.#loseWithConnection(pending, { ...failure, delivery: "rejected" }, this.#connection.expire(failure));
  }

  /** Ends one call, on a connection that goes on. */
  #settle(pending: PendingCall, { fault, delivery, response }: RpcFailure, facts: RequestFailureFacts): void {
    if (response && isAnswer(facts)) {
      pending.deliver(response);
    } else if (pending.isPending) {
      const cause = this.#connection.reportCallFailure(fault);
      const of = isCallbackTimeout(fault) ? "time" : "request";
      if (this.#connection.pendingCalls.remove(pending)) this.#lose(pending, { delivery, of }, cause, fault);
    }
  }

  #loseWithConnection(pending: PendingCall, { fault, delivery }: RpcFailure, cause: Cause): void {
    if (this.#connection.pendingCalls.remove(pending))
      this.#lose(pending, { delivery, of: "connection" }, cause, fault);
  }

  #lose({ call, repeatable, sentAt }: PendingCall, loss: Loss, cause: Cause, fault: Fault): void {
    const { history, resend } = afterLoss(call.history, loss, repeatable);
    call.history = history;
    if (resend && loss.delivery === "unknown" && mayBeCrash(fault))
      call.crash = { cause, afterMs: this.#context.clock.now() - sentAt };
    if (resend) call.outcomes.returned(call);
    else call.outcomes.failed(call, cause, fault);
    this.freed();
  }
}
