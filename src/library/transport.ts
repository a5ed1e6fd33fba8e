import { Gateway } from "../gateway/gateway.ts";
import type { Session } from "../gateway/session/session.ts";
import type { ResponseSink } from "../gateway/types.ts";
import { SingleView } from "../gateway/views/single.ts";
import { deliver } from "../gateway/wire/batch.ts";
import { decode, encode, type Json } from "../protocol/json.ts";
import { readClientInput } from "../protocol/message.ts";
import { EMBEDDING, embedSingle, SERVER } from "./embedding.ts";
import { Fleet } from "./fleet.ts";
import { runGuarded } from "./guarded.ts";
import { SupervisedServer } from "./server.ts";
import type { NamedServerConfig, UpkeepOptions } from "./types.ts";

type TransportOptions = Pick<UpkeepOptions, "logger">;

/** Fits the `Transport` of the official SDK, v1 and v2, and of `@ai-sdk/mcp`. */
export interface SupervisedTransport<Behind = SupervisedServer> {
  /** The server or fleet. It has the status and cause, for when the SDK's own timeout fires first. */
  readonly server: Behind;
  start(): Promise<void>;
  send(message: unknown): Promise<void>;
  /** Closes the server too, if the transport has made it from a config. */
  close(): Promise<void>;
  onmessage?: (message: unknown) => void;
  onerror?: (error: Error) => void;
  /** Called only when the transport, or its server or fleet, is closed: no failure ends the transport. */
  onclose?: () => void;
}

/** A transport with a supervised server behind it. The server starts at the client's first message. */
export function supervisedTransport(config: NamedServerConfig, options?: TransportOptions): SupervisedTransport;
/** A transport to a fleet's servers under their merged names, or to one running server. Closing it leaves them running. */
export function supervisedTransport<Behind extends Fleet | SupervisedServer>(
  running: Behind,
): SupervisedTransport<Behind>;
export function supervisedTransport(
  target: NamedServerConfig | Fleet | SupervisedServer,
  { logger }: TransportOptions = {},
): SupervisedTransport<Fleet | SupervisedServer> {
  if (target instanceof Fleet || target instanceof SupervisedServer) return new InProcessTransport(target, false);
  // `fleet.get` returns this for a mistyped name.
  if (target === undefined)
    throw new TypeError("supervisedTransport() takes a config, a Fleet or a server, and got undefined");
  const { embedding, server } = embedSingle(target, { logger });
  return new InProcessTransport(new SupervisedServer(embedding, server), true);
}

class InProcessTransport implements SupervisedTransport<Fleet | SupervisedServer> {
  readonly server: Fleet | SupervisedServer;
  onmessage?: (message: unknown) => void;
  onerror?: (error: Error) => void;
  onclose?: () => void;
  readonly #gateway: Gateway;
  readonly #session: Session;
  readonly #ownsServer: boolean;
  readonly #unlisten: () => void;
  #ended = false;

  readonly #sink: ResponseSink = {
    send: (json) => this.#emitMessage(json),
    end: (json) => json && this.#emitMessage(json),
  };

  constructor(behind: Fleet | SupervisedServer, ownsServer: boolean) {
    const embedding = behind[EMBEDDING];
    const server = behind instanceof Fleet ? undefined : behind[SERVER];
    const { fleet } = embedding;
    this.server = behind;
    this.#ownsServer = ownsServer;
    this.#gateway = new Gateway(fleet);
    this.#session = this.#gateway.openSession(
      server ? new SingleView(server, fleet.runtime.clock) : this.#gateway.view(),
    );
    this.#session.connect(this.#sink);
    this.#unlisten = embedding.closings.add(() => embedding.hasClosed(server) && this.#end());
    if (embedding.hasClosed(server)) this.#end();
  }

  async start(): Promise<void> {
    this.#assertOpen();
  }

  async send(message: unknown): Promise<void> {
    this.#assertOpen();
    const json = encode(message);
    const input = readClientInput(json);
    if (input.refusal === undefined) deliver(this.#session, input, this.#sink, json.length);
    else this.#emitMessage(input.refusal);
  }

  async close(): Promise<void> {
    this.#session.hangUp();
    if (this.#ownsServer) await this.server.close();
    else this.#end();
    // Callers expect `onclose` to have run.
    await new Promise(setImmediate);
  }

  #assertOpen(): void {
    if (this.#ended) throw new Error("The transport is closed. Make a new one with supervisedTransport().");
  }

  #end(): void {
    if (this.#ended) return;
    this.#ended = true;
    this.#unlisten();
    this.#session.close();
    this.#gateway.close();
    this.#nextTurn(() => this.onclose?.());
  }

  #emitMessage(json: Json): boolean {
    this.#nextTurn(() => this.onmessage?.(decode(json)));
    return true;
  }

  /** The SDK handles notifications a microtask later than answers, so each message gets a turn of its own. */
  #nextTurn(action: () => unknown): void {
    const report = (error: unknown) =>
      runGuarded(
        () => this.onerror?.(error instanceof Error ? error : new Error("A handler threw", { cause: error })),
        () => {},
      );
    setImmediate(() => runGuarded(action, report));
  }
}
