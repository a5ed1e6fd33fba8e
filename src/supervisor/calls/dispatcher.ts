import { List } from "../../base/list.ts";
import type { Quota } from "../../base/quota.ts";
import { formatSize, pluralize } from "../../base/text.ts";
import { admission, isBetter, isExplainedByCause, isInDoubt, isStoppedOrStopping } from "../../lifecycle/admission.ts";
import type { Cause, Failure, Fault } from "../../lifecycle/cause.ts";
import { FROZEN_HINT } from "../../lifecycle/messages.ts";
import { isInputRequired } from "../../protocol/eras.ts";
import type { ResponseBody } from "../../protocol/message.ts";
import { timeoutFault, toCause } from "../pool/causes.ts";
import type { PoolContext } from "../pool/context.ts";
import type { Instance } from "../pool/instance.ts";
import { callEntry, isAudited } from "./audit.ts";
import { Call, type CallOutcomes, type CallRequest, needsTools, type WaitKind } from "./call.ts";
import { markState, unmarkState } from "./continuations.ts";
import { needsGathering, Round } from "./input-required.ts";
import { Queue } from "./queue.ts";
import { traceCall } from "./tracing.ts";

export const STOPPED: Fault = { kind: "stopped", message: "The server is stopped" };

const REMOVED: Fault = {
  kind: "stopped",
  message: "The instance that this call belongs to was removed when `instances` was lowered",
};

export function bestOf(instances: readonly Instance[]): Instance {
  return instances.reduce((best, each) => (isBetter(each.state, best.state) ? each : best));
}

export type SettledListener = (call: Call, answer: ResponseBody | undefined, cause: Cause | undefined) => void;

