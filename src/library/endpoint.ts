import type {
  CallToolResult,
  CompleteRequestParams,
  CompleteResult,
  GetPromptResult,
  Prompt,
  ReadResourceResult,
  Resource,
  ResourceTemplateType,
  Tool,
} from "@modelcontextprotocol/client";
import type { Route, View } from "../gateway/views/view.ts";
import { Body } from "../protocol/body.ts";
import { decode, encode, isObject } from "../protocol/json.ts";
import { type Kind, LISTINGS } from "../protocol/listings.ts";
import type { ResponseBody } from "../protocol/message.ts";
import type { Embedding } from "./embedding.ts";
import type { Emitter } from "./events.ts";
import { HostCall, resultOf, unsentError } from "./host-call.ts";
import type { CallOptions, Events, WaitOptions } from "./types.ts";

/** No interface is assignable to a `Record`, so any object but a list or a promise passes. */
type Arguments =
  Readonly<Record<string, unknown>> | (object & { readonly [Symbol.iterator]?: never; readonly then?: never });

/** The requests that one server and a fleet have in common. A fleet takes its servers' merged names. */
export abstract class Endpoint implements AsyncDisposable {
  readonly #embedding: Embedding;
  readonly #view: View;
  readonly #events: Emitter;

  /** @internal */
  constructor(embedding: Embedding, view: View, events: Emitter) {
    this.#embedding = embedding;
    this.#view = view;
    this.#events = events;
  }

  /** A tool's own `isError` result is returned like any other. */
  async callTool(name: string, args: Arguments = {}, options: CallOptions = {}): Promise<CallToolResult> {
    return this.#send("tools/call", Body.EMPTY.with({ name: encode(name), arguments: encode(args) }), options);
  }

  async getPrompt<Args extends object & { readonly [Name in keyof Args]: string }>(
    name: string,
    args?: Args,
    options: CallOptions = {},
  ): Promise<GetPromptResult> {
    return this.#send("prompts/get", Body.of({ name, arguments: args }), options);
  }

  async readResource(uri: string, options: CallOptions = {}): Promise<ReadResourceResult> {
    return this.#send("resources/read", Body.of({ uri }), options);
  }

  async complete(params: CompleteRequestParams, options: CallOptions = {}): Promise<CompleteResult> {
    return this.#send("completion/complete", Body.of(params), options);
  }

  /** Sends any request. A fleet can route only those that name a tool, prompt or resource. */
  async request<Result = Record<string, unknown>>(
    method: string,
    params: Arguments = {},
    options: CallOptions = {},
  ): Promise<Result> {
    return this.#send(method, Body.of(params), options);
  }

  /** Listings are whole and sorted, and stay as they are while a server is down. */
  listTools(options?: WaitOptions): Promise<Tool[]> {
    return this.#list("tools", options);
  }

  listPrompts(options?: WaitOptions): Promise<Prompt[]> {
    return this.#list("prompts", options);
  }

  listResources(options?: WaitOptions): Promise<Resource[]> {
    return this.#list("resources", options);
  }

  listResourceTemplates(options?: WaitOptions): Promise<ResourceTemplateType[]> {
    return this.#list("templates", options);
  }

  /** Returns the function that removes the listener. What a listener throws is logged, and harms nothing. */
  on<Event extends keyof Events>(event: Event, listener: (value: Events[Event]) => unknown): () => void {
    return this.#events.on(event, listener);
  }

  abstract close(): Promise<unknown>;

  async [Symbol.asyncDispose](): Promise<void> {
    await this.close();
  }

  async #list<Item>(kind: Kind, { signal }: WaitOptions = {}): Promise<Item[]> {
    signal?.throwIfAborted();
    this.#embedding.prepare(this.#view.servers);
    const answer = await this.#embedding.aborts.race(this.#view.list(kind, this.#embedding.host, "legacy"), signal);
    // Only the view of a single server fails to list.
    const pool = answer.error && this.#view.servers[0]?.poolSeenBy(this.#embedding.host);
    if (pool) throw unsentError(pool, pool.whyUnlisted(kind));
    return decode(resultOf(answer).fields.get(LISTINGS[kind].field)) as Item[];
  }

  async #send<Result>(method: string, given: Body, options: CallOptions): Promise<Result> {
    const { signal, timeout, onProgress, _meta } = options;
    if (timeout !== undefined && !(typeof timeout === "number" && timeout > 0))
      throw new RangeError("timeout must be a number of milliseconds above 0");
    if (_meta !== undefined && !isObject(_meta)) throw new TypeError("_meta must be an object");
    const params = _meta ? given.withMeta(Object.fromEntries(Body.of({ _meta }).meta)) : given;
    signal?.throwIfAborted();
    let route = this.#route(method, params);
    if (!("server" in route)) {
      await this.#embedding.aborts.race(Promise.resolve(this.#view.catchUp(method, this.#embedding.host)), signal);
      signal?.throwIfAborted();
      route = this.#route(method, params);
    }
    if (!("server" in route)) return decode(resultOf(route).json) as Result;
    const call = new HostCall(this.#embedding.clientOf(route.server), onProgress);
    call.submit(this.#embedding.poolOf(route.server), method, route.params, options, this.#embedding.aborts);
    return decode(this.#view.resulted(method, route, resultOf(await call.answer), this.#embedding.host).json) as Result;
  }

  #route(method: string, params: Body): Route | ResponseBody {
    return this.#view.route(method, params, this.#embedding.host, "legacy");
  }
}
