import { ChurnMap } from "../../base/churn.ts";
import { DeadlineTimer } from "../../base/deadline-timer.ts";
import type { Delivery, Fault } from "../../lifecycle/cause.ts";
import { isRepeatable } from "../../lifecycle/replay.ts";
import { probeLead } from "../../lifecycle/silence.ts";
import { paramsFor } from "../../protocol/eras.ts";
import type { Json } from "../../protocol/json.ts";
import { type ResponseBody, readError } from "../../protocol/message.ts";
import type { Call, CallLocation } from "../calls/call.ts";
import { timeoutFault } from "../pool/causes.ts";
import type { PoolContext } from "../pool/context.ts";
import { AbandonedCalls } from "./abandoned-calls.ts";
import { callProfile } from "./client-profile.ts";
import { Replays } from "./replays.ts";
import type { Receiver, RpcClient, RpcFailure } from "./rpc.ts";

export interface PendingCallEvents {
  answered(pending: PendingCall, answer: ResponseBody): void;
  /** The answer is an error. The call is still pending, because the error may mean that the session is lost. */
  erred(pending: PendingCall, answer: ResponseBody, code: number | undefined): void;
  /** The call is still pending, because it may take a probe to learn what the failure means. */
  failed(pending: PendingCall, failure: RpcFailure): void;
  /** `byCallerLimit` means that only the caller's own, shorter timeout ran out, which says nothing about the server. */
  timedOut(pending: PendingCall, fault: Fault, delivery: Delivery, byCallerLimit: boolean): void;
  /** A call is about to time out, and the server has said nothing since its `callTimeout` began. */
  nearsDeadline(): void;
  cancelled(pending: PendingCall, sent: boolean): void;
  /** A replay has been given up, for the sake of the calls that waited for it. */
  gaveWay(pending: PendingCall): void;
  freed(): void;
}

/** One send of a call. */
export class PendingCall implements Receiver, CallLocation {
  readonly id: number;
  readonly call: Call;
  readonly tool: string | undefined;
  readonly callTimeout: number;
  /** Whether the call may be replayed, going by the tool's annotations when the call was sent. */
  repeatable: boolean;
  sentAt = 0;
  /** When its `callTimeout` began, and how many messages the server had sent by then. */
  renewedAt = 0;
  heard = 0;
  deadline = 0;
  /** When the server is probed, if it has said nothing by then. */
  checkAt = 0;
  /** How many open server requests the call may be waiting for. While there are any, `callTimeout` is paused. */
  pauses = 0;
  /** How many open server requests were forwarded to this call's caller. */
  serverRequests = 0;
  readonly #pendingCalls: PendingCalls;

  constructor(
    pendingCalls: PendingCalls,
    id: number,
    call: Call,
    tool: string | undefined,
    callTimeout: number,
    repeatable: boolean,
  ) {
    this.tool = tool;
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
    this.#pendingCalls.events.cancelled(this, this.#pendingCalls.giveUp(this, reason));
  }
}

/** The calls that one connection has been sent and has not answered, with their deadlines. */
export class PendingCalls {
  readonly events: PendingCallEvents;
  readonly abandoned: AbandonedCalls;
  readonly #replays: Replays;
  readonly #rpc: RpcClient;
  readonly #context: PoolContext;
  readonly #timer: DeadlineTimer;
  readonly #pending = new ChurnMap<number, PendingCall>();
  /** The clients whose calls, from an earlier connection on the same session, the server may still be working on. */
  #inherited: { readonly clients: ReadonlySet<string>; readonly until: number } | undefined;
  #stopped = false;

  constructor(rpc: RpcClient, context: PoolContext, events: PendingCallEvents) {
    this.#rpc = rpc;
    this.#context = context;
    this.events = events;
    this.#timer = new DeadlineTimer(context.clock, () => this.#expire());
    this.abandoned = new AbandonedCalls(rpc, context);
    this.#replays = new Replays(context, { freed: () => events.freed(), givesWay: (id) => this.#giveWay(id) });
  }

  get size(): number {
    return this.#pending.size;
  }

  /** The only pending call, if there is just one. */
  get sole(): PendingCall | undefined {
    return this.size === 1 ? this.#pending.values()[0] : undefined;
  }

