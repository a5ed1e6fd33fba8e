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
import { MAY_HAVE_STRAYED } from "../peers.ts";
import { failureAnswer } from "../routing/failure-answer.ts";
import { missingCapabilities } from "./translate.ts";

const MAX_HOLDS = 4_096;
/** A person gets at least this long, within `maxCallTime`. */
const LEAST_PATIENCE_MS = 600_000;
const MAY_ASK = new Set(["tools/call", "prompts/get", "resources/read"]);
const QUESTIONS = new Set(["elicitation/create", "sampling/createMessage", "roots/list"]);

const UNKNOWN_STATE = "That requestState is unknown, used or expired. The call that it belonged to may have run.";

/** The running call that a hold keeps open. */
export interface Resumable {
  readonly exchange: Exchange;
  attach(exchange: Exchange): void;
  cancel(reason: string): void;
}

/** The calls that wait for a modern client to come back with answers, by their handles. */
export class SuspendedCalls {
  /** A server may be another upkeep, whose handles must pass through this one. */
  readonly prefix: string;
  readonly clock: Clock;
  readonly quota: Quota;
  readonly holds = new Map<string, SuspendedCall>();
  readonly #refusal: string;

  constructor(clock: Clock, quota: Quota, random: () => number, hasPeers: boolean) {
    // Replicas share a prefix: another's handle, if it passed through, would make the server run the call again.
    this.prefix = `upkeep-held-${hasPeers ? "replica" : random().toString(36).slice(2)}-`;
    this.#refusal = hasPeers ? `${UNKNOWN_STATE} ${MAY_HAVE_STRAYED}` : UNKNOWN_STATE;
    this.clock = clock;
    this.quota = quota;
  }

  /**
   * Returns whether the request was the sequel of a held call, or passed itself off as one. `foreignState`: a
   * `requestState` that upkeep did not make may be the server's own.
   */
  resume(exchange: Exchange, foreignState: boolean): boolean {
    const handle = exchange.request.params.string("requestState");
    if (handle === undefined || (foreignState && !handle.startsWith(this.prefix))) return false;
    const hold = this.holds.get(handle);
    if (hold?.belongsTo(exchange)) hold.resume(exchange);
    else exchange.refuse(ErrorCode.invalidParams, this.#refusal);
    return true;
  }

  /** Cancels the held calls of one client, or all. */
  cancel(reason: string, clientId?: string): void {
    for (const { held } of [...this.holds.values()]) {
      if (clientId === undefined || held.exchange.terms.client.id === clientId) held.cancel(reason);
    }
  }
}

/**
 * Shows a server's questions to a modern client as `input_required`. The server's call runs on meanwhile, and the
 * client's retry joins it again instead of repeating it.
 */
export class SuspendedCall {
  readonly held: Resumable;
  readonly #table: SuspendedCalls;
  readonly #patience: number;
  readonly #questions = new Map<string, ServerRequest>();
  #asked = 0;
  /** A question has come since the client was last shown them. */
  #unshown = false;
  #missing: JsonObject | undefined;
  /** Set while the client is away. Each handle works once. */
  #away: { readonly handle: string; readonly timer: Timer } | undefined;
  /** How the call ended while the client was away. */
  #outcome: { readonly answer: ResponseBody; readonly from: Era | undefined; readonly size: number } | undefined;

  constructor(held: Resumable, table: SuspendedCalls, callTimeout: number) {
    this.held = held;
    this.#table = table;
    this.#patience = Math.max(callTimeout, LEAST_PATIENCE_MS);
  }

