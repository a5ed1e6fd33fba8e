import { type Json, joinItems } from "../protocol/json.ts";
import { type ClientInput, ErrorCode, errorAnswer, NULL_ID, writeResponse } from "../protocol/message.ts";
import type { Outlet } from "./exchange.ts";
import type { Session } from "./session.ts";

export type Input = Exclude<ClientInput, { refusal: Json }>;

const NO_BATCHES = writeResponse(
  NULL_ID,
  errorAnswer(ErrorCode.invalidRequest, "Batches need a session on protocol version 2025-03-26 or earlier"),
);

/** Hands a session one message or one batch, and ends the outlet once all of its requests have been answered. */
export function deliver(session: Session, { messages, batch }: Input, outlet: Outlet, size: number): void {
  if (
    batch &&
    (!session.takesBatches || messages.some((message) => message.kind === "request" && message.method === "initialize"))
  ) {
    outlet.end(NO_BATCHES, 400);
    return;
  }
  let requests = 0;
  for (const { kind } of messages) if (kind === "request") requests++;
  const arrival = { outlet: batch ? gathering(outlet, requests) : outlet, size: size / Math.max(requests, 1) };
  for (const message of messages) session.receive(message, arrival);
  if (requests === 0) outlet.end(undefined, 202);
}

/** Past this, a batch's answers are sent as they come, so that they don't pile up in memory. */
const MAX_GATHERED_SIZE = 16 * 2 ** 20;

function gathering(outlet: Outlet, requests: number): Outlet {
  let answers: Json[] = [];
  let size = 0;
  let open = requests;
  return {
    send: (json) => outlet.send(json),
    end(json) {
      if (json) answers.push(json);
      size += json?.length ?? 0;
      if (--open === 0) {
        outlet.end(answers.length > 0 ? joinItems(answers) : undefined);
      } else if (size > MAX_GATHERED_SIZE && outlet.send(joinItems(answers))) {
        answers = [];
        size = 0;
      }
    },
  };
}
