import { within } from "../../base/clock.ts";
import type { UrlLaunch } from "../../config/settings.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import type { Json } from "../../protocol/json.ts";
import type { Headers, HttpSession, Transport, TransportEvents, TransportOptions } from "../transport.ts";
import { HttpClient } from "./client.ts";
import { type Head, headerOf } from "./head.ts";
import { ListenStream, type ListenStreamOwner } from "./listen-stream.ts";
import { Posts } from "./posts.ts";
import { mayPass } from "./reconnect.ts";
import { RpcPost, type RpcPostOwner } from "./rpc-post.ts";

/** Opens Streamable HTTP, in either era. The transport depends on no single socket, so it never reports `ended`. */
export function openStreamable(launch: UrlLaunch, options: TransportOptions, events: TransportEvents): Transport {
  return new StreamableTransport(new HttpClient(launch, options, events));
}

class StreamableTransport implements Transport, RpcPostOwner, ListenStreamOwner {
  readonly name = "http";
  readonly pid = undefined;
  readonly client: HttpClient;
  listenStream: ListenStream | undefined;
  readonly #posts: Posts;
  /** The map survives a close, so that `abandon` can still tell what was sent. */
  readonly #requests = new Map<number, RpcPost>();
  #session: string | undefined;
  #protocolVersion: string | undefined;
  #keepsSession = false;
  #closed: Promise<void> | undefined;

  constructor(client: HttpClient) {
    this.client = client;
    this.#posts = new Posts(client, (httpRequest) => httpRequest.start());
    const { session } = client.options;
    if (session) this.#join(session.id);
    if (session?.protocolVersion) this.setProtocolVersion(session.protocolVersion);
  }

  get hasSession(): boolean {
    return this.#session !== undefined;
  }

  get session(): HttpSession | undefined {
    const id = this.#session;
    return id === undefined ? undefined : { id, protocolVersion: this.#protocolVersion, cookies: this.client.cookies };
  }

  keepSession(): void {
    this.#keepsSession = true;
  }

  request(id: number, json: Json, headers?: Headers): void {
    if (this.client.muted) return;
    const resumable = this.#protocolVersion !== undefined;
    const onAccepted = this.#sessionListener(headers);
    this.#requests.set(id, new RpcPost(this, id, json, { headers, resumable, onAccepted }));
  }

  settled(id: number): void {
    this.#requests.delete(id);
  }

  answeredOnStream(id: number): void {
    if (!this.client.muted) this.#requests.get(id)?.answeredElsewhere();
  }

  unreadableOnStream(id: number, fault: Fault): void {
    this.#requests.get(id)?.lose(fault);
  }

  streamLost(fault: Fault): void {
    for (const request of [...this.#requests.values()]) request.streamLost(fault);
  }

  post(json: Json, headers?: Headers): Promise<Fault | undefined> {
    return this.#posts.send(json, headers, this.#sessionListener(headers));
  }

  abandon(id: number): boolean {
    const request = this.#requests.get(id);
    this.#requests.delete(id);
    return request?.cancel() ?? true;
  }

  setProtocolVersion(protocolVersion: string): void {
    this.#protocolVersion = protocolVersion;
    this.client.setHeader("mcp-protocol-version", protocolVersion);
  }

  listen(): void {
    if (!this.client.muted) this.listenStream ??= new ListenStream(this);
  }

  stderrTail(): string {
    return "";
  }

  clearStderrTail(): void {}

  close(graceful: boolean): Promise<void> {
    this.#closed ??= this.#close(graceful);
    return this.#closed;
  }

  /**
   * A server may name its session in the response to any legacy POST, and may replace it. A slow response that repeats
   * its own request's id must not undo that.
   */
  #sessionListener(headers: Headers | undefined): ((head: Head) => void) | undefined {
    // Every modern message names its method in a header.
    if (headers?.["mcp-method"] !== undefined) return undefined;
    const sent = this.#session;
    return (head) => {
      const session = headerOf(head, "mcp-session-id");
      if (session && session !== sent) this.#join(session);
    };
  }

  #join(session: string): void {
    this.#session = session;
    this.client.setHeader("mcp-session-id", session);
  }

  async #close(graceful: boolean): Promise<void> {
    this.client.mute();
    this.listenStream?.stop();
    for (const request of this.#requests.values()) request.cancel();
    if (graceful) {
      await this.#posts.flush();
      if (this.hasSession && !this.#keepsSession) await this.#leaveSession();
    }
    this.#posts.failAll();
    await this.client.destroy();
  }

  /** The session is over whatever the server answers, unless that says to try again later. */
  async #leaveSession(): Promise<void> {
    const { clock, closeTimeout } = this.client.options;
    const answered = new Promise<boolean>((resolve) =>
      this.client.delete({ accepted: () => resolve(true), failed: (failure) => resolve(!mayPass(failure)) }).start(),
    );
    if (await within(clock, closeTimeout / 2, answered)) this.#session = undefined;
  }
}
