// A loopback server that a test answers by hand, and a transport to it that records what it reports.
import { once } from "node:events";
import { createServer, type IncomingMessage, type RequestListener, type ServerResponse } from "node:http";
import type { AddressInfo, Server, Socket } from "node:net";
import { text } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import type { Clock } from "../../src/base/clock.ts";
import type { Fault } from "../../src/lifecycle/cause.ts";
import { decode, encode } from "../../src/protocol/json.ts";
import type { Message } from "../../src/protocol/message.ts";
import type { openStreamable } from "../../src/transports/http/streamable.ts";
import type { RequestFailure, TransportOptions } from "../../src/transports/transport.ts";

export const SSE = { "content-type": "text/event-stream" };
export const JSON_TYPE = { "content-type": "application/json" };

export const call = (id: number, method = "tools/call", params = {}) => encode({ jsonrpc: "2.0", id, method, params });
export const note = (method = "notifications/initialized") => encode({ jsonrpc: "2.0", method });
export const answer = (id: number, result = {}) => JSON.stringify({ jsonrpc: "2.0", id, result });
export const event = (data: string, id?: string) => `${id ? `id: ${id}\n` : ""}data: ${data}\n\n`;

/** A queue in order of arrival. `next` waits for the first item that has not been taken. */
class Inbox<T> {
  readonly all: T[] = [];
  #taken = 0;
  #wake = () => {};

  add(item: T): void {
    this.all.push(item);
    this.#wake();
  }

  async next(): Promise<T> {
    while (this.#taken === this.all.length) {
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
    }
    return this.all[this.#taken++] as T;
  }
}

/** The clock stands still until a test moves it. */
class HandClock implements Clock {
  readonly #timers = new Set<{ at: number; action: () => void }>();
  #now = 0;

  now = () => this.#now;
  date = () => Date.UTC(2030, 0, 1) + this.#now;

  after(delayMs: number, action: () => void) {
    const timer = { at: this.#now + delayMs, action };
    this.#timers.add(timer);
    return { cancel: () => void this.#timers.delete(timer) };
  }

  get pending(): number {
    return this.#timers.size;
  }

  advance(ms: number): void {
    this.#now += ms;
    for (const timer of [...this.#timers]) if (timer.at <= this.#now && this.#timers.delete(timer)) timer.action();
  }

  /** Waits for a timer that is due in exactly `ms`, and moves on to it. */
  async fire(ms: number): Promise<void> {
    await expect.poll(() => [...this.#timers].map(({ at }) => at - this.#now), { interval: 2 }).toContain(ms);
    this.advance(ms);
  }
}

export async function listen(server: Server) {
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => sockets.add(socket.on("close", () => sockets.delete(socket))));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(stop);
  const { port } = server.address() as AddressInfo;
  return { server, sockets, stop, port, url: `http://127.0.0.1:${port}/mcp` };
}

export const serve = (listener: RequestListener) => listen(createServer(listener));

export async function peer() {
  const requests = new Inbox<{ req: IncomingMessage; res: ServerResponse; body: string }>();
  const server = await serve((req, res) => {
    text(req).then(
      (body) => requests.add({ req, res, body }),
      () => res.destroy(),
    );
  });
  return { ...server, requests };
}

export function connect(open: typeof openStreamable, url: string, options: Partial<TransportOptions> = {}) {
  const clock = new HandClock();
  const seen = {
    messages: new Inbox<{ message: Message; stream: number | undefined; result: unknown }>(),
    failures: new Inbox<RequestFailure & { id: number }>(),
    ends: new Inbox<{ fault: Fault; unsent: readonly number[] }>(),
    probeRequests: new Inbox<true>(),
    noise: new Inbox<string>(),
  };
  const hooks = { onMessage() {} };
  const transport = open(
    { kind: "url", url, headers: { authorization: "Bearer token" }, transport: undefined },
    { clock, redact: (line) => line, maxMessageSize: 2 ** 26, closeTimeout: 4_000, ...options },
    {
      message(message, stream) {
        const result = message.kind === "response" ? decode(message.result?.json) : undefined;
        seen.messages.add({ message, stream, result });
        hooks.onMessage();
      },
      failed: (id, failure) => seen.failures.add({ id, ...failure }),
      ended: (fault, unsent) => seen.ends.add({ fault, unsent }),
      requestProbe: () => seen.probeRequests.add(true),
      output: (_, line) => seen.noise.add(line),
    },
  );
  onTestFinished(async () => {
    await transport.close(false);
    expect(clock.pending, "timers left after the close").toBe(0);
  });
  return { transport, clock, hooks, ...seen };
}

/** A peer, and a transport to it. */
export async function pair(open: typeof openStreamable, options?: Partial<TransportOptions>) {
  const server = await peer();
  return { ...server, ...connect(open, `${server.url}?key=hunter2`, options) };
}
