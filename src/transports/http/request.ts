import type { Dispatcher } from "undici";
import { BYTES, type Json } from "../../protocol/json.ts";
import type { Credentials, Headers, RequestFailure, TransportOptions } from "../transport.ts";
import { BodyBuffer } from "./body-buffer.ts";
import type { DrainingResponses } from "./draining-responses.ts";
import { networkFailure, refusal } from "./faults.ts";
import { challengeOf, type Head, headerOf, isSuccess, type ResponseHeaders, resolveUrl } from "./head.ts";

const MAX_REDIRECTS = 5;
const MAX_REFUSAL_SIZE = 65_536;
/** This error is shared, because making one costs a stack trace and nobody sees it. */
const CANCELLED = new Error("The request was cancelled");

export interface RequestSpec {
  readonly method: "GET" | "POST" | "DELETE";
  readonly headers: Headers;
  readonly body?: Json;
}

/** The order of calls is `accepted`, any `data`, then `ended`. `failed` may come at any point, and is the last call. */
export interface Receiver {
  /** The response is a 2xx, from `url` after any redirects. */
  accepted(head: Head, url: URL): void;
  data?(chunk: Buffer): void;
  ended?(): void;
  failed(failure: RequestFailure): void;
}

export interface HttpRequestContext {
  readonly url: URL;
  readonly dispatcher: Dispatcher;
  readonly draining: DrainingResponses;
  readonly options: TransportOptions;
}

type Controller = Dispatcher.DispatchController;

/**
 * One HTTP request and its response. It follows redirects and resends with renewed credentials, so a renewal does not
 * end the MCP session. It never calls its receiver from `start` or `cancel`.
 */
export class HttpRequest implements Dispatcher.DispatchHandler {
  readonly #context: HttpRequestContext;
  readonly #request: RequestSpec;
  readonly #receiver: Receiver;
  #url: URL;
  #redirects = 0;
  #controller: Controller | undefined;
  /** Set while the body of a response other than 2xx is being read. */
  #refusal: { readonly head: Head; readonly body: BodyBuffer } | undefined;
  #authorization: string | undefined;
  #wasDenied = false;
  #sent = false;
  #over = false;
  /** Set during a call into undici, which may report an error before it returns. */
  #calling: "dispatch" | "abort" | undefined;

  constructor(context: HttpRequestContext, request: RequestSpec, receiver: Receiver) {
    this.#context = context;
    this.#request = request;
    this.#receiver = receiver;
    this.#url = context.url;
  }

  /** Whether any byte has been handed to a socket. An attempt that was denied or redirected does not count. */
  get sent(): boolean {
    return this.#sent;
  }

  start(url = this.#url): void {
    if (this.#over) return;
    this.#url = url;
    const authorization = this.#context.options.credentials?.header();
    if (authorization instanceof Promise) void authorization.then((header) => this.#dispatch(header));
    else this.#dispatch(authorization);
  }

  /** Drops the request if it is unwritten, and otherwise closes its socket. */
  cancel(): void {
    this.#over = true;
    this.#release();
  }

  /** Gives the response a grace period to end by itself, and then treats it as ended. */
  finishSoon(): void {
    if (!this.#over) this.#context.draining.add(this);
  }

  cutOff(): void {
    this.#release();
    this.#conclude();
  }

  /** undici calls this with a connected socket, just before it writes. */
  onRequestStart(controller: Controller): void {
    if (this.#over) {
      controller.abort(CANCELLED);
      return;
    }
    this.#controller = controller;
    this.#sent = true;
  }

  onResponseStart(_: Controller, status: number, headers: ResponseHeaders): void {
    if (this.#over || status < 200) return;
    const head = { status, headers };
    if (isSuccess(head)) {
      this.#receiver.accepted(head, this.#url);
    } else {
      this.#refusal = { head, body: new BodyBuffer(MAX_REFUSAL_SIZE) };
      this.finishSoon();
    }
  }

  onResponseData(_: Controller, chunk: Buffer): void {
    if (this.#over) return;
    if (!this.#refusal) this.#receiver.data?.(chunk);
    else if (!this.#refusal.body.push(chunk)) this.cutOff();
  }

  onResponseEnd(): void {
    this.#controller = undefined;
    this.cutOff();
  }

  onResponseError(controller: Controller, error: Error): void {
    if (this.#over || this.#calling === "abort") return;
    if (this.#calling === "dispatch") {
      queueMicrotask(() => this.onResponseError(controller, error));
    } else if (this.#refusal) {
      // The status is the cause, whatever became of its body.
      this.onResponseEnd();
    } else {
      this.#controller = undefined;
      this.cancel();
      const failure = networkFailure(error, this.#sent, this.#url, this.#context.options.redact);
      this.#receiver.failed(this.#wasDenied && !this.#sent ? { ...failure, delivery: "rejected" } : failure);
    }
  }

  #dispatch(authorization: string | undefined): void {
    if (this.#over) return;
    const { method, body } = this.#request;
    const { origin, pathname, search } = this.#url;
    const headers = authorization ? { ...this.#request.headers, authorization } : this.#request.headers;
    this.#authorization = authorization;
    this.#calling = "dispatch";
    this.#context.dispatcher.dispatch(
      { origin, path: pathname + search, method, headers, body: body === undefined ? null : Buffer.from(body, BYTES) },
      this,
    );
    this.#calling = undefined;
  }

  #release(): void {
    this.#context.draining.delete(this);
    this.#calling = "abort";
    this.#controller?.abort(CANCELLED);
    this.#controller = undefined;
    this.#calling = undefined;
  }

  #conclude(): void {
    if (this.#over) return;
    const refused = this.#refusal;
    this.#refusal = undefined;
    const next = refused && this.#redirectTarget(refused.head);
    if (next) {
      this.#redirects++;
      this.#sent = false;
      this.start(next);
      return;
    }
    const { options } = this.#context;
    const failure = refused && refusal(refused.head, refused.body.bytes(), this.#url, options);
    if (refused && options.credentials && (failure?.status === 401 || failure?.status === 403)) {
      void this.#handleDenial(options.credentials, failure, challengeOf(refused.head));
      return;
    }
    this.#over = true;
    if (failure) this.#receiver.failed(failure);
    else this.#receiver.ended?.();
  }

  async #handleDenial(credentials: Credentials, failure: RequestFailure, challenge: string): Promise<void> {
    const repeated = this.#wasDenied;
    this.#wasDenied = true;
    this.#sent = false;
    const outcome = await credentials.denied({ failure, challenge, sent: this.#authorization, repeated });
    if (this.#over) return;
    if (outcome === "resend") {
      this.start();
    } else {
      this.#over = true;
      this.#receiver.failed(outcome);
    }
  }

  /**
   * Only 307 and 308 within the origin are followed. Other statuses would turn a POST into a GET, and another origin
   * would be handed the credentials.
   */
  #redirectTarget(head: Head): URL | undefined {
    if ((head.status !== 307 && head.status !== 308) || this.#redirects >= MAX_REDIRECTS) return undefined;
    const target = resolveUrl(headerOf(head, "location"), this.#url);
    return target?.origin === this.#url.origin ? target : undefined;
  }
}
