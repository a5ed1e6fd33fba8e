import { within } from "../../base/clock.ts";
import { DeadlineTimer } from "../../base/deadline-timer.ts";
import { exponentialDelay } from "../../lifecycle/backoff.ts";
import { Body } from "../../protocol/body.ts";
import { Meta, paramsFor } from "../../protocol/eras.ts";
import { decodeObject } from "../../protocol/json.ts";
import { KINDS, listChangedMethod } from "../../protocol/listings.ts";
import { ErrorCode, errorAnswer, type Notification, type ResponseBody, readError } from "../../protocol/message.ts";
import { withinLimit } from "../../protocol/scanner.ts";
import { ownId } from "../../transports/own-id.ts";
import type { Lister } from "../catalog/lister.ts";
import { timeoutFault } from "../pool/causes.ts";
import type { PoolContext } from "../pool/context.ts";
import type { Prober } from "./liveness/prober.ts";
import type { Outcome, RpcClient } from "./rpc.ts";
import { refusalIn, retryDelay, StandingRequests } from "./standing-requests.ts";

/** Something that a client has subscribed to. `id` is a resource's URI or a task's id. */
export interface Topic {
  readonly kind: "resource" | "task";
  readonly id: string;
  /** Set when only one instance knows the topic, as with a task. */
  readonly instance?: number;
}

/** The longest that a stream may go unacknowledged before another is opened. */
const MAX_ACKNOWLEDGE_MS = 300_000;
const DECLINED = errorAnswer(ErrorCode.invalidParams, "The server declined the subscription");
const LOG_LEVEL_KEY = "log level";
const keyOf = ({ kind, id }: Topic) => `${kind} ${id}`;

/** A modern `subscriptions/listen` request. */
interface Stream {
  readonly id: number;
  readonly openedAt: number;
  readonly uris: readonly string[];
}

/** Subscribes one connection to list changes, resource updates and logs, in either era. */
export class NotificationStream {
  readonly #rpc: RpcClient;
  readonly #context: PoolContext;
  readonly #lister: Lister;
  readonly #prober: Prober;
  readonly #standing: StandingRequests;
  readonly #timer: DeadlineTimer;
  readonly #topics = { resource: new Set<string>(), task: new Set<string>() };
  /**
   * The open streams, newest last. Older ones stay open until the newest is acknowledged, so that no notification is
   * missed.
   */
  #streams: Stream[] = [];
  #willListen = false;
  /** Who waits for a stream that has a topic to be acknowledged or refused, by the topic's key. */
  readonly #waiting = new Map<string, (refusal: ResponseBody | undefined) => void>();
  /** How many streams in a row have been opened with no acknowledgement. */
  #unacknowledged = 0;
  /** How often the stream has been reopened since one last stayed open for `stableAfter`. */
  #reopens = 0;
  #interrupted = false;
  #stopped = false;

  constructor(rpc: RpcClient, context: PoolContext, lister: Lister, prober: Prober) {
    this.#rpc = rpc;
    this.#context = context;
    this.#lister = lister;
    this.#prober = prober;
    this.#standing = new StandingRequests(rpc, context, prober);
    this.#timer = new DeadlineTimer(context.clock, () => this.#listen());
  }

