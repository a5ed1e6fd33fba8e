import { type Fault, faultOf } from "../../lifecycle/cause.ts";
import type { Json } from "../../protocol/json.ts";
import type { ProcessEvidence, Transport, TransportEvents } from "../transport.ts";

export const CLOSED: Fault = { kind: "stream-closed", message: "The connection has been closed" };

/** Resolves to the function that spawns the process. That function is not called once the signal has been aborted. */
export type Preparation = (signal: AbortSignal) => Promise<() => Transport>;

/**
 * A transport whose process is spawned after an asynchronous preparation. Until then it queues the handshake's
 * messages.
 */
export class DeferredTransport implements Transport {
  readonly name = "stdio";
  readonly hasSession = false;

  readonly #abort = new AbortController();
  readonly #requests = new Map<number, Json>();
  readonly #prepared: Promise<void>;
  #inner: Transport | undefined;

  constructor(prepare: Preparation, events: TransportEvents) {
    const { signal } = this.#abort;
    this.#prepared = prepare(signal)
      .then((open) => {
        if (signal.aborted) return;
        this.#inner = open();
        for (const [id, json] of this.#requests) this.#inner.request(id, json);
        this.#requests.clear();
      })
      .catch((error) => {
        if (!signal.aborted) events.ended(faultOf(error), [...this.#requests.keys()]);
      });
  }

  get pid(): number | undefined {
    return this.#inner?.pid;
  }

  get process(): ProcessEvidence | undefined {
    return this.#inner?.process;
  }

  request(id: number, json: Json): void {
    if (this.#inner) this.#inner.request(id, json);
    else this.#requests.set(id, json);
  }

  post(json: Json): Promise<Fault | undefined> {
    return this.#inner?.post(json) ?? this.#prepared.then(() => this.#inner?.post(json) ?? CLOSED);
  }

  abandon(id: number): boolean {
    this.#requests.delete(id);
    return this.#inner?.abandon(id) ?? false;
  }

  setProtocolVersion(): void {}

  listen(): void {}

  stderrTail(): string {
    return this.#inner?.stderrTail() ?? "";
  }

  clearStderrTail(): void {
    this.#inner?.clearStderrTail();
  }

  close(graceful: boolean): Promise<void> {
    this.#abort.abort();
    return this.#inner?.close(graceful) ?? this.#prepared;
  }
}
