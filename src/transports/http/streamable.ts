import { within } from "../../base/clock.ts";
import type { UrlLaunch } from "../../config/settings.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import type { Json } from "../../protocol/json.ts";
import type { Headers, Transport, TransportEvents, TransportOptions } from "../transport.ts";
import { HttpClient } from "./client.ts";
import { type Head, headerOf } from "./head.ts";
import { ListenStream } from "./listen-stream.ts";
import { Posts } from "./posts.ts";
import { RpcPost, type RpcPostOwner } from "./rpc-post.ts";

/** Opens Streamable HTTP, in either era. The transport depends on no single socket, so it never reports `ended`. */
export function openStreamable(launch: UrlLaunch, options: TransportOptions, events: TransportEvents): Transport {
  return new StreamableTransport(new HttpClient(launch, options, events));
}

class StreamableTransport implements Transport, RpcPostOwner {
  readonly name = "http";
  readonly pid = undefined;
  readonly client: HttpClient;
  readonly #posts: Posts;
  /** The map survives a close, so that `abandon` can still tell what was sent. */
  readonly #requests = new Map<number, RpcPost>();
  #listenStream: ListenStream | undefined;
  #hasSession = false;
  #hasProtocolVersion = false;
  #closed: Promise<void> | undefined;

  constructor(client: HttpClient) {
    this.client = client;
    this.#posts = new Posts(client, (httpRequest) => httpRequest.start());
  }

  get hasSession(): boolean {
    return this.#hasSession;
  }

  request(id: number, json: Json, headers?: Headers): void {
    if (this.client.muted) return;
    // Every modern request names its method in a header, and a legacy connection begins with `initialize`.
    const isInitialize = !this.#hasProtocolVersion && headers?.["mcp-method"] === undefined;
    const onAccepted = isInitialize ? (head: Head) => this.#joinSession(head) : undefined;
    this.#requests.set(id, new RpcPost(this, id, json, { headers, resumable: this.#hasProtocolVersion, onAccepted }));
  }

  settled(id: number): void {
    this.#requests.delete(id);
  }

  post(json: Json, headers?: Headers): Promise<Fault | undefined> {
    return this.#posts.send(json, headers);
  }

  abandon(id: number): boolean {
    const request = this.#requests.get(id);
    this.#requests.delete(id);
    return request?.cancel() ?? true;
  }

  setProtocolVersion(protocolVersion: string): void {
    this.#hasProtocolVersion = true;
    this.client.setHeader("mcp-protocol-version", protocolVersion);
  }

  listen(): void {
    if (!this.client.muted) this.#listenStream ??= new ListenStream(this.client);
  }

  stderrTail(): string {
    return "";
  }

  clearStderrTail(): void {}

  close(graceful: boolean): Promise<void> {
    this.#closed ??= this.#close(graceful);
    return this.#closed;
  }

  #joinSession(head: Head): void {
    const session = headerOf(head, "mcp-session-id");
    if (!session) return;
    this.#hasSession = true;
    this.client.setHeader("mcp-session-id", session);
  }

  async #close(graceful: boolean): Promise<void> {
    this.client.mute();
    this.#listenStream?.stop();
    for (const request of this.#requests.values()) request.cancel();
    if (graceful) {
      await this.#posts.flush();
      if (this.#hasSession) await this.#leaveSession();
    }
    this.#posts.failAll();
    await this.client.destroy();
  }

  /** The DELETE is best effort: the session is over whatever the server answers. */
  async #leaveSession(): Promise<void> {
    const { clock, closeTimeout } = this.client.options;
    const answered = new Promise((resolve) => this.client.delete({ accepted: resolve, failed: resolve }).start());
    await within(clock, closeTimeout / 2, answered);
  }
}
