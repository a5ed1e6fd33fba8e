import type { Failure } from "../../lifecycle/cause.ts";
import type { Body } from "../../protocol/body.ts";
import { reaches } from "../../protocol/eras.ts";
import { type ResponseBody, writeNotification } from "../../protocol/message.ts";
import type { Call } from "../../supervisor/calls/call.ts";
import type { Caller, ServerNotification, ServerRequest } from "../../supervisor/client.ts";
import type { Pool } from "../../supervisor/pool/pool.ts";
import { type Resumable, SuspendedCall, type SuspendedCalls } from "../eras/suspended-calls.ts";
import type { Exchange } from "../exchange.ts";
import type { GatewayClient } from "../types.ts";
import type { Route } from "../views/view.ts";
import { outwardParams } from "./task-ids.ts";

/** A legacy server may log to a client that has set no level. A modern one logs only if given one. */
const UNSET_LOG_LEVEL = "info";

export interface RelayServices {
  readonly holds: SuspendedCalls;
  /** Sees each result, and returns it as the client should. */
  resulted(exchange: Exchange, route: Route, result: Body, instance: number | undefined): Body;
}

/** One call, made for a client. For a modern client that is asked questions, it spans several exchanges. */
export class Relay implements Caller, Resumable {
  readonly client: GatewayClient;
  readonly takesInputRequired: boolean;
  readonly logLevel: string | undefined;
  /** The latest; it is done while the call is held. */
  exchange: Exchange;
  readonly #route: Route;
  readonly #pool: Pool;
  readonly #services: RelayServices;
  #call: Call | undefined;
  #hold: SuspendedCall | undefined;

  constructor(exchange: Exchange, route: Route, pool: Pool, services: RelayServices) {
    const { era, client, logLevel } = exchange.terms;
    this.client = client;
    this.takesInputRequired = era === "modern";
    this.logLevel = logLevel ?? (era === "legacy" && pool.catalog.declares("logging") ? UNSET_LOG_LEVEL : undefined);
    this.exchange = exchange;
    this.#route = route;
    this.#pool = pool;
    this.#services = services;
  }

  start(): void {
    const { request, terms, arrival, done } = this.exchange;
    if (done) return;
    const { params, instance, readOnly } = this.#route;
    this.attach(this.exchange);
    const ownRoots = terms.era === "modern" && terms.view.direct;
    this.#call = this.#pool.submit({
      method: request.method,
      params,
      caller: this,
      instance,
      ownRoots,
      readOnly,
      size: arrival.size,
      received: request,
    });
  }

  attach(exchange: Exchange): void {
    this.exchange = exchange;
    exchange.onCancel = (reason) => this.cancel(reason);
  }

  cancel(reason: string): void {
    this.#hold?.end();
    this.#call?.cancel(reason);
  }

  answered(answer: ResponseBody): void {
    const { result } = answer;
    const shown = result && this.#services.resulted(this.exchange, this.#route, result, this.#call?.sentTo);
    const final = shown && shown !== result ? { result: shown } : answer;
    const from = this.#pool.catalog.identity?.era;
    if (this.#hold) this.#hold.conclude(final, from);
    else this.exchange.reply(final, from);
  }

  failed(failure: Failure): void {
    if (this.#hold) this.#hold.fail(failure);
    else this.exchange.fail(failure);
  }

  notified(notice: ServerNotification): void {
    const { request, terms } = this.exchange;
    const { method } = notice;
    const params = outwardParams(terms.view, notice);
    if (method === "notifications/progress") {
      const progressToken = request.params.meta.get("progressToken");
      if (progressToken) this.exchange.send(writeNotification(method, params.with({ progressToken })));
      return;
    }
    if (method === "notifications/message") {
      const wanted =
        terms.logLevel === undefined ? terms.era === "legacy" : reaches(params.string("level"), terms.logLevel);
      if (!wanted) return;
    }
    if (!this.exchange.send(writeNotification(method, params))) this.client.notified(notice);
  }

  asked(question: ServerRequest): void {
    const { ask } = this.exchange.terms;
    if (ask) {
      ask(question, this.exchange);
    } else {
      this.#hold ??= new SuspendedCall(this, this.#services.holds, this.#route.server.settings.callTimeout);
      this.#hold.ask(question);
    }
  }
}
