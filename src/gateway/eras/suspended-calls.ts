import type { Clock, Timer } from "../../base/clock.ts";
import type { Quota } from "../../base/quota.ts";
import type { Failure } from "../../lifecycle/cause.ts";
import { Body } from "../../protocol/body.ts";
import type { Era } from "../../protocol/eras.ts";
import { encode, type Json, type JsonObject, joinMembers } from "../../protocol/json.ts";
import { ErrorCode, errorAnswer, type ResponseBody } from "../../protocol/message.ts";
import { membersOf } from "../../protocol/scanner.ts";
import type { ServerRequest } from "../../supervisor/client.ts";
import type { Exchange } from "../exchange.ts";
import { OTHER_REPLICA_HINT } from "../peers.ts";
import { failureAnswer } from "../routing/failure-answer.ts";
import { missingCapabilities, undeclaredRefusal } from "./translate.ts";

const MAX_SUSPENDED_CALLS = 4_096;
/** The user gets at least this long to respond, within `maxCallTime`. */
const MIN_RESUME_TIMEOUT_MS = 600_000;
const SUSPENDABLE_METHODS = new Set(["tools/call", "prompts/get", "resources/read"]);
const INPUT_METHODS = new Set(["elicitation/create", "sampling/createMessage", "roots/list"]);

/** Whether a request may be answered with `input_required`. */
export const isSuspendable = (method: string): boolean => SUSPENDABLE_METHODS.has(method);

const UNKNOWN_STATE = "That requestState is unknown, used or expired. The call that it belonged to may have run.";

/** A running call that can continue in a later exchange. */
export interface Resumable {
  readonly exchange: Exchange;
  attach(exchange: Exchange): void;
  cancel(reason: string): void;
}

/** The calls that wait for a modern client to retry with its input, by their handles. */
export class SuspendedCalls {
  /**
   * Marks this gateway's handles. A server may be another upkeep process, whose handles must pass through unchanged.
   */
  readonly prefix: string;
  readonly clock: Clock;
  readonly quota: Quota;
  readonly byHandle = new Map<string, SuspendedCall>();
  readonly #refusal: string;

  constructor(clock: Clock, quota: Quota, random: () => number, hasPeers: boolean) {
    // Replicas share a prefix. If another replica's handle passed through, the server would run the call again.
    this.prefix = `upkeep-held-${hasPeers ? "replica" : random().toString(36).slice(2)}-`;
    this.#refusal = hasPeers ? `${UNKNOWN_STATE} ${OTHER_REPLICA_HINT}` : UNKNOWN_STATE;
    this.clock = clock;
    this.quota = quota;
  }

  /**
   * Returns whether the request has been dealt with, as the continuation of a suspended call or as a false one. With
   * `allowServerState`, a `requestState` that upkeep did not make is left for the server.
   */
  resume(exchange: Exchange, allowServerState: boolean): boolean {
    const handle = exchange.request.params.string("requestState");
    if (handle === undefined || (allowServerState && !handle.startsWith(this.prefix))) return false;
    const suspended = this.byHandle.get(handle);
    if (suspended?.belongsTo(exchange)) suspended.resume(exchange);
    else exchange.refuse(ErrorCode.invalidParams, this.#refusal);
    return true;
  }

  /** Cancels the suspended calls of one client, or of all clients. */
  cancel(reason: string, clientId?: string): void {
    for (const { call } of [...this.byHandle.values()]) {
      if (clientId === undefined || call.exchange.context.client.id === clientId) call.cancel(reason);
    }
  }
}

/**
 * Sends a server's requests to a modern client as `input_required`. The server's call keeps running meanwhile, and the
 * client's retry rejoins that call instead of repeating it.
 */
export class SuspendedCall {
  readonly call: Resumable;
  readonly #table: SuspendedCalls;
  readonly #resumeTimeout: number;
  readonly #serverRequests = new Map<string, ServerRequest>();
  #asked = 0;
  /** What to do about a capability that the client lacks. */
  #advice: string | undefined;
  /** A server request has arrived since the last `input_required` result. */
  #hasUnsent = false;
  #missing: JsonObject | undefined;
  /** Set until the client retries. Each handle works once. */
  #suspension: { readonly handle: string; readonly timer: Timer } | undefined;
  /** How the call ended, if it did so before the client retried. */
  #outcome: { readonly answer: ResponseBody; readonly from: Era | undefined; readonly size: number } | undefined;

  constructor(call: Resumable, table: SuspendedCalls, callTimeout: number) {
    this.call = call;
    this.#table = table;
    this.#resumeTimeout = Math.max(callTimeout, MIN_RESUME_TIMEOUT_MS);
  }

