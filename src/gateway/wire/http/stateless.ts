import type { Profile } from "../../../protocol/eras.ts";
import { EMPTY_OBJECT, type Json } from "../../../protocol/json.ts";
import type { Request } from "../../../protocol/message.ts";
import type { Exchange } from "../../exchange.ts";
import type { Gateway } from "../../gateway.ts";
import type { MessageReceiver } from "../../types.ts";
import { deliver, type Input } from "../batch.ts";
import { acceptsStream, admitsVersion, type HttpContext, senderOf, versionOf } from "./context.ts";
import { describeRefused } from "./post.ts";
import type { Responses } from "./responses.ts";
import type { Sessions } from "./sessions.ts";

/** The specification has a server assume this version when a request names none. */
const NO_HANDSHAKE: Profile = { protocolVersion: "2025-03-26", info: undefined, capabilities: EMPTY_OBJECT };
const CLOSED = "The client closed the stream";

/** Requests that come with no session. Nothing else could carry a request's answer, so it ends with its response. */
export class StatelessRequests {
  readonly #gateway: Gateway;
  readonly #sessions: Sessions;
  readonly #responses: Responses;

  constructor(gateway: Gateway, sessions: Sessions, responses: Responses) {
    this.#gateway = gateway;
    this.#sessions = sessions;
    this.#responses = responses;
  }

  serveModern(http: HttpContext, message: Request, size: number): void {
    const { request, response, view, principal, scope } = http;
    const inbound = { sink: this.#responses.open(response, acceptsStream(request)), size, headers: request.headers };
    const exchange = this.#gateway.serveStateless(message, view, principal, inbound, scope?.token);
    if (!exchange) describeRefused(this.#gateway, http, [message]);
    if (exchange?.done !== false) return;
    response.on("close", () => exchange.cancel(CLOSED));
    scope?.track(exchange);
  }

  serveLegacy(http: HttpContext, input: Input, size: number, requestId: Json | undefined): void {
    if (!admitsVersion(http, requestId)) return;
    const { request, response, view, principal, scope } = http;
    const sender = senderOf(http);
    const declared = this.#sessions.handshakeOf(sender)?.profile ?? NO_HANDSHAKE;
    const version = versionOf(request);
    const profile = { ...declared, protocolVersion: version ?? declared.protocolVersion };
    const caller = { view, principal, sender, profile, token: scope?.token };
    const exchanges: Exchange[] = [];
    const receiver: MessageReceiver = {
      takesBatches: true,
      receive: (message, inbound) => {
        const exchange = this.#gateway.statelessClients.receive(message, caller, inbound);
        if (exchange?.done !== false) return;
        exchanges.push(exchange);
        scope?.track(exchange);
      },
    };
    response.on("close", () => {
      for (const exchange of exchanges) exchange.cancel(CLOSED);
    });
    deliver(receiver, input, this.#responses.open(response, acceptsStream(request)), size);
  }
}
