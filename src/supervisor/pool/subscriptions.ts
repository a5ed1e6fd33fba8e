import type { ResponseBody } from "../../protocol/message.ts";
import type { ServerNotification } from "../client.ts";
import type { Connection } from "../connection/connection.ts";
import type { Topic } from "../connection/notifications.ts";
import type { Instance } from "./instance.ts";

export type Subscriber = (notice: ServerNotification) => void;

interface Subscription {
  readonly topic: Topic;
  readonly subscribers: Set<Subscriber>;
  /** The connection that holds it. */
  epoch?: Connection;
  placed?: Promise<ResponseBody | undefined>;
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

  /** Resolves to the server's refusal, if it makes one. While the server is down, the wish is kept for its return. */
  add(topic: Topic, subscriber: Subscriber): Promise<ResponseBody | undefined> {
    const subscription = this.#subscriptions.get(keyOf(topic)) ?? { topic, subscribers: new Set() };
    this.#subscriptions.set(keyOf(topic), subscription);
    subscription.subscribers.add(subscriber);
    this.#place(subscription);
    return this.refusal(topic, subscriber);
  }

  /** Waits for the server to have been told, and drops the subscriber if it refuses. */
  async refusal(topic: Topic, subscriber: Subscriber): Promise<ResponseBody | undefined> {
    const answer = await this.#subscriptions.get(keyOf(topic))?.placed;
    if (!answer?.error) return undefined;
    this.remove(topic, subscriber);
    return answer;
  }

  remove(topic: Topic, subscriber: Subscriber): void {
    const subscription = this.#subscriptions.get(keyOf(topic));
    if (!subscription?.subscribers.delete(subscriber) || subscription.subscribers.size > 0) return;
    this.#subscriptions.delete(keyOf(topic));
    subscription.epoch?.notifications.remove(topic);
  }

  /** Gives a new home to those whose connection is gone. */
  restore(): void {
    for (const subscription of this.#subscriptions.values()) this.#place(subscription);
  }

  /** Returns whether the notice is of a kind that goes by subscription. */
  deliver(notice: ServerNotification): boolean {
    const { instance, method, params } = notice;
    if (method !== "notifications/resources/updated" && method !== "notifications/tasks") return false;
    const topic: Topic =
      method === "notifications/tasks"
        ? { kind: "task", id: params.string("taskId") ?? "", instance }
        : { kind: "resource", id: params.string("uri") ?? "" };
    const subscribers = new Set(
      [...this.#subscriptions.values()].flatMap((each) => (covers(each.topic, topic) ? [...each.subscribers] : [])),
    );
    for (const subscriber of subscribers) subscriber(notice);
    return true;
  }

  #place(subscription: Subscription): void {
    const ready = this.#instances.flatMap(({ ready, index }) =>
      ready && (subscription.topic.instance ?? index) === index ? [ready] : [],
    );
    if (subscription.epoch && ready.includes(subscription.epoch)) return;
    subscription.epoch = ready[0];
    subscription.placed = ready[0]?.notifications.add(subscription.topic);
  }
}

/** An update may name a part of the resource that was subscribed to. */
function covers(subscribed: Topic, updated: Topic): boolean {
  if (subscribed.kind !== updated.kind || subscribed.instance !== updated.instance) return false;
  if (!updated.id.startsWith(subscribed.id)) return false;
  const rest = updated.id.slice(subscribed.id.length);
  return rest === "" || (updated.kind === "resource" && (subscribed.id.endsWith("/") || /^[/#?]/.test(rest)));
}
