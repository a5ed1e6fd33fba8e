import type { Failure } from "../lifecycle/cause.ts";
import type { Json } from "../protocol/json.ts";
import {
  ErrorCode,
  errorAnswer,
  type Request,
  type ResponseBody,
  readError,
  writeResponse,
} from "../protocol/message.ts";
import { answerFor } from "./eras/translate.ts";
import { failureAnswer } from "./routing/failure-answer.ts";
import type { Inbound, RequestContext } from "./types.ts";

/** Over modern HTTP, these errors have a status of their own. */
const STATUS = new Map<number | undefined, number>([
  [ErrorCode.methodNotFound, 404],
  [ErrorCode.headerMismatch, 400],
  [ErrorCode.missingCapability, 400],
  [ErrorCode.unsupportedVersion, 400],
]);

/** One request from a client. Its answer is bound to this object, never looked up by id, so it can't go astray. */
export class Exchange {
  readonly request: Request;
  readonly terms: RequestContext;
  readonly arrival: Inbound;
  done = false;
  /** Set by whoever is working on it. */
  onCancel: ((reason: string) => void) | undefined;
  readonly #endings: ((exchange: Exchange) => void)[] = [];

  constructor(request: Request, terms: RequestContext, arrival: Inbound) {
    this.request = request;
    this.terms = terms;
    this.arrival = arrival;
  }

  /** However it ends. */
  whenDone(action: (exchange: Exchange) => void): void {
    this.#endings.push(action);
  }

  send(json: Json): boolean {
    return !this.done && this.arrival.sink.send(json);
  }

  /** `from` is the era that the answer was written in. */
  reply(answer: ResponseBody, from = this.terms.era): void {
    if (this.done) return;
    const { era, view } = this.terms;
    const { id, method } = this.request;
    const shaped = answerFor(era, from, method, answer, view.info);
    const status = era === "modern" && shaped.error ? STATUS.get(readError(shaped.error).code) : undefined;
    this.#end(writeResponse(id, shaped), status);
  }

  refuse(code: number, message: string, data?: unknown): void {
    this.reply(errorAnswer(code, message, data));
  }

  fail(failure: Failure): void {
    this.reply(failureAnswer(this.request.method, failure));
  }

  cancel(reason: string): void {
    if (this.done) return;
    this.#end();
    this.onCancel?.(reason);
  }

  #end(json?: Json, status?: number): void {
    this.done = true;
    this.arrival.sink.end(json, status);
    for (const action of this.#endings) action(this);
  }
}
