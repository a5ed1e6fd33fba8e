import { ChurnMap } from "../../base/churn.ts";
import type { Clock } from "../../base/clock.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import { Body } from "../../protocol/body.ts";
import { type Era, type Profile, paramsFor } from "../../protocol/eras.ts";
import { type HeaderParam, mirroredHeaders } from "../../protocol/header-params.ts";
import type { Json } from "../../protocol/json.ts";
import {
  ErrorCode,
  type Message,
  type Notification,
  type Request,
  type ResponseBody,
  readError,
  repairAnswer,
  writeNotification,
  writeRequest,
  writeResponse,
} from "../../protocol/message.ts";
import { ownId } from "../../transports/own-id.ts";
import type { RequestFailure, Transport, TransportEvents } from "../../transports/transport.ts";

export interface RpcFailure extends RequestFailure {
  /** The whole connection has ended, not just this request. */
  readonly final?: boolean;
}

export interface Receiver {
  answered(answer: ResponseBody): void;
  failed(failure: RpcFailure): void;
}

export type Outcome =
  | { readonly answer: ResponseBody; readonly failure?: undefined }
  | { readonly answer?: undefined; readonly failure: RpcFailure };

export interface RpcEvents extends Pick<TransportEvents, "requestProbe" | "output"> {
  request(request: Request, stream: number | undefined): void;
  notification(notification: Notification, stream: number | undefined): void;
  /** A response has arrived for a request that was cancelled or has timed out. */
  lateResponse(id: number): void;
  /** Follows each message while `reportsMessages` is set. `id` is that of the request that it answers, if any. */
  heard(id: number | undefined): void;
  /** The transport has ended. This is reported before any pending request fails. */
  ended(fault: Fault): void;
}

/** A deadline for one of upkeep's own requests, and the fault if it is missed. */
export type Limit = Fault & { readonly budgetMs: number };

/** The counter of request ids, which all the connections on one session share. */
export interface RequestIds {
  last: number;
}

const NOT_OPEN: Fault = { kind: "internal", message: "The connection was used before it was opened" };

/** A JSON-RPC client over one transport. It numbers requests, and matches each response to its request. */
export class RpcClient {
  era: Era = "legacy";
  /** How many messages the server has sent. A count shows silence exactly, which a timestamp can't. */
  heard = 0;
  lastHeardAt = 0;
  reportsMessages = false;
  ids: RequestIds = { last: 0 };
  /** The methods of upkeep's own requests that the server has dispatched: it gave a result, or did not know them. */
  readonly dispatched = new Set<string>();
  readonly profile: Profile;
  readonly #clock: Clock;
  readonly #events: RpcEvents;
  readonly #receivers = new ChurnMap<number, Receiver>();
  #transport: Transport | undefined;
  #ending: Fault | undefined = NOT_OPEN;

  constructor(clock: Clock, profile: Profile, events: RpcEvents) {
    this.#clock = clock;
    this.profile = profile;
    this.#events = events;
  }

  get transport(): Transport | undefined {
    return this.#transport;
  }

  /** Why the connection is over, if it is. */
  get ending(): Fault | undefined {
    return this.#ending;
  }

