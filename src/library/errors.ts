import type { Cause, Delivery, Failure } from "../lifecycle/cause.ts";
import { describeFailure } from "../lifecycle/messages.ts";

/** upkeep could not complete a call, or could not bring a server up. `cause` is the original error, if there was one. */
export class UpkeepError extends Error {
  override readonly name = "UpkeepError";
  readonly server: string;
  /** What went wrong, by type. */
  readonly fault: Cause;
  /** Unless it is `"unknown"`, the call has not run. */
  readonly delivery: Delivery;
  /** ISO 8601: the next attempt, or the end of a Retry-After. */
  readonly retryAt: string | undefined;

  /** @internal */
  constructor(failure: Failure, cause?: unknown) {
    super(describeFailure(failure), cause === undefined ? undefined : { cause });
    this.server = failure.server;
    this.fault = structuredClone(failure.cause);
    this.delivery = failure.delivery;
    this.retryAt = failure.retryAt;
  }
}

/** A JSON-RPC error, as the server wrote it. A name that no server lists gets one too, as it would from a server. */
export class ServerError extends Error {
  override readonly name = "ServerError";
  readonly code: number;
  readonly data: unknown;

  constructor(code: number, message: string, data?: unknown) {
    super(message);
    this.code = code;
    this.data = data;
  }
}
