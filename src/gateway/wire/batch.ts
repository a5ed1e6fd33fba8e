import { type Json, joinItems } from "../../protocol/json.ts";
import { type ClientInput, ErrorCode, errorAnswer, NULL_ID, writeResponse } from "../../protocol/message.ts";
import type { MessageReceiver, ResponseSink } from "../types.ts";

export type Input = Exclude<ClientInput, { refusal: Json }>;

const NO_BATCHES = writeResponse(
  NULL_ID,
  errorAnswer(ErrorCode.invalidRequest, "Batches are for the legacy era, after initialize has been sent alone"),
);

/** Hands a session one message or one batch, and ends the sink once all of its requests have been answered. */
export function deliver(session: MessageReceiver, { messages, batch }: Input, sink: ResponseSink, size: number): void {
  if (
    batch &&
    (!session.takesBatches || messages.some((message) => message.kind === "request" && message.method === "initialize"))
  ) {
    sink.end(NO_BATCHES, 400);
    return;
  }
  let requests = 0;
  for (const { kind } of messages) if (kind === "request") requests++;
  const collector = batch ? new BatchCollector(sink, requests) : undefined;
  for (const message of messages) {
    const own = message.kind === "request" ? collector?.sinkFor(message.id) : undefined;
    session.receive(message, { sink: own ?? sink, size: size / Math.max(requests, 1) });
  }
  if (requests === 0) sink.end(undefined, 202);
}

/** Past this, a batch's answers are sent as they come, so that they don't pile up in memory. */
const MAX_COLLECTED_SIZE = 16 * 2 ** 20;
const NO_ROOM = errorAnswer(
  ErrorCode.internal,
  "The request may have run, but its answer was dropped: the batch's other answers are over 16MB, and unread",
);

/** Collects the answers to one batch. */
class BatchCollector {
  readonly #sink: ResponseSink;
  #answers: Json[] = [];
  #size = 0;
  #open: number;

  constructor(sink: ResponseSink, requests: number) {
    this.#sink = sink;
    this.#open = requests;
  }

  sinkFor(id: Json): ResponseSink {
    return { send: (json) => this.#sink.send(json), end: (json) => this.#take(id, json) };
  }

  #take(id: Json, json: Json | undefined): void {
    if (json) {
      const answer = this.#makeRoom() ? json : writeResponse(id, NO_ROOM);
      this.#answers.push(answer);
      this.#size += answer.length;
    }
    if (--this.#open === 0) this.#sink.end(this.#answers.length > 0 ? joinItems(this.#answers) : undefined);
  }

  #makeRoom(): boolean {
    if (this.#size <= MAX_COLLECTED_SIZE) return true;
    if (!this.#sink.send(joinItems(this.#answers))) return false;
    this.#answers = [];
    this.#size = 0;
    return true;
  }
}
