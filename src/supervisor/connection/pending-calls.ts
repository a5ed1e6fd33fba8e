import { ChurnMap } from "../../base/churn.ts";
import { DeadlineTimer } from "../../base/deadline-timer.ts";
import type { Delivery, Fault } from "../../lifecycle/cause.ts";
import { defersProbes, type Silence, silenceAfter } from "../../lifecycle/probes.ts";
import { isRepeatable } from "../../lifecycle/replay.ts";
import { paramsFor } from "../../protocol/eras.ts";
import type { Json } from "../../protocol/json.ts";
import { type ResponseBody, readError } from "../../protocol/message.ts";
import type { Call, CallLocation } from "../calls/call.ts";
import { timeoutFault } from "../pool/causes.ts";
import type { PoolContext } from "../pool/context.ts";
import { callProfile } from "./client-profile.ts";
import type { Receiver, RpcClient, RpcFailure } from "./rpc.ts";

export interface PendingCallEvents {
  answered(pending: PendingCall, answer: ResponseBody): void;
  /** The answer is an error. The call is still pending, because the error may mean that the session is lost. */
  erred(pending: PendingCall, answer: ResponseBody, code: number | undefined): void;
  /** The call is still pending, because it may take a probe to learn what the failure means. */
  failed(pending: PendingCall, failure: RpcFailure): void;
  /** `byCallerLimit` means that only the caller's own, shorter timeout ran out, which says nothing about the server. */
  timedOut(pending: PendingCall, fault: Fault, delivery: Delivery, byCallerLimit: boolean): void;
  cancelled(): void;
}

/** One send of a call. */
export class PendingCall implements Receiver, CallLocation {
  readonly id: number;
  readonly call: Call;
  readonly callTimeout: number;
  /** Whether the call may be replayed, going by the tool's annotations when the call was sent. */
  repeatable: boolean;
  /** When its `callTimeout` began, and how many messages the server had sent by then. */
  renewedAt = 0;
  heard = 0;
  deadline = 0;
  /** How many open server requests the call may be waiting for. While there are any, `callTimeout` is paused. */
  pauses = 0;
  /** How many open server requests were forwarded to this call's caller. */
  serverRequests = 0;
  readonly #pendingCalls: PendingCalls;

  constructor(pendingCalls: PendingCalls, id: number, call: Call, callTimeout: number, repeatable: boolean) {
    this.#pendingCalls = pendingCalls;
    this.id = id;
    this.call = call;
    this.callTimeout = callTimeout;
    this.repeatable = repeatable;
  }

  get dueAt(): number {
    return this.pauses > 0 ? this.call.endsAt : Math.min(this.deadline, this.call.endsAt);
  }

  /** False once it has been answered, lost or given up. */
  get isPending(): boolean {
    return this.call.location === this;
  }

  answered(answer: ResponseBody): void {
    if (!answer.error) this.deliver(answer);
    else if (this.isPending) this.#pendingCalls.events.erred(this, answer, readError(answer.error).code);
  }

  deliver(answer: ResponseBody): void {
    if (this.#pendingCalls.remove(this)) this.#pendingCalls.events.answered(this, answer);
  }

  failed(failure: RpcFailure): void {
    if (this.isPending) this.#pendingCalls.events.failed(this, failure);
  }

  withdraw(_: Call, reason: string): void {
    this.#pendingCalls.giveUp(this, reason);
    this.#pendingCalls.events.cancelled();
  }
}

/** A call that was given up, and that the server may still be working on. */
interface CancelledCall {
  readonly id: number;
  /** A call that was never sent, as when the pipe was full, is tracked only to measure the server's silence. */
  readonly sent: boolean;
  readonly clientId: string;
  readonly heard: number;
  readonly heardAtCancel: number;
  /** Until when the call defers probes. */
  deadline: number;
  /** Until when a server request might belong to this call. */
  until: number;
}

const MAX_CANCELLED = 4_096;

/** The calls that one connection has been sent and has not answered, with their deadlines. */
export class PendingCalls {
  readonly events: PendingCallEvents;
  readonly #rpc: RpcClient;
  readonly #context: PoolContext;
  readonly #timer: DeadlineTimer;
  readonly #pending = new ChurnMap<number, PendingCall>();
  readonly #cancelled = new Map<number, CancelledCall>();
  /**
   * Some cancelled calls did not fit in the table. Until this time, a server request can't be attributed to one client.
   */
  #untrackedUntil = -Infinity;
  /** The clients whose calls, from an earlier connection on the same session, the server may still be working on. */
  #inherited: { readonly clients: ReadonlySet<string>; readonly until: number } | undefined;
  #silence: Silence | undefined;
  #stopped = false;

