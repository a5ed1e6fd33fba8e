import { setCapped } from "../../base/capped.ts";
import type { Timer } from "../../base/clock.ts";
import { Listeners } from "../../base/listeners.ts";
import { Body } from "../../protocol/body.ts";
import { MODERN_VERSION } from "../../protocol/eras.ts";
import { detached, type Json } from "../../protocol/json.ts";
import {
  ErrorCode,
  errorAnswer,
  type Notification,
  type Request,
  type ResponseBody,
  readError,
} from "../../protocol/message.ts";
import { createdTask, relatedTask } from "../../protocol/tasks.ts";
import { ownId } from "../../transports/own-id.ts";
import type { Client, Recipient, ServerNotification, ServerRequest } from "../client.ts";
import type { PoolContext } from "../pool/context.ts";
import { ownAnswer, undeclaredExplainer } from "./client-profile.ts";
import type { PendingCall, PendingCalls } from "./pending-calls.ts";
import type { RpcClient } from "./rpc.ts";

const MAX_OPEN_REQUESTS = 256;
const MAX_TASKS = 10_000;
const ROOTS_WAIT_MS = 1_000;
/**
 * A server sends nothing to show that it has applied its roots. It is given a share of the time that it took to start,
 * since a busy machine slows both alike.
 */
const ROOTS_GRACE = { share: 0.2, minMs: 50, maxMs: 500 };

const NO_ROOTS: ResponseBody = { result: Body.of({ roots: [] }) };

const OWNER_UNCERTAIN =
  'upkeep can\'t tell which client this request is for, since the server is shared. Set isolation: "client" on it.';

/** A task outlives the call that made it, and so does its progress token. */
interface Task {
  readonly client: Client;
  readonly callId: number;
  readonly progressToken: Json | undefined;
}

interface OpenRequest {
  readonly request: ServerRequest;
  readonly timer: Timer;
  readonly paused: readonly PendingCall[];
  /** The call whose caller was given the request. */
  readonly via: PendingCall | undefined;
}

/** Takes a server's requests and notifications to the client that they are for, and to no other. */
export class ServerRequests {
  readonly #rpc: RpcClient;
  readonly #instance: number;
  readonly #context: PoolContext;
  readonly #pendingCalls: PendingCalls;
  readonly #openRequests = new Map<Json, OpenRequest>();
  readonly #tasks = new Map<string, Task>();
  readonly #closings = new Listeners();
  readonly #createdAt: number;
  #askedForRoots = false;
  #stopped = false;

  constructor(rpc: RpcClient, instance: number, context: PoolContext, pendingCalls: PendingCalls) {
    this.#rpc = rpc;
    this.#instance = instance;
    this.#context = context;
    this.#pendingCalls = pendingCalls;
    this.#createdAt = context.clock.now();
  }

  get awaitsClient(): boolean {
    return this.#openRequests.size > 0;
  }

