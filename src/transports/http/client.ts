import type { Dispatcher } from "undici";
import { oneLine } from "../../base/text.ts";
import { VERSION } from "../../base/version.ts";
import type { UrlLaunch } from "../../config/settings.ts";
import { type Json, textOf } from "../../protocol/json.ts";
import type { Message } from "../../protocol/message.ts";
import type { Outline } from "../../protocol/outline.ts";
import { readServerOutput, type ServerOutput, wholeMessages } from "../../protocol/server-output.ts";
import type { Headers, RequestFailure, TransportEvents, TransportOptions } from "../transport.ts";
import { CookieJar } from "./cookie-jar.ts";
import { createDispatcher, type OwnedDispatcher } from "./dispatcher.ts";
import { DrainingResponses } from "./draining-responses.ts";
import { EVENT_STREAM } from "./head.ts";
import { HttpRequest, type HttpRequestContext, type Receiver } from "./request.ts";

const POST_HEADERS = { "content-type": "application/json", accept: `application/json, ${EVENT_STREAM}` };
/** Far more than is shown, so that a secret is masked whole before the text is cut. */
const MAX_NOISE_SIZE = 65_536;

/** What the HTTP requests of one transport share: the sockets, the common headers and the owner's event handlers. */
export class HttpClient implements HttpRequestContext {
  readonly url: URL;
  readonly options: TransportOptions;
  readonly draining: DrainingResponses;
  readonly cookies: CookieJar;
  readonly #sockets: OwnedDispatcher;
  #headers: Headers;
  /** These are cached, since merging the headers for each call costs a few percent of the call. */
  #postHeaders: Headers | undefined;
  #events: TransportEvents | undefined;

  constructor(launch: UrlLaunch, options: TransportOptions, events: TransportEvents) {
    this.url = new URL(launch.url);
    this.options = options;
    this.draining = new DrainingResponses(options.clock);
    this.#sockets = createDispatcher(this.url, launch.tls, options.secureContexts);
    this.cookies = options.session?.cookies ?? options.cookies?.forConnection() ?? new CookieJar(options.clock);
    // Compression is not asked for, because many proxies hold back the events of a stream that they compress.
    this.#headers = { "user-agent": `upkeep/${VERSION}`, "accept-encoding": "identity", ...launch.headers };
    this.#events = events;
  }

  get dispatcher(): Dispatcher {
    return this.#sockets.dispatcher;
  }

  /** Whether the owner has stopped listening. */
  get muted(): boolean {
    return this.#events === undefined;
  }

  /** Adds a header to every later request. */
  setHeader(name: string, value: string): void {
    this.#headers = { ...this.#headers, [name]: value };
    this.#postHeaders = undefined;
  }

  // `post`, `get` and `delete` only prepare a request; the caller starts it.

  post(body: Json, extra: Headers | undefined, receiver: Receiver): HttpRequest {
    this.#postHeaders ??= { ...this.#headers, ...POST_HEADERS };
    const headers = extra ? { ...this.#postHeaders, ...extra } : this.#postHeaders;
    return new HttpRequest(this, { method: "POST", headers, body }, receiver);
  }

  get(lastEventId: string | undefined, receiver: Receiver): HttpRequest {
    const headers = { ...this.#headers, accept: EVENT_STREAM, ...(lastEventId && { "last-event-id": lastEventId }) };
    return new HttpRequest(this, { method: "GET", headers }, receiver);
  }

  delete(receiver: Receiver): HttpRequest {
    return new HttpRequest(this, { method: "DELETE", headers: this.#headers }, receiver);
  }

  /** Parses the messages in an event or a body. Whatever else it holds is reported as noise. */
  read(bytes: string, outline?: Outline): ServerOutput {
    const output = readServerOutput(bytes, outline);
    if (output.noise !== "") this.noise(textOf(output.noise.slice(0, MAX_NOISE_SIZE)));
    return output;
  }

  /** Some servers give their messages an event name of their own. Other data under such a name is no noise. */
  readEvent(type: string, data: string, outline?: Outline): ServerOutput {
    return type === "message" ? this.read(data, outline) : { messages: wholeMessages(data, outline), noise: "" };
  }

  noise(text: string): void {
    this.#events?.output("noise", oneLine(this.options.redact(text)));
  }

  message(message: Message, stream?: number): void {
    this.#events?.message(message, stream);
  }

  failed(id: number, failure: RequestFailure): void {
    this.#events?.failed(id, failure);
  }

  requestProbe(): void {
    this.#events?.requestProbe();
  }

  mute(): void {
    this.#events = undefined;
  }

  destroy(): Promise<void> {
    this.mute();
    this.draining.close();
    return this.#sockets.destroy();
  }
}