  start(): void {
    if (this.#rpc.era === "modern") this.#listen();
    else this.#rpc.transport?.listen();
  }

  stop(): void {
    this.#stopped = true;
    this.#timer.clear();
    this.#streams = [];
    this.#standing.stop();
    this.#settleAll(undefined);
  }

  /**
   * Resolves once the subscription holds, or to the server's refusal, or after `probeTimeout`. Whatever the outcome,
   * the server is asked until it accepts or the topic is removed.
   */
  async add(topic: Topic): Promise<ResponseBody | undefined> {
    const key = keyOf(topic);
    this.#topics[topic.kind].add(topic.id);
    if (this.#rpc.era === "legacy")
      return topic.kind === "resource" ? this.#standing.put(key, "resources/subscribe", { uri: topic.id }) : undefined;
    if (this.#stopped) return undefined;
    this.#settle(key, undefined);
    this.#listenSoon();
    const settled = new Promise<ResponseBody | undefined>((settle) => this.#waiting.set(key, settle));
    return within(this.#context.clock, this.#context.settings.probeTimeout, settled);
  }

  remove(topic: Topic): void {
    if (!this.#topics[topic.kind].delete(topic.id) || this.#stopped) return;
    if (this.#rpc.era === "modern") {
      this.#settle(keyOf(topic), undefined);
      this.#listenSoon();
    } else if (topic.kind === "resource" && this.#standing.withdraw(keyOf(topic))) {
      const method = "resources/unsubscribe";
      const limit = timeoutFault(`No answer to ${method}`, "probeTimeout", this.#context.settings.probeTimeout);
      void this.#rpc
        .request(method, Body.of({ uri: topic.id }), limit)
        .then(({ failure }) => failure && this.#prober.want());
    }
  }

  /**
   * Sets a legacy server's log level, and resolves as `add` does. With no level, it stops asking. A modern server is
   * told the level with each call instead.
   */
  async setLogLevel(level: string | undefined): Promise<ResponseBody | undefined> {
    this.#standing.withdraw(LOG_LEVEL_KEY);
    if (level === undefined || this.#rpc.era !== "legacy" || !this.#context.catalog.declares("logging"))
      return undefined;
    return this.#standing.put(LOG_LEVEL_KEY, "logging/setLevel", { level });
  }

  /** Handles list changes and notifications about the streams themselves. Returns false for any other notification. */
  consume({ method, params }: Notification): boolean {
    if (method === "notifications/subscriptions/acknowledged") {
      const { resourceSubscriptions } = decodeObject(withinLimit(params.fields.get("notifications")));
      this.#acknowledged(ownId(params.meta.get(Meta.subscriptionId)), resourceSubscriptions);
      return true;
    }
    if (method === "notifications/cancelled" && this.#rpc.era === "modern") {
      const id = ownId(params.fields.get("requestId"));
      if (this.#streams.some((stream) => stream.id === id)) this.#rpc.cancel(id, "The server ended the stream");
      this.#ended(id, undefined);
      return true;
    }
    const changed = method.endsWith("/list_changed") ? KINDS.filter((kind) => listChangedMethod(kind) === method) : [];
    for (const kind of changed) this.#lister.markStale(kind, true);
    return changed.length > 0;
  }

  /** Topics that change together, as after a reconnect, share one new stream. */
  #listenSoon(): void {
    if (this.#willListen) return;
    this.#willListen = true;
    queueMicrotask(() => {
      this.#willListen = false;
      this.#listen();
    });
  }

  #listen(): void {
    if (this.#stopped) return;
    this.#timer.clear();
    const notifications = this.#filter();
    if (Object.keys(notifications).length === 0) {
      this.#closeOlderThan(Infinity);
      return;
    }
    // Streams must not pile up on a server that never acknowledges them.
    this.#closeOlderThan(this.#streams.at(-1)?.id ?? 0);
    const { clock, settings } = this.#context;
    const rpc = this.#rpc;
    const id = rpc.nextId();
    this.#streams.push({ id, openedAt: clock.now(), uris: [...this.#topics.resource] });
    if (this.#topics.resource.size + this.#topics.task.size > 0)
      this.#timer.scheduleBy(
        clock.now() + exponentialDelay(settings.probeTimeout, this.#unacknowledged++, MAX_ACKNOWLEDGE_MS),
      );
    rpc.send(id, "subscriptions/listen", paramsFor("modern", Body.of({ notifications }), rpc.profile), {
      answered: (answer) => this.#ended(id, { answer }),
      failed: (failure) => this.#ended(id, { failure }),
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

  /** `accepted` are the URIs that the server says it will report on. */
  #acknowledged(id: number, accepted: unknown): void {
    const stream = this.#streams.find((each) => each.id === id);
    if (!stream) return;
    if (this.#isLatest(stream)) {
      this.#timer.clear();
      this.#unacknowledged = 0;
      // A server may respell a URI, so only a shorter list shows that it has left some out.
      const kept = Array.isArray(accepted) && accepted.length < stream.uris.length ? new Set(accepted) : undefined;
      for (const uri of stream.uris.filter((each) => kept && !kept.has(each)))
        this.#settle(keyOf({ kind: "resource", id: uri }), DECLINED);
      this.#settleAll(undefined);
    }
    this.#closeOlderThan(id);
    if (this.#interrupted) for (const kind of KINDS) this.#lister.markStale(kind);
    this.#interrupted = false;
  }

  /** Whether the stream was opened for the topics as they are now. */
  #isLatest(stream: Stream): boolean {
    return stream === this.#streams.at(-1) && !this.#willListen;
  }

  #settle(key: string, refusal: ResponseBody | undefined): void {
    this.#waiting.get(key)?.(refusal);
    this.#waiting.delete(key);
  }

  #settleAll(refusal: ResponseBody | undefined): void {
    for (const key of this.#waiting.keys()) this.#settle(key, refusal);
  }

  #closeOlderThan(id: number): void {
    for (const stream of this.#streams) if (stream.id < id) this.#rpc.cancel(stream.id, "Replaced by a newer stream");
    this.#streams = this.#streams.filter((each) => each.id >= id);
  }

  #ended(id: number, outcome: Outcome | undefined): void {
    const stream = this.#streams.find((each) => each.id === id);
    if (!stream) return;
    const wasLatest = this.#isLatest(stream);
    this.#streams = this.#streams.filter((each) => each !== stream);
    if (!wasLatest) return;
    this.#timer.clear();
    const refusal = outcome && refusalIn(outcome, this.#context);
    if (refusal) this.#settleAll(refusal);
    const error = outcome?.answer?.error ?? outcome?.failure?.response?.error;
    if (error && readError(error).code === ErrorCode.methodNotFound) return;
    const now = this.#context.clock.now();
    if (now - stream.openedAt >= this.#context.settings.stableAfter) this.#reopens = 0;
    this.#timer.scheduleBy(now + retryDelay(this.#reopens++, outcome?.failure, false));
    this.#interrupted = true;
    this.#prober.want();
  }
}
