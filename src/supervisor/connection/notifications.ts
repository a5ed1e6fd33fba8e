import { within } from "../../base/clock.ts";
import { DeadlineTimer } from "../../base/deadline-timer.ts";
import { exponentialDelay } from "../../lifecycle/backoff.ts";
import { Body } from "../../protocol/body.ts";
import { Meta, paramsFor } from "../../protocol/eras.ts";
import { KINDS, listChangedMethod } from "../../protocol/listings.ts";
import { ErrorCode, type Notification, type ResponseBody, readError } from "../../protocol/message.ts";
import { ownId } from "../../transports/own-id.ts";
import type { Lister } from "../catalog/lister.ts";
import { timeoutFault } from "../pool/causes.ts";
import type { PoolContext } from "../pool/context.ts";
import type { RpcClient } from "./rpc.ts";

/** Something that a client has subscribed to. `id` is a resource's URI or a task's id. */
export interface Topic {
  readonly kind: "resource" | "task";
  readonly id: string;
  /** Set when only one instance knows the topic, as with a task. */
  readonly instance?: number;
}

const REOPEN_MS = { first: 250, max: 30_000 };

/** A modern `subscriptions/listen` request. */
interface Stream {
  readonly id: number;
  readonly openedAt: number;
  readonly acknowledge: () => void;
}

/** Subscribes one connection to list changes, resource updates and logs, in either era. */
export class NotificationStream {
  readonly #rpc: RpcClient;
  readonly #context: PoolContext;
  readonly #lister: Lister;
  readonly #requestProbe: () => void;
  readonly #timer: DeadlineTimer;
  readonly #topics = { resource: new Set<string>(), task: new Set<string>() };
  /**
   * The open streams, newest last. Older ones stay open until the newest is acknowledged, so that no notification is
   * missed.
   */
  #streams: Stream[] = [];
  #nextListen: Promise<undefined> | undefined;
  /** How often the stream has been reopened since one last stayed open for `stableAfter`. */
  #reopens = 0;
  #interrupted = false;
  #stopped = false;

  constructor(rpc: RpcClient, context: PoolContext, lister: Lister, requestProbe: () => void) {
    this.#rpc = rpc;
    this.#context = context;
    this.#lister = lister;
    this.#requestProbe = requestProbe;
    this.#timer = new DeadlineTimer(context.clock, () => void this.#listen());
  }

