// What only modern clients do: send their version and capabilities in each request, discover, and listen.

import { Body } from "../../protocol/body.ts";
import { LOG_LEVELS, Meta, MODERN_VERSION, type Profile } from "../../protocol/eras.ts";
import { type ReceivedHeaders, standardMismatch } from "../../protocol/header-params.ts";
import { asObject, decodeObject, decodeString, encode, type JsonObject } from "../../protocol/json.ts";
import { ErrorCode, errorAnswer, type Request, type ResponseBody, writeNotification } from "../../protocol/message.ts";
import { hasMoreValues, MAX_VALUES } from "../../protocol/scanner.ts";
import type { Recipient } from "../../supervisor/client.ts";
import type { Exchange } from "../exchange.ts";
import { OVERLOADED } from "../routing/failure-answer.ts";
import type { Router } from "../routing/router.ts";
import { paramsForClient } from "../routing/task-ids.ts";
import type { Broadcaster, Listener } from "../session/broadcast.ts";
import { ClientSubscriptions, MAX_TOPICS } from "../session/subscriptions.ts";

const LEGACY_ONLY = new Set([
  "initialize",
  "ping",
  "logging/setLevel",
  "resources/subscribe",
  "resources/unsubscribe",
  "tasks/list",
  "tasks/result",
]);
const LISTED = ["tools", "prompts", "resources"];
const MAX_LISTENERS = 30_000;
/** A stream keeps its request in memory for as long as it is open. */
const MAX_LISTEN_SIZE = 2 ** 20;

/** Outside its own requests, a modern client can't be reached. */
export const UNREACHABLE_CLIENT: Recipient = {
  notified: () => {},
  asked: (serverRequest) =>
    serverRequest.answer(
      errorAnswer(ErrorCode.methodNotFound, "A modern client can be asked only during one of its calls"),
    ),
};

export const hasModernMeta = ({ params }: Request): boolean => params.meta.has(Meta.version);

export interface RequestMeta {
  readonly profile: Profile;
  readonly logLevel: string | undefined;
}

/**
 * Reads the version, capabilities and log level in a request's `_meta`, or returns the error. Over HTTP, the headers
 * must agree.
 */
export function readRequestMeta({ method, params }: Request, headers?: ReceivedHeaders): RequestMeta | ResponseBody {
  const { meta } = params;
  const protocolVersion = decodeString(meta.get(Meta.version));
  const capabilities = meta.get(Meta.capabilities);
  if (protocolVersion === undefined || capabilities?.[0] !== "{") {
    return errorAnswer(ErrorCode.invalidParams, `params._meta needs "${Meta.version}" and "${Meta.capabilities}"`);
  }
  if (headers && headers["mcp-protocol-version"] !== protocolVersion) {
    return errorAnswer(
      ErrorCode.headerMismatch,
      "The MCP-Protocol-Version header must equal the version in params._meta",
    );
  }
  if (protocolVersion !== MODERN_VERSION) {
    return errorAnswer(ErrorCode.unsupportedVersion, "Unsupported protocol version", {
      supported: [MODERN_VERSION],
      requested: protocolVersion,
    });
  }
  if (hasMoreValues(capabilities, MAX_VALUES))
    return errorAnswer(ErrorCode.invalidParams, `"${Meta.capabilities}" may have at most ${MAX_VALUES} values`);
  const mismatch = headers && standardMismatch(headers, method, params);
  if (mismatch) return errorAnswer(ErrorCode.headerMismatch, mismatch);
  const logLevel = decodeString(meta.get(Meta.logLevel));
  if (meta.has(Meta.logLevel) && !LOG_LEVELS.includes(logLevel ?? "")) return UNKNOWN_LOG_LEVEL;
  return { profile: { protocolVersion, capabilities, info: meta.get(Meta.clientInfo) }, logLevel };
}

export const UNKNOWN_LOG_LEVEL = errorAnswer(
  ErrorCode.invalidParams,
  `The log level must be one of: ${LOG_LEVELS.join(", ")}`,
);

