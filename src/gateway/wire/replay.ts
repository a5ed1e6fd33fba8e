// Rebuilds a session in another process, by sending it the requests that its client had sent.
import { asObject, decodeObject, type Json } from "../../protocol/json.ts";
import type { Request } from "../../protocol/message.ts";
import { membersOf } from "../../protocol/scanner.ts";
import type { MessageReceiver, ResponseSink } from "../types.ts";
import { readInput } from "./input.ts";

const LISTED = ["tools", "prompts", "resources"];

/** `params` is JSON text. */
export function replayRequest(
  session: MessageReceiver,
  method: string,
  params: string,
  answered?: ResponseSink["end"],
): void {
  feed(session, `"id":"upkeep-replay","method":"${method}","params":${params}`, answered);
}

export function replayNotification(session: MessageReceiver, method: string, params: string): void {
  feed(session, `"method":${JSON.stringify(method)},"params":${params}`);
}

/** The ping is there because a session gets `list_changed` notifications only after its first request. */
export function finishHandshake(session: MessageReceiver): void {
  replayNotification(session, "notifications/initialized", "{}");
  replayRequest(session, "ping", "{}");
}

export const succeeded = (answer: Json | undefined): boolean => membersOf(answer).has("result");

/** The `list_changed` notifications that an answer to `initialize` has told the client to expect. */
export function listChanges(answer: Json | undefined): string[] {
  const capabilities = asObject(asObject(decodeObject(answer).result).capabilities);
  return LISTED.filter((kind) => asObject(capabilities[kind]).listChanged).map(
    (kind) => `notifications/${kind}/list_changed`,
  );
}

/** A log level or a subscription, which outlasts the request that set it. */
export interface SessionSetting {
  readonly kind: "level" | "subscribe" | "unsubscribe";
  readonly value: string;
}

export function settingOf({ method, params }: Request): SessionSetting | undefined {
  if (method === "logging/setLevel") return { kind: "level", value: params.string("level") ?? "" };
  if (method === "resources/subscribe") return { kind: "subscribe", value: params.string("uri") ?? "" };
  if (method === "resources/unsubscribe") return { kind: "unsubscribe", value: params.string("uri") ?? "" };
  return undefined;
}

/** Holds back a successful answer until `record` has resolved, since the next request may go to another process. */
export function recording(sink: ResponseSink, record: () => Promise<void>): ResponseSink {
  return {
    send: (json) => sink.send(json),
    end(json, status) {
      if (succeeded(json)) void record().then(() => sink.end(json, status));
      else sink.end(json, status);
    },
  };
}

function feed(session: MessageReceiver, members: string, end: ResponseSink["end"] = () => {}): void {
  const bytes = Buffer.from(`{"jsonrpc":"2.0",${members}}`);
  const input = readInput(bytes);
  const message = input?.refusal === undefined ? input?.messages[0] : undefined;
  if (message) session.receive(message, { sink: { send: () => false, end }, size: bytes.length });
}
