import { type Clock, within } from "../../base/clock.ts";
import { formatDuration } from "../../base/text.ts";
import { KeyError } from "../../config/error.ts";
import { checkedHeaders } from "../../config/launch.ts";
import type { HeadersCallback, Settings } from "../../config/settings.ts";
import { secretsOfHeaders } from "../../config/variables/secrets.ts";
import { CALLBACK_TIMEOUT, type Fault, FaultError, faultOf } from "../../lifecycle/cause.ts";
import { isObject } from "../../protocol/json.ts";
import type { Credentials, Denial, Headers, Provided, RequestFailure } from "../../transports/transport.ts";

/** By default, this ends before a second probe has timed out, so a callback that hangs is not taken for a frozen server. */
const LIMIT_MS = 8_000;
/** The callback gets only part of a shorter timeout, so that it is named as the cause before the server is. */
const SHARE_OF_TIMEOUT = 0.75;
/** The transport sets these for each request. */
const PROTOCOL_HEADER = /^(accept|content-(type|length)|last-event-id|mcp-(session-id|protocol-version|method|name))$/;
const CALLBACK_HINT = 'Check the function that is given as "headers", and the service that it asks.';
const REFUSED_HINT =
  "The server wants other credentials. Check what the headers callback returns, and that it renews them when `unauthorized` is true.";

interface CallbackContext {
  readonly name: string;
  readonly clock: Clock;
  readonly settings: Settings;
}

/** Asks a library host's `headers` function before each request. Requests that start while it runs share its answer. */
export class HeaderCallback {
  readonly #context: CallbackContext;
  readonly #callback: HeadersCallback;
  readonly #learn: (secrets: readonly string[]) => void;
  #running: { readonly answer: Promise<Provided>; readonly unwanted: AbortController } | undefined;
  /** The server has answered 401, and no run that was told so has returned headers yet. */
  #unauthorized = false;
  /** What the callback has returned since it was last told of a 401. A refusal of older headers is no news to it. */
  #current = new WeakSet<Headers>();

  constructor(context: CallbackContext, callback: HeadersCallback, learn: (secrets: readonly string[]) => void) {
    this.#context = context;
    this.#callback = callback;
    this.#learn = learn;
  }

  /** Adds the callback to a connection's login, which is used only for requests that get no `Authorization` from it. */
  addTo(login: Credentials | undefined): Credentials {
    return {
      provide: () => this.#provide(),
      header: () => login?.header(),
      denied: (denial) => this.#denied(denial, login),
    };
  }

  /** A run that began late in a start may outlast that start's time, which is then no fault of the server. */
  explainTimeout(fault: Fault): Fault {
    if (!this.#running) return fault;
    return { ...fault, message: `${fault.message}: the headers callback had not returned`, hint: CALLBACK_HINT };
  }

  close(): void {
    this.#running?.unwanted.abort();
  }

  async #denied(denial: Denial, login: Credentials | undefined): Promise<"resend" | RequestFailure> {
    const { failure, provided, repeated } = denial;
    if (failure.status === 401 && !repeated) {
      const fresh = await this.#provideAfter401(provided);
      if ("fault" in fresh) return { fault: fresh.fault, delivery: failure.delivery, lacksHeaders: true };
      if (JSON.stringify(fresh.headers) !== JSON.stringify(provided)) return "resend";
    }
    if (login && provided?.authorization === undefined) return login.denied(denial);
    return failure.status === 401 ? { ...failure, fault: { ...failure.fault, hint: REFUSED_HINT } } : failure;
  }

  async #provideAfter401(refused: Headers | undefined): Promise<Provided> {
    if (refused && this.#current.has(refused)) this.#unauthorized = true;
    // A run that is under way may have begun before the 401, and so may return the same headers.
    const shared = await this.#running?.answer;
    return shared && ("fault" in shared || !this.#unauthorized) ? shared : this.#provide();
  }

  #provide(): Promise<Provided> {
    if (this.#running) return this.#running.answer;
    const unwanted = new AbortController();
    const answer = this.#ask(unwanted)
      .catch((error) => ({ fault: faultOf(error) }))
      .finally(() => {
        this.#running = undefined;
      });
    this.#running = { answer, unwanted };
    return answer;
  }

  async #ask(unwanted: AbortController): Promise<Provided> {
    const { name: server, clock, settings } = this.#context;
    const { signal } = unwanted;
    const unauthorized = this.#unauthorized;
    const limitMs = Math.min(LIMIT_MS, SHARE_OF_TIMEOUT * Math.min(settings.startTimeout, settings.callTimeout));
    const outcome = new Promise<{ given: unknown } | undefined>((resolve, reject) => {
      signal.addEventListener("abort", () => resolve(undefined));
      // The host's code must not run in the middle of one of the supervisor's steps.
      Promise.resolve()
        .then(() => this.#callback({ server, signal, unauthorized }))
        .then((given) => resolve({ given }), reject);
    });
    const returned = await within(clock, limitMs, outcome).catch((error) => {
      const message = isObject(error) ? error.message : error;
      throw callbackError(`failed: ${typeof message === "string" ? message : "it threw no Error"}`, error);
    });
    if (!returned) {
      unwanted.abort();
      throw callbackError(`did not return within ${formatDuration(limitMs)}`, undefined, CALLBACK_TIMEOUT);
    }
    const headers = this.#checked(returned.given);
    if (unauthorized) {
      this.#unauthorized = false;
      this.#current = new WeakSet();
    }
    this.#current.add(headers);
    return { headers };
  }

  #checked(given: unknown): Headers {
    if (typeof given !== "object" || given === null) throw callbackError("returned no object of headers");
    // Each fetch package has a `Headers` class of its own.
    const pairs = Symbol.iterator in given ? [...(given as Iterable<unknown>)] : Object.entries(given);
    if (!pairs.every(Array.isArray)) throw callbackError("returned no object of headers");
    const entries = pairs.filter(
      ([name, value]) => value !== undefined && !PROTOCOL_HEADER.test(String(name).toLowerCase()),
    );
    if (entries.some(([, value]) => typeof value !== "string"))
      throw callbackError("returned a value that is no string");
    try {
      const headers = checkedHeaders(Object.fromEntries(entries));
      this.#learn(secretsOfHeaders(headers));
      return headers;
    } catch (error) {
      throw error instanceof KeyError ? callbackError(`returned an object that ${error.message}`) : error;
    }
  }
}

/** Like a proxy that is down, it keeps every request from the server, and may pass by itself. */
function callbackError(what: string, error?: unknown, code = "HEADERS_CALLBACK"): FaultError {
  return new FaultError({
    kind: "unreachable",
    code,
    message: `The headers callback ${what}`,
    hint: CALLBACK_HINT,
    error,
  });
}