  start(): void {
    if (this.#rpc.era === "modern") void this.#listen();
    else this.#rpc.transport?.listen();
  }

  stop(): void {
    this.#stopped = true;
    this.#timer.clear();
    for (const stream of this.#streams.splice(0)) stream.acknowledge();
  }

  /**
   * Resolves once the server has acknowledged the subscription or timed out, to a legacy server's response if there is
   * one.
   */
  add(topic: Topic): Promise<ResponseBody | undefined> {
    this.#topics[topic.kind].add(topic.id);
    return this.#update("resources/subscribe", topic);
  }

  remove(topic: Topic): void {
    if (this.#topics[topic.kind].delete(topic.id)) void this.#update("resources/unsubscribe", topic);
  }

  /** Sets a legacy server's log level. A modern server is told the level with each call instead. */
  async setLogLevel(level: string): Promise<void> {
    if (this.#rpc.era === "legacy" && this.#context.catalog.declares("logging"))
      await this.#request("logging/setLevel", { level });
  }

  /** Handles list changes and notifications about the streams themselves. Returns false for any other notification. */
  consume({ method, params }: Notification): boolean {
    if (method === "notifications/subscriptions/acknowledged") {
      this.#acknowledged(ownId(params.meta.get(Meta.subscriptionId)));
      return true;
    }
    if (method === "notifications/cancelled" && this.#rpc.era === "modern") {
      const id = ownId(params.fields.get("requestId"));
      if (this.#streams.some((stream) => stream.id === id)) this.#rpc.cancel(id, "The server ended the stream");
      this.#ended(id, true);
      return true;
    }
    const changed = method.endsWith("/list_changed") ? KINDS.filter((kind) => listChangedMethod(kind) === method) : [];
    for (const kind of changed) this.#lister.markStale(kind);
    return changed.length > 0;
  }

  #update(legacyMethod: string, { kind, id }: Topic): Promise<ResponseBody | undefined> {
    if (this.#rpc.era === "legacy")
      return kind === "resource" ? this.#request(legacyMethod, { uri: id }) : Promise.resolve(undefined);
    // Topics that change together, as after a reconnect, share one new stream.
    this.#nextListen ??= Promise.resolve().then(async () => {
      this.#nextListen = undefined;
      await within(this.#context.clock, this.#context.settings.probeTimeout, this.#listen());
      return undefined;
    });
    return this.#nextListen;
  }

  async #request(method: string, params: object): Promise<ResponseBody | undefined> {
    if (this.#stopped) return undefined;
    const limit = timeoutFault(`No answer to ${method}`, "probeTimeout", this.#context.settings.probeTimeout);
    const { answer, failure } = await this.#rpc.request(method, Body.of(params), limit);
    if (failure) this.#requestProbe();
    return answer;
  }

  #listen(): Promise<void> {
    if (this.#stopped) return Promise.resolve();
    this.#timer.clear();
    const notifications = this.#filter();
    if (Object.keys(notifications).length === 0) {
      this.#closeOlderThan(Infinity);
      return Promise.resolve();
    }
    // Streams must not pile up on a server that never acknowledges them.
    this.#closeOlderThan(this.#streams.at(-1)?.id ?? 0);
    return new Promise((acknowledge) => {
      const rpc = this.#rpc;
      const id = rpc.nextId();
      this.#streams.push({ id, openedAt: this.#context.clock.now(), acknowledge });
      const ended = (answer: ResponseBody | undefined) =>
        this.#ended(id, !answer?.error || readError(answer.error).code !== ErrorCode.methodNotFound);
      rpc.send(id, "subscriptions/listen", paramsFor("modern", Body.of({ notifications }), rpc.profile), {
        answered: ended,
        failed: ({ response }) => ended(response),
      });
    });
  }

  #filter(): Record<string, unknown> {
    const filter: Record<string, unknown> = {};
    for (const capability of ["tools", "prompts", "resources"]) {
      if (this.#context.catalog.declares(capability, "listChanged")) filter[`${capability}ListChanged`] = true;
    }
    if (this.#topics.resource.size > 0) filter.resourceSubscriptions = [...this.#topics.resource];
    if (this.#topics.task.size > 0) filter.taskIds = [...this.#topics.task];
    return filter;
  }

  #acknowledged(id: number): void {
    const stream = this.#streams.find((each) => each.id === id);
    if (!stream) return;
    stream.acknowledge();
    this.#closeOlderThan(id);
    if (this.#interrupted) for (const kind of KINDS) this.#lister.markStale(kind);
    this.#interrupted = false;
  }

  #closeOlderThan(id: number): void {
    for (const stream of this.#streams.filter((each) => each.id < id)) {
      stream.acknowledge();
      this.#rpc.cancel(stream.id, "Replaced by a newer stream");
    }
    this.#streams = this.#streams.filter((each) => each.id >= id);
  }

  #ended(id: number, reopen: boolean): void {
    const stream = this.#streams.find((each) => each.id === id);
    if (!stream) return;
    const wasNewest = stream === this.#streams.at(-1);
    this.#streams = this.#streams.filter((each) => each !== stream);
    stream.acknowledge();
    if (!wasNewest || !reopen) return;
    const now = this.#context.clock.now();
    if (now - stream.openedAt >= this.#context.settings.stableAfter) this.#reopens = 0;
    this.#timer.scheduleBy(now + exponentialDelay(REOPEN_MS.first, this.#reopens++, REOPEN_MS.max));
    this.#interrupted = true;
    this.#requestProbe();
  }
}
