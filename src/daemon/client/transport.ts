import type { Fault } from "../../lifecycle/cause.ts";
import { decode, type Json } from "../../protocol/json.ts";
import type { Message } from "../../protocol/message.ts";
import { DeferredTransport } from "../../transports/stdio/deferred.ts";
import { Outbox } from "../../transports/stdio/outbox.ts";
import { StdoutReader } from "../../transports/stdio/reader.ts";
import type { Transport, TransportEvents, TransportOptions } from "../../transports/transport.ts";
import { FROZEN } from "../connect.ts";
import { DAEMON_NOTIFICATION, type DaemonNotification } from "../wire.ts";
import { type AttachOptions, attachToDaemon, type Channel, logHint } from "./handshake.ts";

export interface DaemonEvents extends TransportEvents {
  onNotification(notification: DaemonNotification): void;
}

const ENDED: Fault = { kind: "stream-closed", message: "The upkeep daemon ended" };
const BUFFER_FULL: Fault = { kind: "overloaded", message: "Too many messages are waiting for the upkeep daemon" };

/**
 * Opens a transport to the daemon, which is started if necessary. Closing it leaves the daemon running. If UPKEEP_HOME
 * can't hold a daemon's files, the servers run in this process until the transport is closed.
 */
export function openDaemon(target: AttachOptions, options: TransportOptions, events: DaemonEvents): Transport {
  return new DeferredTransport(async (signal) => {
    const found = await attachToDaemon(target, signal);
    const channel = typeof found === "string" ? await withoutDaemon(target, found) : found;
    if (signal.aborted) await channel.close();
    return () => {
      events.onNotification({ kind: "terms", ...channel.settings });
      return new DaemonTransport(channel, target.home, options, events);
    };
  }, events);
}

async function withoutDaemon(target: AttachOptions, code: string): Promise<Channel> {
  const channel = await (await import("./unshared.ts")).runUnshared(target);
  target.logger.warn(`${target.home} can't hold the daemon's files (${code}), so this client has servers of its own`, {
    hint: "To share them again, make room there or point UPKEEP_HOME at a folder that you can write to, and reconnect.",
  });
  return channel;
}

/** Messages are framed as on stdio. Unlike a stdio server, the process at the other end is not stopped on close. */
class DaemonTransport implements Transport {
  readonly name = "stdio";
  readonly hasSession = false;
  readonly pid: number;

  readonly #channel: Channel;
  readonly #events: DaemonEvents;
  readonly #outbox: Outbox;
  #closed = false;

  constructor(channel: Channel, home: string, options: TransportOptions, events: DaemonEvents) {
    this.pid = channel.pid;
    this.#channel = channel;
    this.#events = events;
    this.#outbox = new Outbox(channel.output);
    const reader = new StdoutReader(options, {
      message: (message) => this.#receive(message),
      unreadable: (id, fault) => this.#closed || events.failed(id, { fault, delivery: "unknown" }),
      noise: (line) => events.output("noise", line),
    });
    channel.input.on("data", (chunk: Buffer) => reader.push(chunk)).resume();
    void channel.closed.then((ending) => this.#end({ ...(ending === "frozen" ? FROZEN : ENDED), hint: logHint(home) }));
  }

  request(id: number, json: Json): void {
    this.#outbox.request(id, json);
  }

  post(json: Json): Promise<Fault | undefined> {
    if (this.#closed) return Promise.resolve(ENDED);
    return Promise.resolve(this.#outbox.post(json) ? undefined : BUFFER_FULL);
  }

  abandon(id: number): boolean {
    return !this.#outbox.withdraw(id);
  }

  setProtocolVersion(): void {}

  listen(): void {}

  stderrTail(): string {
    return "";
  }

  clearStderrTail(): void {}

  /** The daemon cancels the calls of a client that has disconnected, so no cancellations need to be sent. */
  async close(): Promise<void> {
    this.#closed = true;
    this.#outbox.halt();
    await this.#channel.close();
  }

  #receive(message: Message): void {
    if (this.#closed) return;
    if (message.kind === "notification" && message.method === DAEMON_NOTIFICATION)
      this.#events.onNotification(decode(message.params.json) as DaemonNotification);
    else this.#events.message(message);
  }

  #end(fault: Fault): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#outbox.halt();
    this.#events.ended(fault, this.#outbox.unsent());
  }
}