  ask(serverRequest: ServerRequest): void {
    const { request, context } = this.call.exchange;
    const missing = missingCapabilities(serverRequest, context.client.profile.capabilities);
    this.#missing ??= missing;
    if (missing) {
      this.#advice ??= serverRequest.explainUndeclared?.();
      serverRequest.answer(undeclaredRefusal(serverRequest));
    } else if (!isSuspendable(request.method) || !INPUT_METHODS.has(serverRequest.method)) {
      serverRequest.answer(errorAnswer(ErrorCode.methodNotFound, `The client does not take ${serverRequest.method}`));
    } else if (!this.#suspension && this.#table.byHandle.size >= MAX_SUSPENDED_CALLS) {
      serverRequest.answer(
        errorAnswer(ErrorCode.internal, `${MAX_SUSPENDED_CALLS} calls are waiting for their clients already`),
      );
    } else {
      const key = `input-${++this.#asked}`;
      this.#serverRequests.set(key, serverRequest);
      this.#hasUnsent = true;
      serverRequest.onWithdrawn = () => this.#serverRequests.delete(key);
      // Server requests that arrive together go out in one result.
      queueMicrotask(() => this.#sendInputRequired());
    }
  }

  belongsTo({ context, request }: Exchange): boolean {
    const first = this.call.exchange;
    const same = (key: string) => request.params.string(key) === first.request.params.string(key);
    return (
      context.client.key === first.context.client.key &&
      context.view === first.context.view &&
      request.method === first.request.method &&
      same("name") &&
      same("uri")
    );
  }

  resume(exchange: Exchange): void {
    const responses = [...membersOf(exchange.request.params.fields.get("inputResponses"))].filter(([key]) =>
      this.#serverRequests.has(key),
    );
    if (responses.some(([, json]) => json[0] !== "{")) {
      exchange.refuse(ErrorCode.invalidParams, "Each of the inputResponses must be an object");
      return;
    }
    const outcome = this.#outcome;
    this.#clearSuspension();
    this.call.attach(exchange);
    for (const [key, json] of responses) {
      const serverRequest = this.#serverRequests.get(key);
      this.#serverRequests.delete(key);
      serverRequest?.answer({ result: Body.parse(json) });
    }
    if (outcome) this.conclude(outcome.answer, outcome.from);
    else this.#sendInputRequired();
  }

  /** `from` is the era of the server that has answered. It is undefined for a failure. */
  conclude(answer: ResponseBody, from?: Era): void {
    // Over stdio a server request names no call, so this call may be carrying one that belongs to another call of the
    // same client.
    if (from && this.#hasUnsent) this.#sendInputRequired();
    if (this.#suspension) {
      // The finished call no longer counts its request against the quota, but this object still keeps the request.
      const size = (answer.result?.size ?? answer.error?.length ?? 0) + this.call.exchange.inbound.size;
      if (this.#table.quota.take(size)) this.#outcome = { answer, from, size };
      else this.end();
      return;
    }
    this.end();
    // If the server succeeded without the client's input, its result is passed on as usual.
    const failed = answer.error !== undefined || answer.result.fields.get("isError") === "true";
    const data = { requiredCapabilities: this.#missing };
    if (this.#missing && failed && from)
      this.call.exchange.refuse(
        ErrorCode.missingCapability,
        `The server needs a capability that the client has not declared${this.#advice ? `. ${this.#advice}` : ""}`,
        data,
      );
    else this.call.exchange.reply(answer, from);
  }

  fail(failure: Failure): void {
    this.conclude(failureAnswer(this.call.exchange.request.method, failure));
  }

  /** Fails the open server requests, since no client will answer them any more. */
  end(): void {
    this.#clearSuspension();
    const open = [...this.#serverRequests.values()];
    this.#serverRequests.clear();
    for (const serverRequest of open)
      serverRequest.answer(errorAnswer(ErrorCode.internal, "The client did not answer"));
  }

  #sendInputRequired(): void {
    const { exchange } = this.call;
    if (exchange.done || this.#serverRequests.size === 0) return;
    this.#hasUnsent = false;
    const handle = this.#table.prefix + crypto.randomUUID();
    this.#suspension = {
      handle,
      timer: this.#table.clock.after(this.#resumeTimeout, () => this.call.cancel("The client did not come back")),
    };
    this.#table.byHandle.set(handle, this);
    const inputRequests = joinMembers(
      [...this.#serverRequests].map(([key, serverRequest]) => [key, inputRequest(serverRequest)] as const),
    );
    exchange.reply({ result: Body.of({ resultType: "input_required", requestState: handle }).with({ inputRequests }) });
  }

  #clearSuspension(): void {
    if (!this.#suspension) return;
    this.#suspension.timer.cancel();
    this.#table.byHandle.delete(this.#suspension.handle);
    this.#table.quota.release(this.#outcome?.size ?? 0);
    this.#suspension = this.#outcome = undefined;
  }
}

function inputRequest({ method, params }: ServerRequest): Json {
  return Body.EMPTY.with({ method: encode(method), params: params.with({ elicitationId: undefined }).json }).json;
}
