import type { ResponseBody } from "../../protocol/message.ts";
import type { ServerNotification } from "../client.ts";
import type { Connection } from "../connection/connection.ts";
import type { Topic } from "../connection/notifications.ts";
import type { Instance } from "./instance.ts";

export type Subscriber = (notification: ServerNotification) => void;

interface Subscription {
  readonly topic: Topic;
  readonly subscribers: Set<Subscriber>;
  /** The connection on which the server was asked. */
  connection?: Connection;
  /** Resolves to the server's refusal of the latest subscribe request, if it makes one. */
  answer?: Promise<ResponseBody | undefined>;
  wasRefused?: boolean;
}

const keyOf = ({ kind, id, instance }: Topic) => `${kind} ${instance} ${id}`;

/** What clients have subscribed to. Each topic is held once upstream, by one instance, and outlives its connection. */
export class Subscriptions {
  readonly #instances: readonly Instance[];
  readonly #subscriptions = new Map<string, Subscription>();

  constructor(instances: readonly Instance[]) {
    this.#instances = instances;
  }

  get size(): number {
    return this.#subscriptions.size;
  }

  /** Resolves to the server's refusal, if it makes one. While the server is down, the subscription waits for its return. */
  add(topic: Topic, subscriber: Subscriber): Promise<ResponseBody | undefined> {
    const subscription = this.#subscriptions.get(keyOf(topic)) ?? { topic, subscribers: new Set() };
    this.#subscriptions.set(keyOf(topic), subscription);
    subscription.subscribers.add(subscriber);
    // The server may have accepted a retry since then, so a new subscriber gets a new answer.
    if (subscription.wasRefused) void this.#ask(subscription);
    this.#subscribe(subscription);
    return this.refusal(topic, subscriber);
  }

  /** Waits for the server to have been told, and drops the subscriber if it refuses. */
  async refusal(topic: Topic, subscriber: Subscriber): Promise<ResponseBody | undefined> {
    const answer = await this.#subscriptions.get(keyOf(topic))?.answer;
    if (!answer?.error) return undefined;
    this.remove(topic, subscriber);
    return answer;
  }

  remove(topic: Topic, subscriber: Subscriber): void {
    const subscription = this.#subscriptions.get(keyOf(topic));
    if (!subscription?.subscribers.delete(subscriber) || subscription.subscribers.size > 0) return;
    this.#subscriptions.delete(keyOf(topic));
    subscription.connection?.notifications.remove(topic);
  }

  /** Subscribes again, on another connection, wherever the old one is gone. */
  restore(): void {
    for (const subscription of this.#subscriptions.values()) this.#subscribe(subscription);
  }

  /** Returns whether the notification is of a kind that goes by subscription. */
  deliver(notification: ServerNotification): boolean {
    const { instance, method, params } = notification;
    if (method !== "notifications/resources/updated" && method !== "notifications/tasks") return false;
    const topic: Topic =
      method === "notifications/tasks"
        ? { kind: "task", id: params.string("taskId") ?? "", instance }
        : { kind: "resource", id: params.string("uri") ?? "" };
    const subscribers = new Set(
      [...this.#subscriptions.values()].flatMap((each) => (covers(each.topic, topic) ? [...each.subscribers] : [])),
    );
    for (const subscriber of subscribers) subscriber(notification);
    return true;
  }

  #subscribe(subscription: Subscription): void {
    const ready = this.#instances.flatMap(({ ready, index }) =>
      ready && (subscription.topic.instance ?? index) === index ? [ready] : [],
    );
    if (subscription.connection ? ready.includes(subscription.connection) : ready.length === 0) return;
    subscription.connection = ready[0];
    void this.#ask(subscription);
  }

  async #ask(subscription: Subscription): Promise<void> {
    const answer = subscription.connection?.notifications.add(subscription.topic);
    subscription.answer = answer;
    subscription.wasRefused = false;
    if ((await answer) && subscription.answer === answer) subscription.wasRefused = true;
  }
}

/** An update may name a part of the resource that was subscribed to. */
function covers(subscribed: Topic, updated: Topic): boolean {
  if (subscribed.kind !== updated.kind || subscribed.instance !== updated.instance) return false;
  if (!updated.id.startsWith(subscribed.id)) return false;
  const rest = updated.id.slice(subscribed.id.length);
  return rest === "" || (updated.kind === "resource" && (subscribed.id.endsWith("/") || /^[/#?]/.test(rest)));
}