  ask(question: ServerRequest): void {
    const { request, terms } = this.held.exchange;
    const missing = missingCapabilities(question, terms.client.profile.capabilities);
    this.#missing ??= missing;
    if (missing || !MAY_ASK.has(request.method) || !QUESTIONS.has(question.method)) {
      question.answer(errorAnswer(ErrorCode.methodNotFound, `The client does not take ${question.method}`));
    } else if (!this.#away && this.#table.holds.size >= MAX_HOLDS) {
      question.answer(errorAnswer(ErrorCode.internal, `${MAX_HOLDS} calls are waiting for their clients already`));
    } else {
      const key = `input-${++this.#asked}`;
      this.#questions.set(key, question);
      this.#unshown = true;
      question.onWithdrawn = () => this.#questions.delete(key);
      // Questions that arrive together go out together.
      queueMicrotask(() => this.#offer());
    }
  }

  belongsTo({ terms, request }: Exchange): boolean {
    const first = this.held.exchange;
    const same = (key: string) => request.params.string(key) === first.request.params.string(key);
    return (
      terms.client.key === first.terms.client.key &&
      terms.view === first.terms.view &&
      request.method === first.request.method &&
      same("name") &&
      same("uri")
    );
  }

  resume(exchange: Exchange): void {
    const responses = [...membersOf(exchange.request.params.fields.get("inputResponses"))].filter(([key]) =>
      this.#questions.has(key),
    );
    if (responses.some(([, json]) => json[0] !== "{")) {
      exchange.refuse(ErrorCode.invalidParams, "Each of the inputResponses must be an object");
      return;
    }
    const outcome = this.#outcome;
    this.#return();
    this.held.attach(exchange);
    for (const [key, json] of responses) {
      const question = this.#questions.get(key);
      this.#questions.delete(key);
      question?.answer({ result: Body.parse(json) });
    }
    if (outcome) this.conclude(outcome.answer, outcome.from);
    else this.#offer();
  }

  /** `from` is the era of the server that has answered; a failure has none. */
  conclude(answer: ResponseBody, from?: Era): void {
    // Over stdio a question names no call, so this one may be carrying it for another of its client's.
    if (from && this.#unshown) this.#offer();
    if (this.#away) {
      // The call no longer accounts for its request, which the hold still keeps.
      const size = (answer.result?.size ?? answer.error?.length ?? 0) + this.held.exchange.arrival.size;
      if (this.#table.quota.take(size)) this.#outcome = { answer, from, size };
      else this.end();
      return;
    }
    this.end();
    // A server that found a way without the client's help has a result like any other.
    const failed = answer.error !== undefined || answer.result.fields.get("isError") === "true";
    const data = { requiredCapabilities: this.#missing };
    if (this.#missing && failed && from)
      this.held.exchange.refuse(
        ErrorCode.missingCapability,
        "The server needs a capability that the client has not declared",
        data,
      );
    else this.held.exchange.reply(answer, from);
  }

  fail(failure: Failure): void {
    this.conclude(failureAnswer(this.held.exchange.request.method, failure));
  }

  /** No client will answer any more. */
  end(): void {
    this.#return();
    const open = [...this.#questions.values()];
    this.#questions.clear();
    for (const question of open) question.answer(errorAnswer(ErrorCode.internal, "The client did not answer"));
  }

  #offer(): void {
    const { exchange } = this.held;
    if (exchange.done || this.#questions.size === 0) return;
    this.#unshown = false;
    const handle = this.#table.prefix + crypto.randomUUID();
    this.#away = {
      handle,
      timer: this.#table.clock.after(this.#patience, () => this.held.cancel("The client did not come back")),
    };
    this.#table.holds.set(handle, this);
    const inputRequests = joinMembers(
      [...this.#questions].map(([key, question]) => [key, inputRequest(question)] as const),
    );
    exchange.reply({ result: Body.of({ resultType: "input_required", requestState: handle }).with({ inputRequests }) });
  }

  #return(): void {
    if (!this.#away) return;
    this.#away.timer.cancel();
    this.#table.holds.delete(this.#away.handle);
    this.#table.quota.release(this.#outcome?.size ?? 0);
    this.#away = this.#outcome = undefined;
  }
}

function inputRequest({ method, params }: ServerRequest): Json {
  return Body.EMPTY.with({ method: encode(method), params: params.with({ elicitationId: undefined }).json }).json;
}
