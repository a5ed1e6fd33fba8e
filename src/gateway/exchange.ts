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

/** A request that was cancelled has no answer. */
type DoneCallback = (exchange: Exchange, answer: ResponseBody | undefined) => void;

/**
 * One request from a client. The response is bound to this object and is never looked up by id, so clients may reuse
 * ids.
 */
export class Exchange {
  readonly request: Request;
  readonly context: RequestContext;
  readonly inbound: Inbound;
  done = false;
  /** The request has become a call of the supervisor's, or continues one. */
  isRelayed = false;
  failure: Failure | undefined;
  /** Set by the code that is serving the request. */
  onCancel: ((reason: string) => void) | undefined;
  readonly #doneCallbacks: DoneCallback[] = [];

  constructor(request: Request, context: RequestContext, inbound: Inbound) {
    this.request = request;
    this.context = context;
    this.inbound = inbound;
  }

  /** Runs the action when the request ends, whether it is answered or cancelled. */
  whenDone(action: DoneCallback): void {
    this.#doneCallbacks.push(action);
  }

  send(json: Json): boolean {
    return !this.done && this.inbound.sink.send(json);
  }

  /** `from` is the era that the answer was written in. */
  reply(answer: ResponseBody, from = this.context.era): void {
    if (this.done) return;
    const { era, view } = this.context;
    const { id, method } = this.request;
    const shaped = answerFor(era, from, method, answer, view.info(this.context.client));
    const status = era === "modern" && shaped.error ? STATUS.get(readError(shaped.error).code) : undefined;
    this.#end(answer, writeResponse(id, shaped), status);
  }

  refuse(code: number, message: string, data?: unknown): void {
    this.reply(errorAnswer(code, message, data));
  }

  fail(failure: Failure): void {
    this.failure = failure;
    this.reply(failureAnswer(this.request.method, failure));
  }

  cancel(reason: string): void {
    if (this.done) return;
    this.#end();
    this.onCancel?.(reason);
  }

  #end(answer?: ResponseBody, json?: Json, status?: number): void {
    this.done = true;
    this.inbound.sink.end(json, status);
    for (const action of this.#doneCallbacks) action(this, answer);
  }
}
