import type { Progress } from "@modelcontextprotocol/client";
import type { Failure } from "../lifecycle/cause.ts";
import type { Body } from "../protocol/body.ts";
import { decodeObject, encode } from "../protocol/json.ts";
import { ErrorCode, type ResponseBody, readError } from "../protocol/message.ts";
import type { Call } from "../supervisor/calls/call.ts";
import type { Caller, ServerNotification, ServerRequest } from "../supervisor/client.ts";
import type { Pool } from "../supervisor/pool/pool.ts";
import type { AbortListeners } from "./abort.ts";
import { ServerError, UpkeepError } from "./errors.ts";
import { guard } from "./guarded.ts";
import type { HostClient } from "./host-client.ts";
import type { CallOptions } from "./types.ts";

/** The supervisor replaces this progress token with one of its own. */
const WANTS_PROGRESS = { progressToken: encode(0) };

/** Returns the result, or throws the error as a `ServerError`. */
export function resultOf({ result, error }: ResponseBody): Body {
  if (result) return result;
  const { code = ErrorCode.internal, message } = readError(error);
  throw new ServerError(code, message, decodeObject(error).data);
}

/** The error for a request that was never sent. It carries the original error if the failure is the retained cause. */
export function unsentError(pool: Pool, failure: Failure = pool.explain()): UpkeepError {
  const { state, fault } = pool.best;
  return new UpkeepError(failure, failure.cause === state.cause ? fault?.error : undefined);
}

/** One call of the host's, as a promise of its answer. */
export class HostCall implements Caller {
  readonly client: HostClient;
  readonly takesInputRequired = false;
  readonly logLevel: string | undefined;
  readonly answer: Promise<ResponseBody>;
  readonly #onProgress: ((progress: Progress) => void) | undefined;
  #resolve: (answer: ResponseBody) => void = () => {};
  #reject: (error: unknown) => void = () => {};
  #forgetSignal: (() => void) | undefined;
  #call: Call | undefined;

  constructor(client: HostClient, onProgress: CallOptions["onProgress"]) {
    this.client = client;
    this.logLevel = client.logLevel;
    this.#onProgress = onProgress && guard(onProgress, client.logger);
    this.answer = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
  }

  submit(pool: Pool, method: string, params: Body, { signal, timeout }: CallOptions, aborts: AbortListeners): void {
    this.#forgetSignal =
      signal &&
      aborts.add(signal, () => {
        this.#call?.cancel("The caller cancelled it");
        this.#reject(signal.reason);
      });
    this.#call = pool.submit({
      method,
      params: this.#onProgress ? params.withMeta(WANTS_PROGRESS) : params,
      caller: this,
      timeout,
    });
  }

  answered(answer: ResponseBody): void {
    this.#forgetSignal?.();
    this.#resolve(answer);
  }

  failed(failure: Failure, error: unknown): void {
    this.#forgetSignal?.();
    this.#reject(new UpkeepError(failure, error));
  }

  notified(notification: ServerNotification): void {
    if (notification.method === "notifications/progress")
      this.#onProgress?.(decodeObject(notification.params.with({ progressToken: undefined }).json) as Progress);
    else this.client.notified(notification);
  }

  asked(request: ServerRequest): void {
    this.client.asked(request);
  }
}
