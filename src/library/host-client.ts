import type { CreateMessageRequestParams, ElicitRequestParams } from "@modelcontextprotocol/client";
import { Listeners } from "../base/listeners.ts";
import { type Logger, silentLogger } from "../base/logger.ts";
import { Body } from "../protocol/body.ts";
import { LATEST_LEGACY_VERSION, type Profile } from "../protocol/eras.ts";
import { decodeObject, encode, isObject } from "../protocol/json.ts";
import { type Answer, ErrorCode, errorAnswer } from "../protocol/message.ts";
import type { Client, Notice, Question } from "../supervisor/parties.ts";
import { UPKEEP_INFO } from "../supervisor/profile.ts";
import { guardedLogger, runGuarded } from "./guarded.ts";
import type { HandlerContext, Handlers, Options, ServerNotification } from "./options.ts";

/** The program that has imported upkeep, as the client of its servers. */
export class HostClient implements Client {
  readonly id = "host";
  readonly key = this.id;
  readonly profile: Profile;
  readonly logger: Logger;
  readonly notifications = new Listeners<[ServerNotification]>();
  readonly #handlers: Handlers;

  constructor({ handlers = {}, clientInfo, logger }: Options) {
    const { elicitation, sampling, roots } = handlers;
    const capabilities = encode({
      elicitation: elicitation && { form: {}, url: {} },
      sampling: sampling && {},
      roots: roots && {},
    });
    this.profile = {
      protocolVersion: LATEST_LEGACY_VERSION,
      info: clientInfo ? encode(clientInfo) : UPKEEP_INFO,
      capabilities,
    };
    this.logger = logger ? guardedLogger(logger) : silentLogger;
    this.#handlers = handlers;
  }

  /** A listener of the host's, made harmless. */
  guard<T>(listener: (value: T) => unknown): (value: T) => void {
    return (value) =>
      runGuarded(
        () => listener(value),
        (error) => this.logger.warn("A listener threw", { error: messageOf(error) }),
      );
  }

  notified({ server, method, params }: Notice): void {
    if (this.notifications.size > 0) this.notifications.emit({ server, method, params: decodeObject(params.json) });
  }

  asked(question: Question): void {
    const withdrawal = new AbortController();
    question.onWithdrawn = () => withdrawal.abort();
    this.#answer(question, { server: question.server, signal: withdrawal.signal }).then(
      (answer) => question.answer(answer),
      (error) => question.answer(errorAnswer(ErrorCode.internal, messageOf(error))),
    );
  }

  async #answer({ method, params }: Question, context: HandlerContext): Promise<Answer> {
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

const messageOf = (error: unknown): string =>
  error instanceof Error ? error.message : "Something other than an Error was thrown";