  /** Opens the transport. A handshake's fallback calls this a second time, after `close`. */
  open(connect: (events: TransportEvents) => Transport): void {
    this.#ending = undefined;
    this.#transport = connect({
      message: (message, stream) => this.#receive(message, stream),
      failed: (id, failure) => this.#take(id)?.failed(failure),
      ended: (fault, unsent) => {
        this.#ending = fault;
        const neverSent = new Set(unsent);
        const lost = this.#takeAll((id) => !neverSent.has(id));
        this.#events.ended(fault);
        lost(fault);
      },
      requestProbe: this.#events.requestProbe,
      output: this.#events.output,
    });
  }

  nextId(): number {
    return ++this.ids.last;
  }

  /** `params` must already have the era's form. */
  send(id: number, method: string, params: Body, receiver: Receiver, headerParams?: readonly HeaderParam[]): void {
    if (this.#ending) {
      receiver.failed({ fault: this.#ending, delivery: "not-sent", final: true });
      return;
    }
    this.#receivers.set(id, receiver);
    const headers = this.#speaksModernHttp() ? mirroredHeaders(method, params, headerParams) : undefined;
    this.#transport?.request(id, writeRequest(id, method, params), headers);
  }

  /**
   * Sends one of upkeep's own requests, and never rejects. Without a limit, it waits until the connection closes. At
   * the limit the request is abandoned, unless `keepsOpen` takes that duty over.
   */
  request(method: string, params = Body.EMPTY, limit?: Limit, keepsOpen?: (id: number) => boolean): Promise<Outcome> {
    return new Promise((resolve) => {
      const id = this.nextId();
      const settle = (outcome: Outcome) => {
        timer?.cancel();
        resolve(outcome);
      };
      const timer =
        limit &&
        this.#clock.after(limit.budgetMs, () =>
          settle({ failure: { fault: limit, delivery: keepsOpen?.(id) || this.abandon(id) ? "unknown" : "not-sent" } }),
        );
      this.send(id, method, paramsFor(this.era, params, this.profile), {
        answered: (given) => {
          const answer = repairAnswer(method, given);
          if (!answer.error || readError(answer.error).code === ErrorCode.methodNotFound) this.dispatched.add(method);
          settle({ answer });
        },
        failed: (failure) => settle({ failure }),
      });
    });
  }

  /** Tells the server to stop work on a request. Returns whether it may have been sent at all. */
  cancel(id: number, reason: string): boolean {
    const sent = this.abandon(id);
    // Over modern HTTP, closing the response stream is the cancellation.
    if (sent && !this.#speaksModernHttp())
      void this.notify("notifications/cancelled", Body.of({ requestId: id, reason }));
    return sent;
  }

  /** Stops waiting for a request, without telling the server. Returns whether it may have been sent at all. */
  abandon(id: number): boolean {
    this.#receivers.delete(id);
    return this.#ending !== undefined || (this.#transport?.abandon(id) ?? false);
  }

  notify(method: string, params = Body.EMPTY): Promise<Fault | undefined> {
    const headers = this.#speaksModernHttp() ? mirroredHeaders(method, params) : undefined;
    return this.#post(writeNotification(method, params), headers);
  }

  respond(id: Json, answer: ResponseBody): void {
    void this.#post(writeResponse(id, answer));
  }

  /** Fails what is unanswered with `fault`, and ends the connection. */
  close(graceful: boolean, fault: Fault): Promise<void> {
    // If the transport has just ended, its pending requests were already taken, and fail with the real fault.
    this.#ending ??= fault;
    const lost = this.#takeAll((id) => this.#transport?.abandon(id) ?? false);
    const closed = this.#transport?.close(graceful) ?? Promise.resolve();
    lost(fault);
    return closed;
  }

  #speaksModernHttp(): boolean {
    return this.era === "modern" && this.#transport?.name === "http";
  }

  #post(json: Json, headers?: Record<string, string>): Promise<Fault | undefined> {
    return this.#ending || !this.#transport ? Promise.resolve(this.#ending) : this.#transport.post(json, headers);
  }

  #take(id: number): Receiver | undefined {
    const receiver = this.#receivers.get(id);
    this.#receivers.delete(id);
    return receiver;
  }

  /** Takes every receiver at once, and returns the function that fails them. */
  #takeAll(wasSent: (id: number) => boolean): (fault: Fault) => void {
    const taken = this.#receivers.entries().map(([id, receiver]) => ({ receiver, sent: wasSent(id) }));
    this.#receivers.clear();
    return (fault) => {
      for (const { receiver, sent } of taken)
        receiver.failed({ fault, delivery: sent ? "unknown" : "not-sent", final: true });
    };
  }

  #receive(message: Message, stream: number | undefined): void {
    this.heard++;
    this.lastHeardAt = this.#clock.now();
    let id: number | undefined;
    if (message.kind === "request") {
      this.#events.request(message, stream);
    } else if (message.kind === "notification") {
      this.#events.notification(message, stream);
    } else {
      id = message.id === "null" && stream !== undefined ? stream : ownId(message.id);
      const receiver = this.#take(id);
      // The response came on another stream, so the request's own stream is no longer needed.
      if (receiver && stream !== id && this.#transport?.name === "http") this.#transport.abandon(id);
      if (receiver) receiver.answered(message);
      else this.#events.lateResponse(id);
    }
    if (this.reportsMessages) this.#events.heard(id);
  }
}
