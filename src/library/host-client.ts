import type { CreateMessageRequestParams, ElicitRequestParams } from "@modelcontextprotocol/client";
import type { Logger } from "../base/logger.ts";
import type { ClientRef } from "../gateway/views/view.ts";
import { Body } from "../protocol/body.ts";
import { LATEST_LEGACY_VERSION, type Profile } from "../protocol/eras.ts";
import { decodeObject, encode, isObject } from "../protocol/json.ts";
import { ErrorCode, errorAnswer, type ResponseBody } from "../protocol/message.ts";
import type { Client, ServerNotification, ServerRequest } from "../supervisor/client.ts";
import { UPKEEP_INFO } from "../supervisor/connection/client-profile.ts";
import type { Emitter } from "./events.ts";
import { messageOf } from "./guarded.ts";
import type { HandlerContext, Handlers, UpkeepOptions } from "./types.ts";

/** To views and pools, the host is one client, whichever server it speaks to. */
export function hostIdentity({ handlers = {}, clientInfo }: UpkeepOptions): ClientRef {
  const { elicitation, sampling, roots } = handlers;
  const capabilities = encode({
    elicitation: elicitation && { form: {}, url: {} },
    sampling: sampling && {},
    roots: roots && {},
  });
  const info = clientInfo ? encode(clientInfo) : UPKEEP_INFO;
  return { id: "host", key: "host", profile: { protocolVersion: LATEST_LEGACY_VERSION, info, capabilities } };
}

/** The program that has imported upkeep, as the client of one server. */
export class HostClient implements Client {
  readonly id: string;
  readonly profile: Profile;
  readonly logger: Logger;
  readonly events: Emitter;
  /** The log level that the host has requested. */
  logLevel: string | undefined;
  readonly #handlers: Handlers;

  constructor({ id, profile }: ClientRef, { handlers = {} }: UpkeepOptions, logger: Logger, events: Emitter) {
    this.id = id;
    this.profile = profile;
    this.logger = logger;
    this.events = events;
    this.#handlers = handlers;
  }

  notified({ server, method, params }: ServerNotification): void {
    this.events.emit("notification", () => ({ server, method, params: decodeObject(params.json) }));
  }

  asked(request: ServerRequest): void {
    const cancellation = new AbortController();
    request.onWithdrawn = () => cancellation.abort();
    this.#answer(request, { server: request.server, signal: cancellation.signal }).then(
      (answer) => request.answer(answer),
      (error) => request.answer(errorAnswer(ErrorCode.internal, messageOf(error))),
    );
  }

  async #answer({ method, params }: ServerRequest, context: HandlerContext): Promise<ResponseBody> {
    const { elicitation, sampling, roots } = this.#handlers;
    const given = decodeObject(params.json);
    let result: unknown;
    if (method === "elicitation/create" && elicitation)
      result = await elicitation(given as ElicitRequestParams, context);
    else if (method === "sampling/createMessage" && sampling)
      result = await sampling(given as CreateMessageRequestParams, context);
    else if (method === "roots/list" && roots) result = { roots: await roots(context) };
    else return errorAnswer(ErrorCode.methodNotFound, `The client has no handler for ${method}`);
    if (!isObject(result)) throw new TypeError(`The handler for ${method} returned no object`);
    return { result: Body.of(result) };
  }
}