/** Admits each call of one pool, picks its instance, and settles it exactly once. */
export class Dispatcher implements CallOutcomes {
  /** When the last call ended. */
  lastUsedAt = -Infinity;
  readonly #context: PoolContext;
  readonly #instances: readonly Instance[];
  readonly #quota: Quota;
  readonly #queue: Queue;
  readonly #settled: SettledListener;
  /** Every unsettled call. Each holds its size of the quota. */
  readonly #calls = new List<Call>();
  readonly #describeUnsettled = () => {
    const audited = [...this.#calls].filter(({ request }) => isAudited(request.method));
    return audited.map((call) => callEntry(call, this.#context, this.#context.clock.now()));
  };
  #hasHadSeveral = false;

  constructor(context: PoolContext, instances: readonly Instance[], quota: Quota, settled: SettledListener) {
    this.#settled = settled;
    this.#context = context;
    this.#instances = instances;
    this.#quota = quota;
    this.#queue = new Queue(context.clock, { review: (call, now) => this.#review(call, now) });
  }

  get unsettled(): number {
    return this.#calls.size;
  }

  get queued(): number {
    return this.#queue.size;
  }

  submit(request: CallRequest): Call {
    const { clock, settings, runtime } = this.#context;
    const now = clock.now();
    const call = new Call(request, this, now, settings.waitTimeout);
    call.trace = traceCall(call, this.#context);
    const { size } = call;
    if (!this.#quota.take(size)) {
      this.#refuse(call, {
        kind: "overloaded",
        message: `Calls already hold maxBufferedSize (${formatSize(this.#quota.limit)})`,
      });
      return call;
    }
    call.entry = this.#calls.add(call);
    runtime.audit?.inProgress.add(this.#describeUnsettled);
    if (size > settings.maxMessageSize) {
      this.#refuse(call, {
        kind: "too-large",
        message: `The request is over maxMessageSize (${formatSize(settings.maxMessageSize)})`,
        hint: "Send less data, or raise maxMessageSize.",
      });
      return call;
    }
    if (this.#marksStates()) this.#pinContinuation(call);
    for (const instance of this.#instances) if (!instance.ready) instance.handle({ type: "call-arrived" });
    // A caller that makes its next call from inside an answer must not take the slot that others have waited for.
    if (this.#queue.size > 0 && typeof this.#choose(call, Infinity, now) === "object") this.#queue.reviewFirst();
    this.#admit(call, now, true);
    return call;
  }

  /** The failure for a call that is refused unsent, because of `fault` or else of the pool's state. */
  explain(fault?: Fault): Failure {
    const { name: server, clock, settings } = this.#context;
    const instance = bestOf(this.#instances);
    const { retryAt } = instance;
    const cause = fault
      ? this.#toCause(fault, instance)
      : this.#whyUnavailable(instance, clock.now(), settings.waitTimeout);
    return { server, delivery: "not-sent", cause, ...(retryAt && { retryAt }) };
  }

  /** An instance has changed its state. */
  changed(): void {
    this.#queue.reviewAll();
    if (!this.#instances.every(({ state }) => state.stage.name === "stopped")) return;
    // A call that waits for a person has no connection that could fail it.
    for (const call of this.#calls) {
      if (!(call.location instanceof Round)) continue;
      call.location.withdraw();
      this.#refuse(call, STOPPED);
    }
  }

  freed(): void {
    this.#queue.reviewFirst();
  }

  answered(call: Call, given: ResponseBody): void {
    let answer = given;
    if (isInputRequired(answer.result)) {
      if (needsGathering(call, answer.result, this.#context)) {
        call.history = { ...call.history, delivery: "unknown" };
        call.pinnedTo = call.sentTo;
        new Round(call, {
          gathered: (next) => this.#nextRound(next),
          failed: (over, fault) => this.#refuse(over, fault),
        }).start(answer.result, this.#context);
        return;
      }
      if (this.#marksStates()) answer = { result: markState(answer.result, call.sentTo ?? 0) };
    }
    if (call.done) return;
    call.outcome = answer.result && answer.result.fields.get("isError") !== "true" ? "ok" : "error";
    this.#settle(call, answer, undefined);
    call.request.caller.answered(answer);
    this.#settled(call, answer, undefined);
  }

  returned(call: Call): void {
    call.savedBy = call.history.used.length > 0 ? "replay" : "waiting";
    this.#admit(call, this.#context.clock.now(), false);
  }

  failed(call: Call, cause: Cause, fault?: Fault): void {
    if (call.done) return;
    const { retryAt } = bestOf(this.#candidates(call));
    const failure = { server: this.#context.name, delivery: call.history.delivery, cause, ...(retryAt && { retryAt }) };
    call.outcome = "failed";
    this.#settle(call, undefined, cause);
    call.request.caller.failed(failure, fault?.error);
    this.#settled(call, undefined, cause);
  }

  cancelled(call: Call): void {
    this.#settle(call, undefined, undefined);
  }

  #settle(call: Call, answer: ResponseBody | undefined, cause: Cause | undefined): void {
    const context = this.#context;
    call.done = true;
    if (call.entry && this.#calls.remove(call.entry)) this.#quota.release(call.size);
    this.lastUsedAt = context.clock.now();
    call.trace?.end(call, answer, cause);
    const { audit } = context.runtime;
    if (this.#calls.size === 0) audit?.inProgress.delete(this.#describeUnsettled);
    if (audit && isAudited(call.request.method)) audit.record(callEntry(call, context, this.lastUsedAt, answer, cause));
    context.log.observer?.settled(call, context, this.lastUsedAt, cause);
  }

  #nextRound(call: Call): void {
    call.renewedAt = this.#context.clock.now();
    for (const instance of this.#candidates(call)) instance.handle({ type: "call-arrived" });
    this.#admit(call, call.renewedAt, false);
  }

  #admit(call: Call, now: number, isNew: boolean): void {
    if (call.done) return;
    const { maxQueue } = this.#context.settings;
    const next = this.#review(call, now);
    if (typeof next === "function") {
      next();
    } else if (isNew && this.#queue.size >= maxQueue) {
      this.#refuse(call, {
        kind: "overloaded",
        message: `${pluralize(maxQueue, "call is", "calls are")} waiting already (maxQueue)`,
      });
    } else {
      this.#queue.add(call, next, now);
      this.#reviewAfterThrottle(now);
    }
  }

  #review(call: Call, now: number): (() => void) | WaitKind {
    const waitLeft = call.waitAllowed("wait", now);
    // Another instance may have given the same task id or state to another client.
    if ((call.pinnedTo ?? 0) >= this.#instances.length) return () => this.#refuse(call, REMOVED);
    const choice = this.#choose(call, waitLeft, now);
    // A call that is sent with no time left would be cancelled at once, and might run all the same.
    if (typeof choice === "object" && call.dueAt > now) return () => this.#send(call, choice);
    if (choice === "hold" && call.endsAt > now) return this.#hold(call, now);
    if (choice === "fail" || waitLeft <= 0) return () => this.#refuseUnavailable(call, now);
    if (isExplainedByCause(bestOf(this.#candidates(call)).state, now)) call.savedBy ??= "waiting";
    this.#reviewAfterThrottle(now);
    return "wait";
  }

  /** The machine has no event for the end of a Retry-After, so the queue needs a timer for it. */
  #reviewAfterThrottle(now: number): void {
    for (const { state } of this.#instances) if (state.throttledUntil > now) this.#queue.reviewBy(state.throttledUntil);
  }

  #candidates({ pinnedTo }: Call): readonly Instance[] {
    const pinned = pinnedTo === undefined ? undefined : this.#instances[pinnedTo];
    return pinned ? [pinned] : this.#instances;
  }

  /** The least busy instance that can take the call; otherwise whether any is worth waiting for. */
  #choose(call: Call, waitLeft: number, now: number): Instance | WaitKind | "fail" {
    let choice: Instance | WaitKind | "fail" = "fail";
    let lightest = this.#context.settings.maxConcurrent;
    for (const instance of this.#candidates(call)) {
      let action = admission(instance.state, now, waitLeft);
      if (action === "send" && !instance.ready?.pendingCalls.admits(call, now)) action = call.crash ? "wait" : "hold";
      if (action === "send" && instance.standsBy && call.pinnedTo === undefined) action = "wait";
      const load = instance.inFlight;
      const awaitsTools = needsTools(call.request) && instance.ready?.lister.isLoading("tools");
      if (action === "send" && load < lightest && !awaitsTools) {
        choice = instance;
        lightest = load;
      } else if (action !== "fail" && (choice === "fail" || choice === "hold")) {
        choice = action === "hold" ? "hold" : "wait";
      }
    }
    return choice;
  }

  #hold(call: Call, now: number): (() => void) | "hold" {
    const { callTimeout, tools } = this.#context.settings;
    const limit = call.request.timeout ?? tools.overrides.get(call.tool ?? "")?.callTimeout ?? callTimeout;
    call.holdLeft ??= limit;
    if (call.waitAllowed("hold", now) > 0) {
      for (const { ready, state } of this.#candidates(call)) if (isInDoubt(state)) ready?.silence.callHeld();
      return "hold";
    }
    const isSilent = this.#candidates(call).some(({ state }) => isInDoubt(state));
    const fault = isSilent
      ? { ...timeoutFault("The server showed no sign of life", "callTimeout", limit), hint: FROZEN_HINT }
      : { ...timeoutFault("The replay of another call did not end", "callTimeout", limit), hint: "Try again." };
    return () => this.#refuse(call, fault);
  }

  /** A call is bound to a connection only here, so one that waited through a reconnect belongs to the new one. */
  #send(call: Call, instance: Instance): void {
    const { catalog } = this.#context;
    const { readOnly = false, fromModel = false } = call.request;
    // Not when it is admitted: since then the server may have restarted with other tools, or the filter may have changed.
    const tool = readOnly || fromModel || catalog.restrictsTools ? call.tool : undefined;
    const refusal = tool === undefined ? undefined : catalog.refusalFor(tool, readOnly, fromModel);
    if (refusal) {
      this.#refuse(call, refusal);
      return;
    }
    call.sentTo = instance.index;
    instance.restartNotices.used(call.request.caller.client);
    instance.ready?.pendingCalls.send(call);
    call.trace?.sent(call.location?.id, instance.ready?.identity?.protocolVersion);
  }

  #refuseUnavailable(call: Call, now: number): void {
    const { waitTimeout, maxCallTime } = this.#context.settings;
    if (call.endsAt <= now) {
      this.#refuse(call, timeoutFault("The call did not end", "maxCallTime", maxCallTime));
      return;
    }
    const limit = Math.min(waitTimeout, call.request.timeout ?? Infinity);
    const instance = bestOf(this.#candidates(call));
    // A replay that found no instance to itself fails as it would have without upkeep.
    const cause = (instance.ready && call.crash?.cause) || this.#whyUnavailable(instance, now, limit);
    this.failed(call, cause, cause === instance.state.cause ? instance.fault : undefined);
  }

  #whyUnavailable(instance: Instance, now: number, waitedMs: number): Cause {
    const { state } = instance;
    if (state.cause && isExplainedByCause(state, now)) return state.cause;
    if (isStoppedOrStopping(state)) return this.#toCause(STOPPED, instance);
    const what = state.stage.name === "ready" ? "No slot came free" : "The server was not ready";
    return this.#toCause(timeoutFault(what, "waitTimeout", waitedMs), instance);
  }

  /** Fails a call for a reason that is not the server's fault, and so is not kept in its status. */
  #refuse(call: Call, fault: Fault): void {
    this.failed(call, this.#toCause(fault, bestOf(this.#candidates(call))), fault);
  }

  #toCause(fault: Fault, { phase, state }: Instance): Cause {
    return toCause(this.#context, fault, fault === STOPPED ? "close" : phase, state.epoch);
  }

  /** Until there have been several instances, a mark in a `requestState` is the server's own. */
  #marksStates(): boolean {
    this.#hasHadSeveral ||= this.#instances.length > 1;
    return this.#hasHadSeveral;
  }

  #pinContinuation(call: Call): void {
    const continuation = unmarkState(call.params);
    if (!continuation) return;
    call.params = continuation.params;
    call.pinnedTo ??= continuation.instance;
  }
}
