import type { Fault } from "../../lifecycle/cause.ts";
import { decode, type Json } from "../../protocol/json.ts";
import type { Message } from "../../protocol/message.ts";
import { DeferredTransport } from "../../transports/stdio/deferred.ts";
import { Outbox } from "../../transports/stdio/outbox.ts";
import { StdoutReader } from "../../transports/stdio/reader.ts";
import type { Transport, TransportEvents, TransportOptions } from "../../transports/transport.ts";
import { FROZEN } from "../connect.ts";
import { killDaemon } from "../stop.ts";
import { DAEMON_NOTIFICATION, type DaemonNotification } from "../wire.ts";
import { type Attached, type AttachOptions, attachToDaemon, logHint } from "./handshake.ts";

export interface DaemonEvents extends TransportEvents {
  onNotification(notification: DaemonNotification): void;
}

const ENDED: Fault = { kind: "stream-closed", message: "The upkeep daemon ended" };
const BUFFER_FULL: Fault = { kind: "overloaded", message: "Too many messages are waiting for the upkeep daemon" };

/** Opens a transport to the daemon, which is started if necessary. Closing it leaves the daemon running. */
export function openDaemon(target: AttachOptions, options: TransportOptions, events: DaemonEvents): Transport {
  return new DeferredTransport(async (signal) => {
    const daemon = await attachToDaemon(target, signal);
    return () => {
      events.onNotification({ kind: "terms", ...daemon.settings });
      return new DaemonTransport(daemon, target.home, options, events);
    };
  }, events);
}

/** Messages are framed as on stdio. Unlike a stdio server, the process at the other end is not stopped on close. */
class DaemonTransport implements Transport {
  readonly name = "stdio";
  readonly hasSession = false;
  readonly pid: number;

  readonly #daemon: Attached;
  readonly #events: DaemonEvents;
  readonly #outbox: Outbox;
  #closed = false;

  constructor(daemon: Attached, home: string, options: TransportOptions, events: DaemonEvents) {
    const { claim, socket, closed } = daemon;
    this.pid = claim.pid;
    this.#daemon = daemon;
    this.#events = events;
    this.#outbox = new Outbox(socket);
    const reader = new StdoutReader(options, {
      message: (message) => this.#receive(message),
      unreadable: (id, fault) => this.#closed || events.failed(id, { fault, delivery: "unknown" }),
      noise: (line) => events.output("noise", line),
    });
    socket.on("data", (chunk: Buffer) => reader.push(chunk)).resume();
    void closed.then(async (ending) => {
      // A frozen daemon is killed before any call is replayed, or it might wake and run that call too. If it survives,
      // the next connection attempt reports that.
      if (ending === "frozen") await killDaemon(claim, options.clock).catch(() => {});
      this.#end({ ...(ending === "frozen" ? FROZEN : ENDED), hint: logHint(home) });
    });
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
    this.#daemon.socket.destroy();
    await this.#daemon.closed;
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
