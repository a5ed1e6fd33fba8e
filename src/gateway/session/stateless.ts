import { oneLine } from "../../base/text.ts";
import { Body } from "../../protocol/body.ts";
import { LOG_LEVELS, type Profile } from "../../protocol/eras.ts";
import { decodeString } from "../../protocol/json.ts";
import { ErrorCode, errorAnswer, type Message, type Request, type Response, sameId } from "../../protocol/message.ts";
import type { Recipient, ServerRequest } from "../../supervisor/client.ts";
import { UNKNOWN_LOG_LEVEL } from "../eras/modern.ts";
import { Exchange } from "../exchange.ts";
import type { Router } from "../routing/router.ts";
import { type GatewayClient, type Inbound, type RequestContext, TRANSIENT } from "../types.ts";
import type { View } from "../views/view.ts";
import { ClientRequests } from "./client-requests.ts";
import { forwardToServers } from "./notifications.ts";

/** What is known of a legacy client that has sent no session id. */
export interface StatelessCaller {
  readonly view: View;
  /** Identifies the caller's token. It is undefined for an anonymous caller. */
  readonly principal: string | undefined;
  readonly token: GatewayClient["token"];
  /** Callers that differ in this are different programs. */
  readonly sender: string;
  readonly profile: Profile;
}

const DONE = { result: Body.EMPTY };
const NEEDS_SESSION = "A subscription needs a session. Send back the Mcp-Session-Id that initialize returns.";
const UNREACHABLE: Recipient = {
  notified: () => {},
  asked: (serverRequest) =>
    serverRequest.answer(
      errorAnswer(ErrorCode.methodNotFound, "A client with no session can be asked only during one of its calls"),
    ),
};

/** Client ids are counted over all gateways, since several gateways may share a fleet. */
let lastClient = 0;

const keyOf = (principal: string) => `stateless token ${principal}`;

/** Serves legacy clients that have no session. Only a token's tasks and own instances outlast a request. */
export class StatelessClients {
  readonly #router: Router;
  /** The requests in progress that a `notifications/cancelled` can be matched to, by sender. */
  readonly #cancellable = new Map<string, Set<Exchange>>();
  /** The calls whose clients have been sent server requests, by the random prefix of those requests' ids. */
  readonly #asking = new Map<string, { readonly caller: StatelessCaller; readonly requests: ClientRequests }>();

  constructor(router: Router) {
    this.#router = router;
  }

  /** Returns the exchange if the message is a request. */
  receive(message: Message, caller: StatelessCaller, inbound: Inbound): Exchange | undefined {
    if (message.kind === "request") return this.#request(message, caller, inbound);
    if (message.kind === "response") this.#answered(message, caller);
    else if (message.method === "notifications/cancelled") this.#cancel(message.params, caller);
    else if (message.method !== "notifications/initialized") forwardToServers(this.#contextOf(caller), message);
    return undefined;
  }

  /** Ends a token's tasks and its own instances. */
  release(principal: string): void {
    const key = keyOf(principal);
    this.#router.tasks.forget(key);
    for (const server of this.#router.fleet.servers) server.release(key);
  }

  #contextOf({ view, principal, token, profile }: StatelessCaller): RequestContext {
    const unique = `stateless ${++lastClient}`;
    const key = principal === undefined ? unique : keyOf(principal);
    // Programs may share a token, so a request is a client of its own unless it may need the token's instance. That
    // keeps a shared server's request from going to the wrong one of them.
    const id = view.servers.some((server) => server.isolated) ? key : unique;
    const client: GatewayClient = {
      id,
      key,
      anonymous: principal === undefined,
      token,
      user: principal,
      presence: TRANSIENT,
      profile,
      ...UNREACHABLE,
    };
    return { era: "legacy", client, view, logLevel: undefined };
  }

  #request(request: Request, caller: StatelessCaller, inbound: Inbound): Exchange {
    let requests: ClientRequests | undefined;
    const ask = (serverRequest: ServerRequest) => {
      if (exchange.done) return UNREACHABLE.asked(serverRequest);
      requests ??= this.#startAsking(exchange, caller);
      requests.ask(serverRequest, caller.profile.capabilities, caller.view, (json) => exchange.send(json));
    };
    const exchange: Exchange = new Exchange(request, { ...this.#contextOf(caller), ask }, inbound);
    if (caller.principal !== undefined) this.#allowCancelling(exchange, caller.sender);
    try {
      this.#serve(exchange);
    } catch (error) {
      this.#router.crashed(exchange, error);
    }
    return exchange;
  }

  #serve(exchange: Exchange): void {
    const { method, params } = exchange.request;
    if (method === "ping" || method === "resources/unsubscribe") exchange.reply(DONE);
    // Many clients set a level as they connect, and give up if that fails. There is no session to keep it in.
    else if (method === "logging/setLevel")
      exchange.reply(LOG_LEVELS.includes(params.string("level") ?? "") ? DONE : UNKNOWN_LOG_LEVEL);
    else if (method === "resources/subscribe") exchange.refuse(ErrorCode.invalidRequest, NEEDS_SESSION);
    else if (method === "server/discover" || method === "subscriptions/listen")
      exchange.refuse(ErrorCode.invalidParams, `${method} needs the protocol version and capabilities in params._meta`);
    else this.#router.serve(exchange);
  }

  #allowCancelling(exchange: Exchange, sender: string): void {
    const open = this.#cancellable.get(sender) ?? new Set();
    this.#cancellable.set(sender, open.add(exchange));
    exchange.whenDone(() => {
      open.delete(exchange);
      if (open.size === 0) this.#cancellable.delete(sender);
    });
  }

  #cancel(params: Body, { sender }: StatelessCaller): void {
    const [exchange, duplicate] = [...(this.#cancellable.get(sender) ?? [])].filter(({ request }) =>
      sameId(request.id, params.fields.get("requestId")),
    );
    if (!duplicate) exchange?.cancel(oneLine(params.string("reason") ?? "The client cancelled it"));
  }

  /** Only the client that was asked knows the random id, so no other can answer for it. */
  #startAsking(exchange: Exchange, caller: StatelessCaller): ClientRequests {
    const { peers } = this.#router;
    const prefix = peers ? `${peers.id}/${crypto.randomUUID()}` : crypto.randomUUID();
    const requests = new ClientRequests(prefix);
    this.#asking.set(prefix, { caller, requests });
    exchange.whenDone(() => {
      this.#asking.delete(prefix);
      requests.end("The client's call has ended");
    });
    return requests;
  }

  #answered(response: Response, { principal, view }: StatelessCaller): void {
    const id = decodeString(response.id) ?? "";
    const asking = this.#asking.get(id.slice(0, id.lastIndexOf("/")));
    if (asking?.caller.view === view && asking.caller.principal === principal) asking.requests.answered(response);
  }
}
