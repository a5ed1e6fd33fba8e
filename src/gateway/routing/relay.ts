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
import { paramsForClient } from "./task-ids.ts";

/** A legacy server may log to a client that has set no level. A modern one logs only if given one. */
const UNSET_LOG_LEVEL = "info";

export interface RelayServices {
  readonly suspendedCalls: SuspendedCalls;
  /** Records what a result hands out, and returns the result as the client should see it. */
  resulted(exchange: Exchange, route: Route, result: Body, instance: number | undefined): Body;
}

/** One call that is made for a client. It spans several exchanges if the server requests input from a modern client. */
export class Relay implements Caller, Resumable {
  readonly client: GatewayClient;
  readonly takesInputRequired: boolean;
  readonly showsNotices = true;
  readonly logLevel: string | undefined;
  /** The call's latest exchange. It is done while the call is suspended. */
  exchange: Exchange;
  readonly #route: Route;
  readonly #pool: Pool;
  readonly #services: RelayServices;
  #call: Call | undefined;
  #suspended: SuspendedCall | undefined;

  constructor(exchange: Exchange, route: Route, pool: Pool, services: RelayServices) {
    const { era, client, logLevel } = exchange.context;
    this.client = client;
    this.takesInputRequired = era === "modern";
    this.logLevel = logLevel ?? (era === "legacy" && pool.catalog.declares("logging") ? UNSET_LOG_LEVEL : undefined);
    this.exchange = exchange;
    this.#route = route;
    this.#pool = pool;
    this.#services = services;
  }

  start(): void {
    const { request, context, inbound, done } = this.exchange;
    if (done) return;
    const { params, instance, readOnly, indirect } = this.#route;
    this.attach(this.exchange);
    const ownRoots = context.era === "modern" && context.view.direct;
    this.#call = this.#pool.submit({
      method: request.method,
      params,
      caller: this,
      instance,
      ownRoots,
      readOnly,
      fromModel: indirect,
      size: inbound.size,
      received: request,
    });
  }

  attach(exchange: Exchange): void {
    this.exchange = exchange;
    exchange.isRelayed = true;
    exchange.onCancel = (reason) => this.cancel(reason);
  }

  cancel(reason: string): void {
    this.#suspended?.end();
    this.#call?.cancel(reason);
  }

  answered(answer: ResponseBody): void {
    const { result } = answer;
    const shown = result && this.#services.resulted(this.exchange, this.#route, result, this.#call?.sentTo);
    const final = shown && shown !== result ? { result: shown } : answer;
    const from = this.#pool.catalog.identity?.era;
    if (this.#suspended) this.#suspended.conclude(final, from);
    else this.exchange.reply(final, from);
  }

  failed(failure: Failure): void {
    if (this.#suspended) this.#suspended.fail(failure);
    else this.exchange.fail(failure);
  }

  notified(notification: ServerNotification): void {
    const { request, context } = this.exchange;
    const { method } = notification;
    const params = paramsForClient(context.view, notification);
    if (method === "notifications/progress") {
      const progressToken = request.params.meta.get("progressToken");
      if (progressToken) this.exchange.send(writeNotification(method, params.with({ progressToken })));
      return;
    }
    if (method === "notifications/message") {
      const wanted =
        context.logLevel === undefined ? context.era === "legacy" : reaches(params.string("level"), context.logLevel);
      if (!wanted) return;
    }
    if (!this.exchange.send(writeNotification(method, params))) this.client.notified(notification);
  }

  asked(serverRequest: ServerRequest): void {
    const { ask } = this.exchange.context;
    if (ask) {
      ask(serverRequest, this.exchange);
    } else {
      this.#suspended ??= new SuspendedCall(
        this,
        this.#services.suspendedCalls,
        this.#route.server.settings.callTimeout,
      );
      this.#suspended.ask(serverRequest);
    }
  }
}
