import type { Fault } from "../../lifecycle/cause.ts";
import { decode, type Json } from "../../protocol/json.ts";
import type { Message } from "../../protocol/message.ts";
import { DeferredTransport } from "../../transports/stdio/deferred.ts";
import { Outbox } from "../../transports/stdio/outbox.ts";
import { StdoutReader } from "../../transports/stdio/reader.ts";
import type { Transport, TransportEvents, TransportOptions } from "../../transports/transport.ts";
import { FROZEN } from "../connect.ts";
import { evict } from "../stop.ts";
import { NOTICE, type Notice } from "../wire.ts";
import { type Attached, dial, logHint, type Visitor } from "./handshake.ts";

export interface DaemonEvents extends TransportEvents {
  noticed(notice: Notice): void;
}

const ENDED: Fault = { kind: "stream-closed", message: "The upkeep daemon ended" };
const BACKED_UP: Fault = { kind: "overloaded", message: "Too many messages are waiting for the upkeep daemon" };

/** A way to the daemon, which is started if need be. Closing it leaves the daemon running. */
export function openDaemon(visitor: Visitor, options: TransportOptions, events: DaemonEvents): Transport {
  return new DeferredTransport(async (signal) => {
    const daemon = await dial(visitor, signal);
    return () => {
      events.noticed({ kind: "terms", ...daemon.terms });
      return new DaemonConnection(daemon, visitor.home, options, events);
    };
  }, events);
}

/** The lines are those of stdio. The process at the other end is not ours to stop. */
class DaemonConnection implements Transport {
  readonly name = "stdio";
  readonly hasSession = false;
  readonly pid: number;

  readonly #daemon: Attached;
  readonly #events: DaemonEvents;
  readonly #outbox: Outbox;
  #over = false;

  constructor(daemon: Attached, home: string, options: TransportOptions, events: DaemonEvents) {
    const { claim, socket, closed } = daemon;
    this.pid = claim.pid;
    this.#daemon = daemon;
    this.#events = events;
    this.#outbox = new Outbox(socket);
    const reader = new StdoutReader(options, {
      message: (message) => this.#receive(message),
      unreadable: (id, fault) => this.#over || events.failed(id, { fault, delivery: "unknown" }),
      noise: (line) => events.output("noise", line),
    });
    socket.on("data", (chunk: Buffer) => reader.push(chunk)).resume();
    void closed.then(async (ending) => {
      // Before any call is repeated, or it might wake and run that call too. If it survives, the next dial says so.
      if (ending === "frozen") await evict(claim, options.clock).catch(() => {});
      this.#end({ ...(ending === "frozen" ? FROZEN : ENDED), hint: logHint(home) });
    });
  }

  request(id: number, json: Json): void {
    this.#outbox.request(id, json);
  }

  post(json: Json): Promise<Fault | undefined> {
    if (this.#over) return Promise.resolve(ENDED);
    return Promise.resolve(this.#outbox.post(json) ? undefined : BACKED_UP);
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

  /** The daemon cancels the calls of a client that has gone, so there is nothing to say first. */
  async close(): Promise<void> {
    this.#over = true;
    this.#outbox.halt();
    this.#daemon.socket.destroy();
    await this.#daemon.closed;
  }

  #receive(message: Message): void {
    if (this.#over) return;
    if (message.kind === "notification" && message.method === NOTICE)
      this.#events.noticed(decode(message.params.json) as Notice);
    else this.#events.message(message);
  }

  #end(fault: Fault): void {
    if (this.#over) return;
    this.#over = true;
    this.#outbox.halt();
    this.#events.ended(fault, this.#outbox.unsent());
  }
}
