import type { Entry } from "../../base/list.ts";
import type { Cause, Fault } from "../../lifecycle/cause.ts";
import { NEVER_SENT, type SendHistory } from "../../lifecycle/replay.ts";
import type { Body } from "../../protocol/body.ts";
import type { Request, ResponseBody } from "../../protocol/message.ts";
import type { Caller } from "../client.ts";

export interface CallRequest {
  readonly method: string;
  readonly params: Body;
  readonly caller: Caller;
  /** Replaces `callTimeout`, and covers the wait for a connection too. */
  readonly timeout?: number;
  /** The bytes that the call keeps in memory, if its params are slices of a larger message. */
  readonly size?: number;
  /** The index of the instance that the call must go to, because that one holds the task or state that it refers to. */
  readonly instance?: number;
  /** A modern server may ask this caller for its own roots, even if it is shared. */
  readonly ownRoots?: boolean;
  /** The call is sent only if the server lists its tool as read-only at that moment. */
  readonly readOnly?: boolean;
  /** A model chose the tool, so the call is not sent if the server lists that tool only for its apps. */
  readonly fromModel?: boolean;
  /** The client's own request, where the gateway relays one. */
  readonly received?: Request;
}

/** Whether the server's own listing of the tool decides if the call may be sent. */
export const needsTools = ({ readOnly, fromModel }: CallRequest): boolean => Boolean(readOnly || fromModel);

/** A call may `wait` for a connection or a slot, or be on `hold` because its server is silent or runs a replay. */
export type WaitKind = "wait" | "hold";

/** Where a call is just now: in the queue, in flight, or waiting for a person. */
export interface CallLocation {
  /** While the call is in flight, the id that the server knows it by. */
  readonly id?: number;
  withdraw(call: Call, reason: string): void;
}

/** Where a call goes once a connection is done with it. */
export interface CallOutcomes {
  answered(call: Call, answer: ResponseBody): void;
  /** The call goes back to the queue, to be sent again. */
  returned(call: Call): void;
  failed(call: Call, cause: Cause, fault?: Fault): void;
  cancelled(call: Call): void;
}

/** `error`: the server answered with a JSON-RPC error or `isError`. `failed`: upkeep could not complete the call. */
export type Outcome = "ok" | "error" | "failed" | "cancelled";

/** A call's spans. A call ends with an answer, with a cause, or with neither if it was cancelled. */
export interface CallTrace {
  sent(id: number | undefined, protocolVersion: string | undefined): void;
  end(call: Call, answer: ResponseBody | undefined, cause: Cause | undefined): void;
}

/** One caller's request, over all its waits, sends and rounds. */
export class Call {
  readonly request: CallRequest;
  readonly outcomes: CallOutcomes;
  readonly startedAt: number;
  /** The bytes that it keeps in memory. */
  readonly size: number;
  /** The name of the tool, for a `tools/call`. */
  readonly tool: string | undefined;
  /** Its place among its pool's unsettled calls, if it was admitted. */
  entry: Entry<Call> | undefined;
  /** Changes with each round of `input_required`. */
  params: Body;
  history: SendHistory = NEVER_SENT;
  /** What remains of its `waitTimeout`. */
  waitLeft: number;
  /** What remains of its `callTimeout` while it is held unsent. It is undefined until it first is. */
  holdLeft: number | undefined;
  /** Set while it awaits or has its replay after a crash: that crash's cause, and how long the call had run by then. */
  crash: { readonly cause: Cause; readonly afterMs: number } | undefined;
  /** The end of its `maxCallTime`, counted from its first send. */
  endsAt = Infinity;
  /** When its own `timeout`, if it has one, began. Progress and a person's answers renew it. */
  renewedAt: number;
  rounds = 0;
  /** The index of the instance that the call must go to, if any. */
  pinnedTo: number | undefined;
  /** The index of the instance that the call last went to. */
  sentTo: number | undefined;
  location: CallLocation | undefined;
  done = false;
  /** Valid only once the call is done. */
  outcome: Outcome = "cancelled";
  /** How the call has survived a fault of its server so far, if it met one. */
  savedBy: "waiting" | "replay" | undefined;
  trace: CallTrace | undefined;

  constructor(request: CallRequest, outcomes: CallOutcomes, now: number, waitTimeout: number) {
    this.request = request;
    this.outcomes = outcomes;
    this.startedAt = now;
    this.size = request.size ?? request.params.size;
    this.tool = request.method === "tools/call" ? request.params.name : undefined;
    this.renewedAt = now;
    this.params = request.params;
    this.pinnedTo = request.instance;
    this.waitLeft = waitTimeout;
  }

  /** When the call runs out of time, whether it is queued or in flight. */
  get dueAt(): number {
    return Math.min(this.renewedAt + (this.request.timeout ?? Infinity), this.endsAt);
  }

  /** How much longer the call may wait in that way. */
  waitAllowed(kind: WaitKind, now: number): number {
    return Math.min(kind === "wait" ? this.waitLeft : (this.holdLeft ?? Infinity), this.dueAt - now);
  }

  waited(kind: WaitKind, ms: number): void {
    if (kind === "wait") this.waitLeft -= ms;
    else if (this.holdLeft !== undefined) this.holdLeft -= ms;
  }

  /** The caller hears nothing more. */
  cancel(reason: string): void {
    if (this.done) return;
    this.done = true;
    this.location?.withdraw(this, reason);
    this.outcomes.cancelled(this);
  }
}
