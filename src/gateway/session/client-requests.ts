import { Body } from "../../protocol/body.ts";
import { Meta } from "../../protocol/eras.ts";
import { decodeString, encode, type Json } from "../../protocol/json.ts";
import {
  ErrorCode,
  errorAnswer,
  type Message,
  type Response,
  repairAnswer,
  writeNotification,
  writeRequest,
} from "../../protocol/message.ts";
import type { ServerRequest } from "../../supervisor/client.ts";
import { ownId } from "../../transports/own-id.ts";
import { missingCapabilities, undeclaredRefusal } from "../eras/translate.ts";
import { paramsForClient } from "../routing/task-ids.ts";
import type { View } from "../views/view.ts";

type RequestId = number | string;

/** Whether the message is the response to a request that another replica has sent. */
export function isResponseForOtherReplica(message: Message, replica: string): boolean {
  const id = message.kind === "response" ? decodeString(message.id) : undefined;
  return id !== undefined && !id.startsWith(`${replica}/`);
}

/** The server requests that a legacy client has been sent, under ids of upkeep's own. */
export class ClientRequests {
  /** Sets these ids apart from those that the client gets from elsewhere, as from another replica. */
  idPrefix: string | undefined;
  readonly #open = new Map<RequestId, ServerRequest>();
  #lastId = 0;
  #refusal: string | undefined;

  constructor(idPrefix: string | undefined) {
    this.idPrefix = idPrefix;
  }

  nextId(): RequestId {
    this.#lastId++;
    return this.idPrefix === undefined ? this.#lastId : `${this.idPrefix}/${this.#lastId}`;
  }

  ask(serverRequest: ServerRequest, capabilities: Json, view: View, send: (json: Json) => boolean): void {
    const { method } = serverRequest;
    if (missingCapabilities(serverRequest, capabilities)) {
      serverRequest.answer(undeclaredRefusal(serverRequest));
      return;
    }
    const id = this.nextId();
    this.#open.set(id, serverRequest);
    serverRequest.onWithdrawn = () => {
      if (this.#open.delete(id)) send(writeNotification("notifications/cancelled", Body.of({ requestId: id })));
    };
    let params = paramsForClient(view, serverRequest);
    // The modern era has dropped this id, which legacy clients insist on.
    if (params.string("mode") === "url" && !params.fields.has("elicitationId"))
      params = params.with({ elicitationId: encode(crypto.randomUUID()) });
    if (this.#refusal !== undefined || !send(writeRequest(encode(id), method, params)))
      this.#refuse(id, this.#refusal ?? "The client can't be reached");
  }

  answered(response: Response): void {
    const id = this.idPrefix === undefined ? ownId(response.id) : (decodeString(response.id) ?? "");
    const serverRequest = this.#open.get(id);
    this.#open.delete(id);
    if (!serverRequest) return;
    const answer = repairAnswer(serverRequest.method, response);
    const { result } = answer;
    // The client knows a task by upkeep's id for it, so the server's own id is put back.
    const task = serverRequest.params.meta.get(Meta.relatedTask);
    serverRequest.answer(result && task ? { result: result.withMeta({ [Meta.relatedTask]: task }) } : answer);
  }

  /** Fails the open requests and all later ones, since the client will answer nothing more. */
  end(why: string): void {
    this.#refusal = why;
    for (const id of [...this.#open.keys()]) this.#refuse(id, why);
  }

  #refuse(id: RequestId, why: string): void {
    const serverRequest = this.#open.get(id);
    this.#open.delete(id);
    serverRequest?.answer(errorAnswer(ErrorCode.internal, why));
  }
}
