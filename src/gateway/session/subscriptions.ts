import { Body } from "../../protocol/body.ts";
import { Meta } from "../../protocol/eras.ts";
import { detached, encode } from "../../protocol/json.ts";
import { ErrorCode, errorAnswer, type ResponseBody } from "../../protocol/message.ts";
import type { ServerNotification } from "../../supervisor/client.ts";
import type { Topic } from "../../supervisor/connection/notifications.ts";
import type { Pool } from "../../supervisor/pool/pool.ts";
import type { Subscriber } from "../../supervisor/pool/subscriptions.ts";
import type { Server } from "../../supervisor/server/server.ts";
import type { Exchange } from "../exchange.ts";
import { failureAnswer, OVERLOADED } from "../routing/failure-answer.ts";
import type { Router } from "../routing/router.ts";
import type { GatewayClient, RequestContext } from "../types.ts";
import type { Route } from "../views/view.ts";

export const MAX_TOPICS = 1_000;
export const TOO_MANY_TOPICS = errorAnswer(
  ErrorCode.invalidRequest,
  `A client may have ${MAX_TOPICS} subscriptions. End some first.`,
);
const MAX_URI = 8_192;

interface Subscription {
  readonly server: string;
  readonly client: GatewayClient;
  readonly topic: Topic;
  readonly subscriber: Subscriber;
  /** The bytes that the subscription has taken from the quota. */
  readonly size: number;
  /** Undefined while the subscription is paused. */
  pool: Pool | undefined;
}

/** The resources and tasks that one session or listen stream has subscribed to. */
export class ClientSubscriptions {
  isPaused = false;
  readonly #router: Router;
  readonly #deliver: (notification: ServerNotification) => void;
  /** Keyed by the URI or task id that the client uses. */
  readonly #topics = new Map<string, Subscription>();
  #unlistenMoves: (() => void) | undefined;

  constructor(router: Router, deliver: (notification: ServerNotification) => void) {
    this.#router = router;
    this.#deliver = deliver;
  }

  get holdsOwnInstance(): boolean {
    return [...this.#topics.values()].some(({ pool }) => pool?.owner);
  }

  /** Lets go of the instances that run for this client alone, so that they can stop when idle. */
  pause(): void {
    this.isPaused = true;
    for (const subscription of this.#topics.values()) {
      if (!subscription.pool?.owner) continue;
      subscription.pool.subscriptions.remove(subscription.topic, subscription.subscriber);
      subscription.pool = undefined;
    }
  }

  resume(): void {
    if (!this.isPaused) return;
    this.isPaused = false;
    for (const server of this.#router.fleet.servers) this.#move(server);
  }

  /** Resolves to the refusal, if there is one. */
  async addResource(exchange: Exchange, uri: unknown): Promise<ResponseBody | undefined> {
    if (typeof uri !== "string" || uri.length > MAX_URI)
      return errorAnswer(ErrorCode.invalidParams, `A URI must be a string of at most ${MAX_URI} characters`);
    const route = await this.#router.find(exchange.context, "resources/subscribe", Body.of({ uri }));
    if (!("server" in route)) return route;
    const { client, era } = exchange.context;
    if (era === "legacy" && client.workspace?.lacksRoots(route.server, client)) await client.workspace.loadRoots();
    if (exchange.done) return undefined;
    const { catalog } = route.server.poolSeenBy(client);
    if (catalog.identity && !catalog.declares("resources", "subscribe")) {
      return errorAnswer(ErrorCode.methodNotFound, `The server "${route.server.name}" takes no subscriptions`);
    }
    return this.#add(
      exchange.context,
      `resource ${detached(uri)}`,
      { kind: "resource", id: route.params.string("uri") ?? uri },
      route,
    );
  }

  async addTask({ context }: Exchange, shownId: unknown): Promise<ResponseBody | undefined> {
    const { tasks } = this.#router;
    const task = typeof shownId === "string" ? tasks.find(context, shownId) : undefined;
    if (!task) return errorAnswer(ErrorCode.invalidParams, "Task not found");
    const isOwn = () => tasks.find(context, `${shownId}`) !== undefined;
    return this.#add(context, `task ${shownId}`, { kind: "task", id: task.id, instance: task.instance }, task, isOwn);
  }

  removeResource(uri: string): void {
    this.#remove(`resource ${uri}`);
  }

  /** Also moves the rest, since a client's new token may have other values, and so other pools. */
  keepOnly(mayRead: (server: string) => boolean): void {
    for (const [key, { server }] of this.#topics) if (!mayRead(server)) this.#remove(key);
    for (const server of this.#router.fleet.servers) if (server.isPerCaller) this.#move(server);
  }

  clear(): void {
    for (const key of [...this.#topics.keys()]) this.#remove(key);
  }

  async #add(
    context: RequestContext,
    key: string,
    topic: Topic,
    { server, uriPrefix }: Pick<Route, "server" | "uriPrefix">,
    isOwn = () => true,
  ): Promise<ResponseBody | undefined> {
    if (this.#topics.has(key)) return undefined;
    if (this.#topics.size >= MAX_TOPICS) return TOO_MANY_TOPICS;
    const pool = this.#router.poolFor(server, context.client);
    if ("cause" in pool) return failureAnswer("resources/subscribe", pool);
    const { quota } = this.#router;
    const size = key.length + topic.id.length;
    if (!quota.take(size)) return OVERLOADED;
    const subscriber = (notification: ServerNotification) => {
      if (!isOwn()) return;
      const uri = uriPrefix && encode(uriPrefix + notification.params.string("uri"));
      const params = notification.params.with(uri ? { uri } : {}).withMeta({ [Meta.subscriptionId]: undefined });
      this.#deliver({ ...notification, params });
    };
    const subscription: Subscription = { server: server.name, client: context.client, topic, subscriber, size, pool };
    this.#topics.set(key, subscription);
    this.#unlistenMoves ??= this.#router.fleet.reassignments.add((moved) => this.#move(moved));
    const refusal = await pool.subscribe(topic, subscriber);
    if (refusal && this.#topics.get(key) === subscription) this.#remove(key);
    return refusal;
  }

  #remove(key: string): void {
    const subscription = this.#topics.get(key);
    if (!subscription) return;
    this.#topics.delete(key);
    this.#router.quota.release(subscription.size);
    subscription.pool?.subscriptions.remove(subscription.topic, subscription.subscriber);
    if (this.#topics.size > 0) return;
    this.#unlistenMoves?.();
    this.#unlistenMoves = undefined;
  }

  /**
   * Moves resource subscriptions to the pool that now serves the client. A task stays with the instance that runs it.
   */
  #move(server: Server): void {
    if (this.isPaused) return;
    for (const subscription of this.#topics.values()) {
      const { topic, subscriber, client } = subscription;
      if (subscription.server !== server.name || topic.kind !== "resource") continue;
      const pool = this.#router.poolFor(server, client);
      const next = "cause" in pool ? undefined : pool;
      // A caller who has lost a value must hear no more from the pool that it gave access to.
      if (next === subscription.pool || (!next && !server.isPerCaller)) continue;
      subscription.pool?.subscriptions.remove(topic, subscriber);
      subscription.pool = next;
      void next?.subscribe(topic, subscriber);
    }
  }
}
