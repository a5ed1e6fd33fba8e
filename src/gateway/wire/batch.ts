import { type Json, joinItems } from "../../protocol/json.ts";
import { type ClientInput, ErrorCode, errorAnswer, NULL_ID, writeResponse } from "../../protocol/message.ts";
import type { MessageReceiver, ResponseSink } from "../types.ts";

export type Input = Exclude<ClientInput, { refusal: Json }>;

const NO_BATCHES = writeResponse(
  NULL_ID,
  errorAnswer(ErrorCode.invalidRequest, "Batches need a session on protocol version 2025-03-26 or earlier"),
);

/** Hands a session one message or one batch, and ends the outlet once all of its requests have been answered. */
export function deliver(
  session: MessageReceiver,
  { messages, batch }: Input,
  outlet: ResponseSink,
  size: number,
): void {
  if (
    batch &&
    (!session.takesBatches || messages.some((message) => message.kind === "request" && message.method === "initialize"))
  ) {
    outlet.end(NO_BATCHES, 400);
    return;
  }
  let requests = 0;
  for (const { kind } of messages) if (kind === "request") requests++;
  const gathering = batch ? new Gathering(outlet, requests) : undefined;
  for (const message of messages) {
    const own = message.kind === "request" ? gathering?.outletFor(message.id) : undefined;
    session.receive(message, { sink: own ?? outlet, size: size / Math.max(requests, 1) });
  }
  if (requests === 0) outlet.end(undefined, 202);
}

/** Past this, a batch's answers are sent as they come, so that they don't pile up in memory. */
const MAX_GATHERED_SIZE = 16 * 2 ** 20;
const NO_ROOM = errorAnswer(
  ErrorCode.internal,
  "The request may have run, but its answer was dropped: the batch's other answers are over 16MB, and unread",
);

/** Collects the answers to one batch. */
class Gathering {
  readonly #outlet: ResponseSink;
  #answers: Json[] = [];
  #size = 0;
  #open: number;

  constructor(outlet: ResponseSink, requests: number) {
    this.#outlet = outlet;
    this.#open = requests;
  }

  outletFor(id: Json): ResponseSink {
    return { send: (json) => this.#outlet.send(json), end: (json) => this.#take(id, json) };
  }

  #take(id: Json, json: Json | undefined): void {
    if (json) {
      const answer = this.#makeRoom() ? json : writeResponse(id, NO_ROOM);
      this.#answers.push(answer);
      this.#size += answer.length;
    }
    if (--this.#open === 0) this.#outlet.end(this.#answers.length > 0 ? joinItems(this.#answers) : undefined);
  }

  #makeRoom(): boolean {
    if (this.#size <= MAX_GATHERED_SIZE) return true;
    if (!this.#outlet.send(joinItems(this.#answers))) return false;
    this.#answers = [];
    this.#size = 0;
    return true;
  }
}