  constructor(rpc: RpcClient, context: PoolContext, events: PendingCallEvents) {
    this.#rpc = rpc;
    this.#context = context;
    this.events = events;
    this.#timer = new DeadlineTimer(context.clock, () => this.#expire());
  }

  get size(): number {
    return this.#pending.size;
  }

  get(id: number | undefined): PendingCall | undefined {
    return id === undefined ? undefined : this.#pending.get(id);
  }

  /** The pending calls of one client, oldest first. */
  of(clientId: string): PendingCall[] {
    return this.#pending.values().filter(({ call }) => call.request.caller.client.id === clientId);
  }

  send(call: Call): void {
    const rpc = this.#rpc;
    const { settings, catalog, clock } = this.#context;
    const { method, caller, timeout, ownRoots = false } = call.request;
    const name = call.tool;
    const tool = name === undefined ? undefined : catalog.tool(name);
    const override = name === undefined ? undefined : settings.tools.overrides.get(name);
    const toolPolicy = name === undefined ? undefined : (override?.replay ?? settings.tools.replayFor?.(name));
    const repeatable = isRepeatable(toolPolicy ?? settings.replay, method, tool);
    const pending = new PendingCall(
      this,
      rpc.nextId(),
      call,
      override?.callTimeout ?? settings.callTimeout,
      repeatable,
    );
    const now = clock.now();
    call.location = pending;
    call.endsAt = Math.min(call.endsAt, now + settings.maxCallTime);
    this.#pending.set(pending.id, pending);
    this.renew(pending, timeout === undefined ? now : call.renewedAt);

    const profile = rpc.era === "modern" ? callProfile(this.#context, caller.client.profile, ownRoots) : rpc.profile;
    let params = paramsFor(rpc.era, call.params, profile, caller.logLevel);
    // Many tools report progress only if given a token, and progress is what keeps a long call alive.
    if (name !== undefined || params.meta.has("progressToken"))
      params = params.withMeta({ progressToken: String(pending.id) as Json });
    rpc.send(pending.id, method, params, pending, tool?.headerParams);
  }

  renew(pending: PendingCall, from = this.#context.clock.now()): void {
    pending.renewedAt = pending.call.renewedAt = from;
    pending.heard = this.#rpc.heard;
    pending.deadline = from + (pending.call.request.timeout ?? pending.callTimeout);
    if (!this.#stopped) this.#timer.scheduleBy(pending.dueAt);
  }

  /** Takes a call out of the table. Returns false if it was cancelled or has timed out meanwhile. */
  remove(pending: PendingCall): boolean {
    if (!this.#pending.delete(pending.id)) return false;
    pending.call.location = undefined;
    return true;
  }

  /** Cancels a call on the server. Returns whether the call may have been sent. */
  giveUp(pending: PendingCall, reason: string): boolean {
    this.remove(pending);
    const sent = this.#rpc.cancel(pending.id, reason);
    if (!this.#stopped) this.#trackCancelled(pending, sent);
    return sent;
  }

  wasCancelled(id: number | undefined): boolean {
    return id !== undefined && this.#cancelled.has(id);
  }

  /** The server has answered a call that was given up. */
  forgetCancelled(id: number): void {
    this.#cancelled.delete(id);
  }

  inherit(clients: ReadonlySet<string>): void {
    const { clock, settings } = this.#context;
    this.#inherited = { clients, until: clock.now() + settings.callTimeout };
  }

  /** The clients that have an unanswered call, cancelled ones included. */
  clients(): Set<string> {
    const inherited = this.#inherited;
    const clients = new Set(inherited && this.#context.clock.now() < inherited.until ? inherited.clients : []);
    for (const { clientId } of this.#sentCancelled()) clients.add(clientId);
    for (const { call } of this.#pending.values()) clients.add(call.request.caller.client.id);
    return clients;
  }

  /** The client that every unanswered call belongs to. */
  soleClient(): string | undefined {
    const clients = this.clients();
    return clients.size === 1 && this.#context.clock.now() >= this.#untrackedUntil ? [...clients][0] : undefined;
  }

  defersProbes(): boolean {
    const working = [
      ...this.#pending.values(),
      ...this.#sentCancelled().filter(({ deadline }) => deadline !== Infinity),
    ];
    return working.some((call) => defersProbes(call, this.#silence, this.#rpc.heard));
  }

  /**
   * Clears the timer for good. Callers may still cancel calls while the connection closes, which must not set it again.
   */
  stop(): void {
    this.#stopped = true;
    this.#timer.clear();
    this.#cancelled.clear();
  }

  #sentCancelled(): CancelledCall[] {
    return [...this.#cancelled.values()].filter(({ sent }) => sent);
  }

  #trackCancelled(pending: PendingCall, sent: boolean): void {
    const { id, heard, renewedAt, callTimeout, call } = pending;
    const deadline = Math.max(pending.deadline, renewedAt + callTimeout);
    const until = sent ? Math.max(deadline, this.#context.clock.now() + callTimeout) : deadline;
    if (this.#cancelled.size >= MAX_CANCELLED) {
      if (sent) this.#untrackedUntil = Math.max(this.#untrackedUntil, until);
      return;
    }
    const clientId = call.request.caller.client.id;
    this.#cancelled.set(id, { id, sent, clientId, heard, heardAtCancel: this.#rpc.heard, deadline, until });
    this.#timer.scheduleBy(deadline);
  }

  #expire(): void {
    const now = this.#context.clock.now();
    for (const pending of this.#pending.values()) {
      if (!pending.isPending) continue;
      if (pending.dueAt > now) this.#timer.scheduleBy(pending.dueAt);
      else this.#timeOut(pending, now);
    }
    for (const cancelled of this.#cancelled.values()) {
      if (cancelled.deadline <= now) {
        if (cancelled.heard === this.#rpc.heard)
          this.#silence = silenceAfter(this.#silence, cancelled.id, cancelled.heard);
        cancelled.deadline = Infinity;
      }
      // A server that has said nothing since may not even have read the cancellation.
      if (cancelled.sent && cancelled.until <= now && cancelled.heardAtCancel === this.#rpc.heard)
        cancelled.until = now + this.#context.settings.callTimeout;
      if (cancelled.until <= now) this.#cancelled.delete(cancelled.id);
      else this.#timer.scheduleBy(Math.min(cancelled.deadline, cancelled.until));
    }
  }

  #timeOut(pending: PendingCall, now: number): void {
    const { call, callTimeout } = pending;
    const limit = call.request.timeout ?? callTimeout;
    const overall = call.endsAt <= now;
    const fault = overall
      ? timeoutFault("The call did not end", "maxCallTime", this.#context.settings.maxCallTime)
      : timeoutFault("No answer or progress", "callTimeout", limit);
    const sent = this.giveUp(pending, fault.message);
    this.events.timedOut(pending, fault, sent ? "unknown" : "not-sent", !overall && limit < callTimeout);
  }
}