export function serveModern(exchange: Exchange, router: Router, broadcaster: Broadcaster): void {
  const { method } = exchange.request;
  if (LEGACY_ONLY.has(method))
    exchange.refuse(ErrorCode.methodNotFound, `${method} is not part of protocol version ${MODERN_VERSION}`);
  else if (method === "server/discover")
    router.later(exchange, () => router.prepare(exchange.context).then(() => discover(exchange)));
  else if (method === "subscriptions/listen") router.later(exchange, () => listen(exchange, router, broadcaster));
  else router.serve(exchange);
}

async function discover({ context: { view, client } }: Exchange): Promise<ResponseBody> {
  const { capabilities, instructions } = await view.describe(client, "modern");
  return { result: Body.of({ supportedVersions: [MODERN_VERSION], instructions }).with({ capabilities }) };
}

/** The stream is upkeep's own, so it stays open through every failure of the servers behind it. */
async function listen(exchange: Exchange, router: Router, broadcaster: Broadcaster): Promise<ResponseBody | undefined> {
  const { request, context, inbound } = exchange;
  const filter = request.params.fields.get("notifications");
  if (filter?.[0] !== "{" || inbound.size > MAX_LISTEN_SIZE)
    return errorAnswer(ErrorCode.invalidParams, "params.notifications must be an object of at most 1MB");
  if (broadcaster.listeners.size >= MAX_LISTENERS)
    return errorAnswer(ErrorCode.internal, `${MAX_LISTENERS} clients are listening already`);
  if (!router.quota.take(inbound.size)) return OVERLOADED;
  const wanted = decodeObject(filter);
  const tagged = (params: Body) => params.withMeta({ [Meta.subscriptionId]: request.id });
  let acknowledged = false;
  const send = (method: string, params = Body.EMPTY) =>
    acknowledged && exchange.send(writeNotification(method, tagged(params)));
  const subscriptions = new ClientSubscriptions(router, (notification) =>
    send(notification.method, paramsForClient(context.view, notification)),
  );
  const listener: Listener = {
    view: context.view,
    client: context.client,
    wants: (method) =>
      LISTED.some((kind) => wanted[`${kind}ListChanged`] === true && method === `notifications/${kind}/list_changed`),
    changed: send,
    announced: () => {},
    gatewayClosing: () => exchange.reply({ result: tagged(Body.EMPTY) }),
  };
  exchange.whenDone(() => {
    broadcaster.listeners.delete(listener);
    subscriptions.clear();
    router.quota.release(inbound.size);
  });
  broadcaster.listeners.add(listener);

  await router.prepare(context);
  const notifications = await subscribeToFilter(exchange, wanted, subscriptions);
  acknowledged = true;
  if (send("notifications/subscriptions/acknowledged", Body.EMPTY.with({ notifications: encode(notifications) })))
    return undefined;
  return errorAnswer(ErrorCode.invalidRequest, "subscriptions/listen needs the header Accept: text/event-stream");
}

/** Subscribes to as much of a filter as the servers offer, and returns that part. */
async function subscribeToFilter(
  exchange: Exchange,
  wanted: JsonObject,
  subscriptions: ClientSubscriptions,
): Promise<JsonObject> {
  const { view, client } = exchange.context;
  const offered = view.direct ? decodeObject((await view.describe(client, "modern")).capabilities) : undefined;
  const lists = LISTED.filter(
    (kind) => wanted[`${kind}ListChanged`] === true && (!offered || asObject(offered[kind]).listChanged),
  );
  const accepted = async (topics: unknown, add: (topic: unknown) => Promise<ResponseBody | undefined>) => {
    if (!Array.isArray(topics) || exchange.done) return undefined;
    const refusals = await Promise.all(topics.slice(0, MAX_TOPICS).map(add));
    return topics.slice(0, MAX_TOPICS).filter((_, index) => !refusals[index]);
  };
  return {
    ...Object.fromEntries(lists.map((kind) => [`${kind}ListChanged`, true])),
    resourceSubscriptions: await accepted(wanted.resourceSubscriptions, (uri) =>
      subscriptions.addResource(exchange, uri),
    ),
    taskIds: await accepted(wanted.taskIds, (taskId) => subscriptions.addTask(exchange, taskId)),
  };
}