  /** Whether the call may run beside those that are pending. */
  admits(call: Call, now: number): boolean {
    return this.#replays.admits(call, this.size, now);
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
      name,
      override?.callTimeout ?? settings.callTimeout,
      repeatable,
    );
    const now = clock.now();
    pending.sentAt = now;
    call.location = pending;
    call.endsAt = Math.min(call.endsAt, now + settings.maxCallTime);
    this.#pending.set(pending.id, pending);
    if (call.crash) this.#replays.add(pending.id, call.crash.afterMs, now);
    this.renew(pending, timeout === undefined ? now : call.renewedAt);

    const profile = rpc.era === "modern" ? callProfile(this.#context, caller.client.profile, ownRoots) : rpc.profile;
    let params = paramsFor(rpc.era, call.params, profile, caller.logLevel);
    // Many tools report progress only if given a token, and progress is what keeps a long call alive.
    if (name !== undefined || params.meta.has("progressToken"))
      params = params.replaceMeta(params.meta.with("progressToken", String(pending.id) as Json));
    rpc.send(pending.id, method, params, pending, tool?.headerParams);
  }

  renew(pending: PendingCall, from = this.#context.clock.now()): void {
    pending.renewedAt = pending.call.renewedAt = from;
    pending.heard = this.#rpc.heard;
    pending.deadline = from + (pending.call.request.timeout ?? pending.callTimeout);
    pending.checkAt = from + pending.callTimeout - probeLead(pending.callTimeout, this.#context.settings.probeTimeout);
    if (!this.#stopped) this.#timer.scheduleBy(Math.min(pending.dueAt, pending.checkAt));
  }

  /** Takes a call out of the table. Returns false if it was cancelled or has timed out meanwhile. */
  remove(pending: PendingCall): boolean {
    if (!this.#pending.delete(pending.id)) return false;
    pending.call.location = undefined;
    if (pending.call.crash) this.#replays.remove(pending.id);
    return true;
  }

  /** Cancels a call on the server. Returns whether the call may have been sent. */
  giveUp(pending: PendingCall, reason: string): boolean {
    this.remove(pending);
    const { id, call, tool, repeatable, callTimeout, deadline } = pending;
    const renewedAt = Math.max(pending.renewedAt, pending.sentAt);
    if (!this.#rpc.cancel(id, reason)) return false;
    const { method, caller } = call.request;
    const hints = tool === undefined ? undefined : this.#context.catalog.tool(tool);
    const mayWrite = !(repeatable && isRepeatable("safe", method, hints));
    this.abandoned.add({ id, client: caller.client, mayWrite, renewedAt, callTimeout, deadline, endsAt: call.endsAt });
    return true;
  }

  inherit(clients: ReadonlySet<string>): void {
    const { clock, settings } = this.#context;
    this.#inherited = { clients, until: clock.now() + settings.callTimeout };
  }

  /** The clients that have an unanswered call, abandoned ones included. */
  clients(abandonedBy = this.abandoned.owners): Set<string> {
    const inherited = this.#inherited;
    const clients = new Set(inherited && this.#context.clock.now() < inherited.until ? inherited.clients : []);
    for (const { id } of abandonedBy) clients.add(id);
    for (const { call } of this.#pending.values()) clients.add(call.request.caller.client.id);
    return clients;
  }

  /** The client that every unanswered call belongs to, but for calls that its own user has left behind. */
  soleClient(): string | undefined {
    const caller = this.#pending.values()[0]?.call.request.caller.client;
    const others = this.abandoned.owners.filter(
      ({ user, presence }) => !(caller && presence?.hasLeft && user === caller.user),
    );
    const clients = this.clients(others);
    return clients.size === 1 && !this.abandoned.hasUnknownOwners ? [...clients][0] : undefined;
  }

  /**
   * Clears the timer for good. Callers may still cancel calls while the connection closes, which must not set it again.
   */
  stop(): void {
    this.#stopped = true;
    this.#timer.clear();
    this.abandoned.stop();
  }

  #expire(): void {
    const now = this.#context.clock.now();
    for (const pending of this.#pending.values()) {
      if (!pending.isPending) continue;
      if (pending.dueAt <= now) {
        this.#timeOut(pending, now);
        continue;
      }
      if (pending.checkAt <= now) {
        pending.checkAt = Infinity;
        if (pending.heard === this.#rpc.heard && pending.pauses === 0) this.events.nearsDeadline();
      }
      this.#timer.scheduleBy(Math.min(pending.dueAt, pending.checkAt));
    }
  }

  #giveWay(id: number): void {
    const pending = this.get(id);
    if (!pending) return;
    this.giveUp(pending, "Other calls are waiting");
    this.events.gaveWay(pending);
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
