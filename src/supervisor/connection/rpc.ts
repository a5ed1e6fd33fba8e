import { ChurnMap } from "../../base/churn.ts";
import type { Clock } from "../../base/clock.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import { Body } from "../../protocol/body.ts";
import { type Era, type Profile, paramsFor } from "../../protocol/eras.ts";
import { type HeaderParam, mirroredHeaders } from "../../protocol/header-params.ts";
import type { Json } from "../../protocol/json.ts";
import {
  type Message,
  type Notification,
  type Request,
  type ResponseBody,
  writeNotification,
  writeRequest,
  writeResponse,
} from "../../protocol/message.ts";
import { ownId } from "../../transports/own-id.ts";
import type { RequestFailure, Transport, TransportEvents } from "../../transports/transport.ts";

export interface RpcFailure extends RequestFailure {
  /** The whole link is over, not just this request. */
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
  /** An answer to a request that was given up. */
  stray(id: number): void;
  /** Reported before any receiver hears of it. */
  ended(fault: Fault): void;
}

/** A deadline for one of upkeep's own requests, and the fault if it is missed. */
export type Limit = Fault & { readonly budgetMs: number };

const NOT_OPEN: Fault = { kind: "internal", message: "The connection was used before it was opened" };

/** JSON-RPC over a connection: gives requests their ids and their era's form, and brings each its answer. */
export class RpcClient {
  era: Era = "legacy";
  /** How many messages the server has sent. Unlike a time, this tells silence exactly. */
  heard = 0;
  lastHeardAt = 0;
  readonly profile: Profile;
  readonly #clock: Clock;
  readonly #events: RpcEvents;
  readonly #receivers = new ChurnMap<number, Receiver>();
  #transport: Transport | undefined;
  #ending: Fault | undefined = NOT_OPEN;
  #lastId = 0;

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

  /** A handshake's fallback opens it a second time, after `close`. */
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
    return ++this.#lastId;
  }

  /** `params` must already have the era's form. */
  send(id: number, method: string, params: Body, receiver: Receiver, mirrors?: readonly HeaderParam[]): void {
    if (this.#ending) {
      receiver.failed({ fault: this.#ending, delivery: "not-sent", final: true });
      return;
    }
    this.#receivers.set(id, receiver);
    const headers = this.#speaksModernHttp() ? mirroredHeaders(method, params, mirrors) : undefined;
    this.#transport?.request(id, writeRequest(id, method, params), headers);
  }

  /** One of upkeep's own requests; never rejects. Without a limit, it lasts until the link is closed. */
  request(method: string, params = Body.EMPTY, limit?: Limit): Promise<Outcome> {
    return new Promise((resolve) => {
      const id = this.nextId();
      const settle = (outcome: Outcome) => {
        timer?.cancel();
        resolve(outcome);
      };
      const timer =
        limit &&
        this.#clock.after(limit.budgetMs, () =>
          settle({ failure: { fault: limit, delivery: this.#abandon(id) ? "unknown" : "not-sent" } }),
        );
      this.send(id, method, paramsFor(this.era, params, this.profile), {
        answered: (answer) => settle({ answer }),
        failed: (failure) => settle({ failure }),
      });
    });
  }

  /** Tells the server to stop work on a request. Returns whether it may have been sent at all. */
  cancel(id: number, reason: string): boolean {
    const sent = this.#abandon(id);
    // Over modern HTTP, closing the response stream has said it.
    if (sent && !this.#speaksModernHttp())
      void this.notify("notifications/cancelled", Body.of({ requestId: id, reason }));
    return sent;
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
    // Where the connection has just ended, its receivers are taken already, and hear the real fault.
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

  #abandon(id: number): boolean {
    this.#receivers.delete(id);
    return this.#ending !== undefined || (this.#transport?.abandon(id) ?? false);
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
    if (message.kind === "request") {
      this.#events.request(message, stream);
    } else if (message.kind === "notification") {
      this.#events.notification(message, stream);
    } else {
      const id = message.id === "null" && stream !== undefined ? stream : ownId(message.id);
      const receiver = this.#take(id);
      // Its own response stream, if it has one, will bring nothing now.
      if (receiver && stream !== id && this.#transport?.name === "http") this.#transport.abandon(id);
      if (receiver) receiver.answered(message);
      else this.#events.stray(id);
    }
  }
}
