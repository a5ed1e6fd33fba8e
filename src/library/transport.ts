import { Gateway } from "../gateway/gateway.ts";
import type { Session } from "../gateway/session/session.ts";
import type { ResponseSink } from "../gateway/types.ts";
import { SingleView } from "../gateway/views/single.ts";
import { deliver } from "../gateway/wire/batch.ts";
import { decode, encode, type Json } from "../protocol/json.ts";
import { readClientInput } from "../protocol/message.ts";
import { embedSingle } from "./embedding.ts";
import { runGuarded } from "./guarded.ts";
import { SupervisedServer } from "./server.ts";
import type { NamedServerConfig, UpkeepOptions } from "./types.ts";

/** Fits the `Transport` of the official SDK, v1 and v2, and of `@ai-sdk/mcp`. */
export interface SupervisedTransport {
  /** The server's status and cause, for when the SDK's own timeout fires first. */
  readonly server: SupervisedServer;
  start(): Promise<void>;
  send(message: unknown): Promise<void>;
  /** Closes the server too. */
  close(): Promise<void>;
  onmessage?: (message: unknown) => void;
  onerror?: (error: Error) => void;
  /** Called only when the transport or its server is closed: no failure of the server ends the transport. */
  onclose?: () => void;
}

/** A transport with a supervised server behind it. The server starts at the client's first message. */
export function supervisedTransport(
  config: NamedServerConfig,
  { logger }: Pick<UpkeepOptions, "logger"> = {},
): SupervisedTransport {
  return new InProcessTransport(config, logger);
}

class InProcessTransport implements SupervisedTransport {
  readonly server: SupervisedServer;
  onmessage?: (message: unknown) => void;
  onerror?: (error: Error) => void;
  onclose?: () => void;
  readonly #gateway: Gateway;
  readonly #session: Session;
  #ended = false;

  readonly #sink: ResponseSink = {
    send: (json) => this.#emitMessage(json),
    end: (json) => json && this.#emitMessage(json),
  };

  constructor(config: NamedServerConfig, logger: UpkeepOptions["logger"]) {
    const { embedding, server } = embedSingle(config, { logger });
    this.server = new SupervisedServer(embedding, server);
    this.#gateway = new Gateway(embedding.fleet);
    this.#session = this.#gateway.openSession(new SingleView(server, embedding.fleet.runtime.clock));
    this.#session.connect(this.#sink);
    embedding.removals.add(() => this.#end());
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
    await this.server.close();
    // Callers expect `onclose` to have run.
    await new Promise(setImmediate);
  }

  #assertOpen(): void {
    if (this.#ended) throw new Error("The transport is closed. Make a new one with supervisedTransport().");
  }

  #end(): void {
    this.#ended = true;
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
