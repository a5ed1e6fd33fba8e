import type { Dispatcher } from "undici";
import type { Fault } from "../../lifecycle/cause.ts";
import { BYTES, type Json } from "../../protocol/json.ts";
import type { Credentials, Headers, Provided, RequestFailure, TransportOptions } from "../transport.ts";
import { BodyBuffer } from "./body-buffer.ts";
import { ContentDecoder } from "./content-decoder.ts";
import type { CookieJar } from "./cookie-jar.ts";
import type { DrainingResponses } from "./draining-responses.ts";
import { networkFailure, refusal } from "./faults.ts";
import { challengeOf, codingsOf, type Head, headerOf, isSuccess, type ResponseHeaders, resolveUrl } from "./head.ts";

const MAX_REDIRECTS = 5;
const REDIRECTS = [307, 308];
/** These would turn any other method into a GET. */
const GET_REDIRECTS = [...REDIRECTS, 301, 302, 303];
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
  /** The body is already decompressed. */
  data?(chunk: Buffer): void;
  /** `truncated` is set if a compressed body stopped short, which matters only if something is missing from it. */
  ended?(truncated?: Fault): void;
  failed(failure: RequestFailure): void;
}

export interface HttpRequestContext {
  readonly url: URL;
  readonly dispatcher: Dispatcher;
  readonly draining: DrainingResponses;
  readonly cookies: CookieJar;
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
  #decoder: ContentDecoder | undefined;
  /** The error that cut a compressed body. It is reported once what had arrived is decoded. */
  #cutBy: Error | undefined;
  #authorization: string | undefined;
  #renewed: Headers | undefined;
  #provided: Headers | undefined;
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
    const providing = this.#context.options.credentials?.provide?.();
    if (providing) void providing.then((provided) => this.#takeProvided(provided));
    else this.#authorize();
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

  cutOff(truncated?: Fault): void {
    this.#release();
    this.#conclude(truncated);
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
    const setCookie = headers["set-cookie"];
    if (setCookie) this.#context.cookies.store(setCookie, this.#url);
    const codings = codingsOf(head);
    if (codings) this.#decode(codings);
    if (isSuccess(head)) {
      this.#receiver.accepted(head, this.#url);
    } else {
      this.#refusal = { head, body: new BodyBuffer(MAX_REFUSAL_SIZE) };
      this.finishSoon();
    }
  }

  onResponseData(_: Controller, chunk: Buffer): void {
    if (this.#decoder) this.#decoder.write(chunk);
    else this.#read(chunk);
  }

  onResponseEnd(): void {
    this.#controller = undefined;
    if (this.#decoder) this.#decoder.end();
    else this.cutOff();
  }

  onResponseError(controller: Controller, error: Error): void {
    if (this.#over || this.#calling === "abort") return;
    if (this.#calling === "dispatch") {
      queueMicrotask(() => this.onResponseError(controller, error));
    } else if (this.#decoder) {
      this.#cutBy = error;
      this.onResponseEnd();
    } else {
      this.#controller = undefined;
      this.#failWith(error);
    }
  }

  #read(chunk: Buffer): void {
    if (this.#over) return;
    if (!this.#refusal) this.#receiver.data?.(chunk);
    else if (!this.#refusal.body.push(chunk)) this.cutOff();
  }

  #decode(codings: readonly string[]): void {
    this.#cutBy = undefined;
    this.#decoder = new ContentDecoder(codings, this.#url.origin, this.#context.options.maxMessageSize, {
      data: (chunk) => this.#read(chunk),
      ended: (truncated) => (this.#cutBy ? this.#failWith(this.#cutBy) : this.cutOff(truncated)),
      failed: (fault) => this.#fail({ fault, delivery: "unknown" }),
    });
  }

  #failWith(error: Error): void {
    const failure = networkFailure(error, this.#sent, this.#url, this.#context.options.redact);
    this.#fail(this.#wasDenied && !this.#sent ? { ...failure, delivery: "rejected" } : failure);
  }

  #fail(failure: RequestFailure): void {
    if (this.#over) return;
    if (this.#refusal) {
      // The status is the cause, whatever became of its body.
      this.cutOff();
    } else {
      this.cancel();
      this.#receiver.failed(failure);
    }
  }

  #takeProvided(provided: Provided): void {
    if ("fault" in provided) {
      this.#fail({ fault: provided.fault, delivery: this.#wasDenied ? "rejected" : "not-sent", lacksHeaders: true });
      return;
    }
    this.#provided = provided.headers;
    if (provided.headers.authorization) this.#dispatch(undefined);
    else if (!this.#over) this.#authorize();
  }

  #authorize(): void {
    const authorization = this.#context.options.credentials?.header();
    if (authorization instanceof Promise) void authorization.then((header) => this.#dispatch(header));
    else this.#dispatch(authorization);
  }

  #dispatch(authorization: string | undefined): void {
    if (this.#over) return;
    const { cookies } = this.#context;
    const { loading } = cookies;
    if (loading) {
      loading.then(
        () => this.#dispatch(authorization),
        (error) => this.#failWith(error),
      );
      return;
    }
    const { method, body } = this.#request;
    const { origin, pathname, search } = this.#url;
    let { headers } = this.#request;
    this.#renewed = this.#context.options.credentials?.renewedHeaders?.();
    if (this.#renewed) headers = { ...headers, ...this.#renewed };
    if (this.#provided) headers = { ...headers, ...this.#provided };
    if (authorization) headers = { ...headers, authorization };
    const cookie = cookies.header(this.#url, headers.cookie);
    if (cookie && cookie !== headers.cookie) headers = { ...headers, cookie };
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
    this.#decoder?.destroy();
    this.#decoder = undefined;
    this.#calling = "abort";
    this.#controller?.abort(CANCELLED);
    this.#controller = undefined;
    this.#calling = undefined;
  }

  #conclude(truncated: Fault | undefined): void {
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
    else this.#receiver.ended?.(truncated);
  }

  async #handleDenial(credentials: Credentials, failure: RequestFailure, challenge: string): Promise<void> {
    const repeated = this.#wasDenied;
    this.#wasDenied = true;
    this.#sent = false;
    const given = { sent: this.#authorization, renewed: this.#renewed, provided: this.#provided };
    const outcome = await credentials.denied({ failure, challenge, ...given, repeated });
    if (this.#over) return;
    if (outcome === "resend") {
      this.start();
    } else {
      this.#over = true;
      this.#receiver.failed(outcome);
    }
  }

  /** Only redirects within the origin are followed, since another origin would be handed the credentials. */
  #redirectTarget(head: Head): URL | undefined {
    const followed = this.#request.method === "GET" ? GET_REDIRECTS : REDIRECTS;
    if (!followed.includes(head.status) || this.#redirects >= MAX_REDIRECTS) return undefined;
    const target = resolveUrl(headerOf(head, "location"), this.#url);
    return target?.origin === this.#url.origin ? target : undefined;
  }
}
