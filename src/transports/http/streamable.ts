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
  return new StreamableConnection(new HttpClient(launch, options, events));
}

class StreamableConnection implements Transport, RpcPostOwner {
  readonly name = "http";
  readonly pid = undefined;
  readonly link: HttpClient;
  readonly #posts: Posts;
  /** The map survives a close, so that `abandon` can still tell what was sent. */
  readonly #calls = new Map<number, RpcPost>();
  #listenStream: ListenStream | undefined;
  #hasSession = false;
  #agreed = false;
  #closed: Promise<void> | undefined;

  constructor(link: HttpClient) {
    this.link = link;
    this.#posts = new Posts(link, (exchange) => exchange.start());
  }

  get hasSession(): boolean {
    return this.#hasSession;
  }

  request(id: number, json: Json, headers?: Headers): void {
    if (this.link.muted) return;
    // Every modern request names its method in a header, and a legacy connection begins with `initialize`.
    const isInitialize = !this.#agreed && headers?.["mcp-method"] === undefined;
    const onAccepted = isInitialize ? (head: Head) => this.#joinSession(head) : undefined;
    this.#calls.set(id, new RpcPost(this, id, json, { headers, resumable: this.#agreed, onAccepted }));
  }

  settled(id: number): void {
    this.#calls.delete(id);
  }

  post(json: Json, headers?: Headers): Promise<Fault | undefined> {
    return this.#posts.send(json, headers);
  }

  abandon(id: number): boolean {
    const call = this.#calls.get(id);
    this.#calls.delete(id);
    return call?.cancel() ?? true;
  }

  agree(protocolVersion: string): void {
    this.#agreed = true;
    this.link.setHeader("mcp-protocol-version", protocolVersion);
  }

  listen(): void {
    if (!this.link.muted) this.#listenStream ??= new ListenStream(this.link);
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
    this.link.setHeader("mcp-session-id", session);
  }

  async #close(graceful: boolean): Promise<void> {
    this.link.mute();
    this.#listenStream?.stop();
    for (const call of this.#calls.values()) call.cancel();
    if (graceful) {
      await this.#posts.flush();
      if (this.#hasSession) await this.#leaveSession();
    }
    this.#posts.failAll();
    await this.link.destroy();
  }

  /** The DELETE is best effort: the session is over whatever the server answers. */
  async #leaveSession(): Promise<void> {
    const { clock, closeTimeout } = this.link.options;
    const answered = new Promise((resolve) => this.link.delete({ accepted: resolve, failed: resolve }).start());
    await within(clock, closeTimeout / 2, answered);
  }
}
