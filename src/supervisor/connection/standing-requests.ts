import { type Timer, within } from "../../base/clock.ts";
import { oneLine } from "../../base/text.ts";
import { exponentialDelay } from "../../lifecycle/backoff.ts";
import { classifyFailure } from "../../lifecycle/request-failure.ts";
import { Body } from "../../protocol/body.ts";
import { ErrorCode, errorAnswer, NULL_ID, type ResponseBody, readError } from "../../protocol/message.ts";
import { timeoutFault } from "../pool/causes.ts";
import type { PoolContext } from "../pool/context.ts";
import type { Prober } from "./liveness/prober.ts";
import type { Outcome, RpcClient, RpcFailure } from "./rpc.ts";

const RETRY_MS = { first: 250, max: 30_000, maxAfterRefusal: 300_000 };

interface StandingRequest {
  readonly method: string;
  readonly params: Body;
  readonly settle: (refusal: ResponseBody | undefined) => void;
  tries: number;
  /** The server has refused every try, and so holds nothing. */
  refused?: boolean;
  timer?: Timer;
}

/** The delay before a subscription or a log level is asked for again. */
export function retryDelay(retries: number, failure: RpcFailure | undefined, refused: boolean): number {
  const delay = exponentialDelay(RETRY_MS.first, retries, refused ? RETRY_MS.maxAfterRefusal : RETRY_MS.max);
  return Math.max(delay, (failure?.fault.kind === "http" && failure.fault.retryAfterMs) || 0);
}

/** The error for the client, if the server has refused a request and not just failed to serve it for the moment. */
export function refusalIn({ answer, failure }: Outcome, { redact }: PoolContext): ResponseBody | undefined {
  if (answer) return answer.error && { error: answer.error };
  const { status = 0, response, fault } = failure;
  if ([401, 408, 429, 502, 503, 504].includes(status)) return undefined;
  if (response?.error && response.id !== NULL_ID) return { error: response.error };
  return status >= 400 && status < 500 ? errorAnswer(ErrorCode.internal, redact(fault.message)) : undefined;
}

/**
 * Requests whose effect lasts as long as a legacy session: subscriptions and the log level. Each is sent again until
 * the server accepts it or it is withdrawn, since its client may have been told long ago that it holds.
 */
export class StandingRequests {
  readonly #rpc: RpcClient;
  readonly #context: PoolContext;
  readonly #prober: Prober;
  /** Those that the server has not accepted yet. */
  readonly #open = new Map<string, StandingRequest>();
  #stopped = false;

  constructor(rpc: RpcClient, context: PoolContext, prober: Prober) {
    this.#rpc = rpc;
    this.#context = context;
    this.#prober = prober;
  }

  /** Resolves once the request holds, or to its first refusal, or after `probeTimeout` while the tries go on. */
  put(key: string, method: string, params: object): Promise<ResponseBody | undefined> {
    this.withdraw(key);
    if (this.#stopped) return Promise.resolve(undefined);
    const settled = new Promise<ResponseBody | undefined>((settle) => {
      const request = { method, params: Body.of(params), settle, tries: 0 };
      this.#open.set(key, request);
      void this.#send(key, request);
    });
    return within(this.#context.clock, this.#context.settings.probeTimeout, settled);
  }

  /** Ends the tries. Returns whether the server may have accepted the request. */
  withdraw(key: string): boolean {
    const request = this.#open.get(key);
    this.#open.delete(key);
    request?.timer?.cancel();
    request?.settle(undefined);
    return !request?.refused;
  }

  stop(): void {
    this.#stopped = true;
    for (const key of this.#open.keys()) this.withdraw(key);
  }

  async #send(key: string, request: StandingRequest): Promise<void> {
    const { clock, settings, log, redact } = this.#context;
    const { method, params, tries } = request;
    // A server that is only slow gets longer each time.
    const limitMs = exponentialDelay(
      settings.probeTimeout,
      tries,
      Math.max(settings.probeTimeout, settings.callTimeout),
    );
    const outcome = await this.#rpc.request(
      method,
      params,
      timeoutFault(`No answer to ${method}`, "probeTimeout", limitMs),
    );
    const { answer, failure } = outcome;
    if (this.#open.get(key) !== request) return;
    if (answer?.result) {
      request.refused = false;
      this.withdraw(key);
      return;
    }
    await this.#checkSession(outcome);
    if (this.#open.get(key) !== request) return;
    const refusal = refusalIn(outcome, this.#context);
    request.refused = refusal !== undefined && request.refused !== false;
    if (refusal) request.settle(refusal);
    if (tries === 1) {
      const reason = refusal?.error ? readError(refusal.error).message : failure?.fault.message;
      log.warn(oneLine(redact(`${method} has failed twice, and is tried until it holds: ${reason}`)));
    }
    request.timer = clock.after(retryDelay(request.tries++, failure, refusal !== undefined), () => {
      void this.#send(key, request);
    });
  }

  /** A lost session ends the connection, and the next one makes the request again. */
  async #checkSession({ answer, failure }: Outcome): Promise<void> {
    if (answer?.error) await this.#prober.checkAfterError(readError(answer.error).code);
    if (!failure) return;
    const failureClass = classifyFailure(failure, this.#rpc.transport?.hasSession ?? false);
    if (failureClass === "expired" || failureClass === "refused") await this.#prober.probeNow();
    else this.#prober.want();
  }
}
