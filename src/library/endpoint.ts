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
import { decode, encode } from "../protocol/json.ts";
import { type Kind, LISTINGS } from "../protocol/listings.ts";
import type { Answer } from "../protocol/message.ts";
import { abortable } from "./abort.ts";
import type { Embedding } from "./embedding.ts";
import { UpkeepError } from "./errors.ts";
import { HostCall, resultOf } from "./host-call.ts";
import type { CallOptions } from "./options.ts";

type Arguments = Readonly<Record<string, unknown>>;
type ListOptions = Pick<CallOptions, "signal">;

/** What can be asked of one server, and of a fleet under its merged names. */
export abstract class Endpoint {
  readonly #embedding: Embedding;
  readonly #view: View;

  /** @internal */
  constructor(embedding: Embedding, view: View) {
    this.#embedding = embedding;
    this.#view = view;
  }

  /** A tool's own `isError` result is returned like any other. */
  async callTool(name: string, args: Arguments = {}, options: CallOptions = {}): Promise<CallToolResult> {
    return this.#send("tools/call", Body.EMPTY.with({ name: encode(name), arguments: encode(args) }), options);
  }

  async getPrompt(
    name: string,
    args?: Readonly<Record<string, string>>,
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

  /** Any request. A fleet can route only those that name a tool, prompt or resource. */
  async request<Result = Record<string, unknown>>(
    method: string,
    params: Arguments = {},
    options: CallOptions = {},
  ): Promise<Result> {
    return this.#send(method, Body.of(params), options);
  }

  /** Listings are whole and sorted, and stay as they are while a server is down. */
  listTools(options?: ListOptions): Promise<Tool[]> {
    return this.#list("tools", options);
  }

  listPrompts(options?: ListOptions): Promise<Prompt[]> {
    return this.#list("prompts", options);
  }

  listResources(options?: ListOptions): Promise<Resource[]> {
    return this.#list("resources", options);
  }

  listResourceTemplates(options?: ListOptions): Promise<ResourceTemplateType[]> {
    return this.#list("templates", options);
  }

  async #list<Item>(kind: Kind, { signal }: ListOptions = {}): Promise<Item[]> {
    const { client } = this.#embedding;
    const answer = await abortable(this.#view.list(kind, client, "modern"), signal);
    const [server] = this.#view.servers;
    if (answer.error && server) throw new UpkeepError(server.seenBy(client).whyUnlisted(kind));
    return decode(resultOf(answer).fields.get(LISTINGS[kind].field)) as Item[];
  }

  async #send<Result>(method: string, params: Body, options: CallOptions): Promise<Result> {
    const { signal, timeout, onProgress } = options;
    if (timeout !== undefined && !(timeout > 0))
      throw new RangeError("timeout must be a number of milliseconds above 0");
    const { client, logLevels } = this.#embedding;
    let route = this.#route(method, params);
    if (!("server" in route)) {
      await abortable(Promise.resolve(this.#view.catchUp(method, client)), signal);
      route = this.#route(method, params);
    }
    if (!("server" in route)) return decode(resultOf(route).json) as Result;
    signal?.throwIfAborted();
    const pool = route.server.poolFor(client);
    if ("cause" in pool) throw new UpkeepError(pool);
    const call = new HostCall(client, logLevels.get(route.server), onProgress);
    call.submit(pool, method, route.params, options);
    return decode(this.#view.resulted(method, route, resultOf(await call.answer), client).json) as Result;
  }

  #route(method: string, params: Body): Route | Answer {
    return this.#view.route(method, params, this.#embedding.client, "legacy");
  }
}