  /** Notes the task that a result hands out, if it does. */
  noteTask({ id, call }: PendingCall, result: Body): void {
    // A modern task is polled or subscribed to, so its messages need no owner to be remembered.
    const taskId = this.#rpc.era === "legacy" ? createdTask(result) : undefined;
    if (taskId === undefined) return;
    const token = call.params.meta.get("progressToken");
    const task = { client: call.request.caller.client, callId: id, progressToken: token && detached(token) };
    setCapped(this.#tasks, detached(taskId), task, MAX_TASKS);
  }

  /** Notes the URLs that an error asks the caller to open, if it does. */
  noteError({ call }: PendingCall, error: Json): void {
    const { code, data } = readError(error);
    if (code === ErrorCode.urlElicitationRequired)
      this.#context.urlElicitations.addRequired(this.#instance, data, call.request.caller.client);
  }

  notified({ method, params }: Notification, stream: number | undefined): void {
    const notification = { server: this.#context.name, instance: this.#instance, method, params };
    if (method === "notifications/progress") {
      this.#progress(params);
    } else if (method === "notifications/cancelled") {
      const id = params.fields.get("requestId");
      if (id !== undefined) this.#close(id)?.onWithdrawn?.();
    } else if (method === "notifications/elicitation/complete") {
      this.#elicitationComplete(notification, stream);
    } else if (method === "notifications/resources/updated" || method === "notifications/tasks") {
      this.#context.broadcast(notification);
    } else {
      const { pendingCalls, client } = this.#ownerOf(method, params, stream);
      const recipient = pendingCalls[0]?.call.request.caller ?? client;
      if (recipient) recipient.notified(notification);
      else if (relatedTask(method, params) === undefined && !this.#pendingCalls.abandoned.has(stream))
        this.#context.broadcast(notification);
    }
  }

  asked({ id, method, params }: Request, stream: number | undefined): void {
    this.#askedForRoots ||= method === "roots/list";
    if (method === "roots/list") this.#closings.emit();
    const answer = ownAnswer(this.#context, method);
    if (answer) {
      this.#rpc.respond(id, answer);
      return;
    }
    const { pendingCalls, client } = this.#ownerOf(method, params, stream);
    const via = pendingCalls.find(({ serverRequests }) => serverRequests === 0) ?? pendingCalls[0];
    const recipient: Recipient | undefined = via?.call.request.caller ?? client;
    const owner = this.#context.owner();
    if (method === "roots/list" && !via && owner?.profile.protocolVersion === MODERN_VERSION) {
      // A modern client can be asked only within a call, so the server is told to ask again after the next one has.
      this.#context.traits.wantsRoots = true;
      this.#rpc.respond(id, NO_ROOTS);
    } else if (method === "roots/list" && !owner && this.#context.profile?.capabilities.includes('"roots"')) {
      this.#rpc.respond(id, NO_ROOTS);
    } else if (method === "roots/list" && !owner) {
      this.#refuse(
        id,
        ErrorCode.methodNotFound,
        'A shared server has no roots. Give it "roots" in the config, or set isolation: "client".',
      );
    } else if (!recipient) {
      this.#context.log.warn(`Refused a request from the server: ${OWNER_UNCERTAIN}`);
      this.#refuse(id, ErrorCode.internal, OWNER_UNCERTAIN);
    } else if (this.#openRequests.size >= MAX_OPEN_REQUESTS || this.#openRequests.has(id)) {
      this.#refuse(id, ErrorCode.invalidRequest, `That id is in use, or ${MAX_OPEN_REQUESTS} requests are unanswered`);
    } else {
      const asked = via?.call.request.caller.client ?? client;
      if (asked && method === "elicitation/create")
        this.#context.urlElicitations.add(this.#instance, params.string("elicitationId"), asked);
      recipient.asked(this.#open(id, method, params, pendingCalls, via));
    }
  }

  /** Tells the server that the roots have changed, and resolves once it has fetched them or has had its time. */
  async announceRoots(): Promise<void> {
    this.#askedForRoots = false;
    void this.#rpc.notify("notifications/roots/list_changed");
    await this.#closings.until(() => this.#askedForRoots || this.#stopped, this.#context.clock, ROOTS_WAIT_MS);
    await this.rootsDelivered();
  }

  /**
   * A server that asks for roots as it starts works on the wrong folders until it has them. Calls that have waited for
   * the start would always win that race, so the start waits a little.
   */
  async rootsDelivered(): Promise<void> {
    if (!this.#askedForRoots) return;
    const { clock } = this.#context;
    await this.#closings.until(() => this.#openRequests.size === 0, clock, ROOTS_WAIT_MS);
    const { share, minMs, maxMs } = ROOTS_GRACE;
    const graceMs = Math.min(Math.max((clock.now() - this.#createdAt) * share, minMs), maxMs);
    await this.#closings.until(() => this.#stopped, clock, graceMs);
  }

  /** Withdraws every open server request, since none outlives its connection. */
  stop(): void {
    for (const id of [...this.#openRequests.keys()]) this.#close(id)?.onWithdrawn?.();
    this.#tasks.clear();
    this.#stopped = true;
    this.#closings.emit();
  }

  /**
   * Whom a message is for: the calls of one client that it may belong to, or that client alone, or nobody if that is
   * uncertain.
   */
  #ownerOf(method: string, params: Body, stream: number | undefined): { pendingCalls: PendingCall[]; client?: Client } {
    const taskId = relatedTask(method, params);
    const taskOwner = taskId === undefined ? undefined : this.#tasks.get(taskId)?.client;
    const client = taskOwner ?? this.#context.owner();
    if (stream !== undefined) {
      const pending = this.#pendingCalls.get(stream);
      // A server with one session for all clients may speak of a task on any stream that is open.
      const isOwn = pending && (!taskOwner || taskOwner.id === pending.call.request.caller.client.id);
      return isOwn ? { pendingCalls: [pending] } : { pendingCalls: [], client };
    }
    const clientId = client?.id ?? this.#pendingCalls.soleClient();
    return { pendingCalls: clientId === undefined ? [] : this.#pendingCalls.of(clientId), client };
  }

  /** The stream and the calls in progress say nothing of whom it is for, since the user may finish at any time. */
  #elicitationComplete(notification: ServerNotification, stream: number | undefined): void {
    const id = notification.params.string("elicitationId");
    const asked = id === undefined ? [] : this.#context.urlElicitations.complete(this.#instance, id);
    const owner = this.#context.owner();
    for (const client of owner ? [owner] : asked) {
      // A client may have no stream open but that of a call.
      const calls = this.#pendingCalls.of(client.id);
      const via = calls.find((pending) => pending.id === stream) ?? calls[0];
      (via?.call.request.caller ?? client).notified(notification);
    }
  }

  #progress(params: Body): void {
    const id = ownId(params.fields.get("progressToken"));
    const pending = this.#pendingCalls.get(id);
    if (pending) this.#pendingCalls.renew(pending);
    else this.#pendingCalls.abandoned.renew(id);
    const task = pending ? undefined : [...this.#tasks.values()].find(({ callId }) => callId === id);
    const progressToken = pending ? pending.call.params.meta.get("progressToken") : task?.progressToken;
    if (progressToken === undefined) return;
    const notification = {
      server: this.#context.name,
      instance: this.#instance,
      method: "notifications/progress",
      params: params.with({ progressToken }),
    };
    (pending?.call.request.caller ?? task?.client)?.notified(notification);
  }

  #open(
    id: Json,
    method: string,
    params: Body,
    pendingCalls: readonly PendingCall[],
    via: PendingCall | undefined,
  ): ServerRequest {
    const { name: server, clock, settings } = this.#context;
    const answer = (reply: ResponseBody) => {
      if (this.#openRequests.get(id)?.request === request && this.#close(id)) this.#rpc.respond(id, reply);
    };
    const request: ServerRequest = {
      server,
      instance: this.#instance,
      method,
      params,
      answer,
      explainUndeclared: undeclaredExplainer(this.#context, method),
    };
    const timer = clock.after(settings.maxCallTime, () => {
      answer(errorAnswer(ErrorCode.internal, "The client did not answer within maxCallTime"));
      request.onWithdrawn?.();
    });
    for (const pending of pendingCalls) pending.pauses++;
    if (via) {
      via.serverRequests++;
      // The user's response belongs to this run of the call, so the call must not be replayed.
      via.repeatable &&= method === "roots/list";
    }
    this.#openRequests.set(id, { request, timer, paused: pendingCalls, via });
    return request;
  }

  #close(id: Json): ServerRequest | undefined {
    const open = this.#openRequests.get(id);
    if (!open) return undefined;
    this.#openRequests.delete(id);
    open.timer.cancel();
    this.#closings.emit();
    if (open.via) open.via.serverRequests--;
    for (const pending of open.paused) {
      if (--pending.pauses === 0 && pending.call.location === pending) this.#pendingCalls.renew(pending);
    }
    return open.request;
  }

  #refuse(id: Json, code: number, message: string): void {
    this.#rpc.respond(id, errorAnswer(code, message));
  }
}
