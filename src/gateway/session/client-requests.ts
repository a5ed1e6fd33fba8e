import { Body } from "../../protocol/body.ts";
import { Meta } from "../../protocol/eras.ts";
import { decodeString, encode, type Json } from "../../protocol/json.ts";
import {
  ErrorCode,
  errorAnswer,
  type Message,
  type Response,
  writeNotification,
  writeRequest,
} from "../../protocol/message.ts";
import type { ServerRequest } from "../../supervisor/client.ts";
import { ownId } from "../../transports/own-id.ts";
import { missingCapabilities } from "../eras/translate.ts";
import { outwardParams } from "../routing/task-ids.ts";
import type { View } from "../views/view.ts";

type QuestionId = number | string;

/** Whether it answers a question that another replica has asked. */
export function isStrayAnswer(message: Message, replica: string): boolean {
  const id = message.kind === "response" ? decodeString(message.id) : undefined;
  return id !== undefined && !id.startsWith(`${replica}/`);
}

/** The questions that a legacy client has been asked, under ids of upkeep's own. */
export class ClientRequests {
  readonly #open = new Map<QuestionId, ServerRequest>();
  readonly #replica: string | undefined;
  #lastId = 0;
  #refusal: string | undefined;

  /** Replicas share a session, so each puts its own id in those of its questions. */
  constructor(replica: string | undefined) {
    this.#replica = replica;
  }

  nextId(): QuestionId {
    this.#lastId++;
    return this.#replica === undefined ? this.#lastId : `${this.#replica}/${this.#lastId}`;
  }

  ask(question: ServerRequest, capabilities: Json, view: View, send: (json: Json) => boolean): void {
    const { method } = question;
    if (missingCapabilities(question, capabilities)) {
      question.answer(
        errorAnswer(ErrorCode.methodNotFound, `The client has not declared the capability for ${method}`),
      );
      return;
    }
    const id = this.nextId();
    this.#open.set(id, question);
    question.onWithdrawn = () => {
      if (this.#open.delete(id)) send(writeNotification("notifications/cancelled", Body.of({ requestId: id })));
    };
    let params = outwardParams(view, question);
    // The modern era has dropped this id, which legacy clients insist on.
    if (params.string("mode") === "url" && !params.fields.has("elicitationId"))
      params = params.with({ elicitationId: encode(crypto.randomUUID()) });
    if (this.#refusal !== undefined || !send(writeRequest(encode(id), method, params)))
      this.#refuse(id, this.#refusal ?? "The client can't be reached");
  }

  answered(response: Response): void {
    const id = this.#replica === undefined ? ownId(response.id) : (decodeString(response.id) ?? "");
    const question = this.#open.get(id);
    this.#open.delete(id);
    const { result } = response;
    // The client knows a task by upkeep's name for it.
    const task = question?.params.meta.get(Meta.relatedTask);
    question?.answer(result && task ? { result: result.withMeta({ [Meta.relatedTask]: task }) } : response);
  }

  /** The client will answer nothing more. */
  end(why: string): void {
    this.#refusal = why;
    for (const id of [...this.#open.keys()]) this.#refuse(id, why);
  }

  #refuse(id: QuestionId, why: string): void {
    const question = this.#open.get(id);
    this.#open.delete(id);
    question?.answer(errorAnswer(ErrorCode.internal, why));
  }
}
