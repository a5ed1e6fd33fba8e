import { Body } from "../protocol/body.ts";
import { Meta } from "../protocol/eras.ts";
import { detached, encode } from "../protocol/json.ts";
import { type Answer, ErrorCode, errorAnswer } from "../protocol/message.ts";
import type { Notice } from "../supervisor/parties.ts";
import type { Topic } from "../supervisor/watch.ts";
import type { Exchange, Terms } from "./exchange.ts";
import { failureAnswer, OVERLOADED } from "./failure-answer.ts";
import type { Router } from "./router.ts";
import type { Route } from "./views/view.ts";

export const MAX_TOPICS = 1_000;
const MAX_URI = 8_192;

/** The resources and tasks that one session or listen stream has subscribed to. */
export class Following {
  readonly #router: Router;
  readonly #deliver: (notice: Notice) => void;
  /** How to end each, by the client's name for it. */
  readonly #topics = new Map<string, () => void>();

  constructor(router: Router, deliver: (notice: Notice) => void) {
    this.#router = router;
    this.#deliver = deliver;
  }

  /** Resolves to the refusal, if there is one. */
  async addResource(exchange: Exchange, uri: unknown): Promise<Answer | undefined> {
    if (typeof uri !== "string" || uri.length > MAX_URI)
      return errorAnswer(ErrorCode.invalidParams, `A URI must be a string of at most ${MAX_URI} characters`);
    const route = await this.#router.find(exchange.terms, "resources/subscribe", Body.of({ uri }));
    if (!("server" in route)) return route;
    if (exchange.done) return undefined;
    const { catalog } = route.server.pool;
    if (catalog.identity && !catalog.declares("resources", "subscribe")) {
      return errorAnswer(ErrorCode.methodNotFound, `The server "${route.server.name}" takes no subscriptions`);
    }
    return this.#add(
      exchange.terms,
      `resource ${detached(uri)}`,
      { kind: "resource", id: route.params.string("uri") ?? uri },
      route,
    );
  }

  async addTask({ terms }: Exchange, shownId: unknown): Promise<Answer | undefined> {
    const { tasks } = this.#router;
    const task = typeof shownId === "string" ? tasks.find(terms, shownId) : undefined;
    if (!task) return errorAnswer(ErrorCode.invalidParams, "Task not found");
    const isOwn = () => tasks.find(terms, `${shownId}`) !== undefined;
    return this.#add(terms, `task ${shownId}`, { kind: "task", id: task.id }, task, isOwn);
  }

  removeResource(uri: string): void {
    this.#topics.get(`resource ${uri}`)?.();
  }

  clear(): void {
    for (const remove of [...this.#topics.values()]) remove();
  }

  async #add(
    terms: Terms,
    key: string,
    topic: Topic,
    { server, instance, uriPrefix }: Omit<Route, "params">,
    isOwn = () => true,
  ): Promise<Answer | undefined> {
    if (this.#topics.has(key)) return undefined;
    if (this.#topics.size >= MAX_TOPICS)
      return errorAnswer(ErrorCode.invalidRequest, `A client may have ${MAX_TOPICS} subscriptions. End some first.`);
    const pool = this.#router.poolFor(server, terms.client);
    if ("cause" in pool) return failureAnswer("resources/subscribe", pool);
    const { quota } = this.#router;
    const size = key.length + topic.id.length;
    if (!quota.take(size)) return OVERLOADED;
    const subscriber = (notice: Notice) => {
      if (!isOwn()) return;
      const uri = uriPrefix && encode(uriPrefix + notice.params.string("uri"));
      const params = notice.params.with(uri ? { uri } : {}).withMeta({ [Meta.subscriptionId]: undefined });
      this.#deliver({ ...notice, params });
    };
    const remove = () => {
      this.#topics.delete(key);
      quota.release(size);
      pool.subscriptions.remove(topic, subscriber);
    };
    this.#topics.set(key, remove);
    const refusal = await pool.subscribe(topic, subscriber, instance);
    if (refusal && this.#topics.get(key) === remove) remove();
    return refusal;
  }
}
