import type { Timer } from "../../base/clock.ts";
import type { Connection } from "../connection/connection.ts";
import type { PoolContext } from "./context.ts";

/** The connections of one instance that a successor has replaced. Each has `drainTimeout` to finish its calls. */
export class Predecessors {
  readonly #context: PoolContext;
  readonly #close: (connection: Connection) => Promise<void>;
  readonly #gone: () => void;
  readonly #draining = new Map<Connection, Timer>();
  #closing = 0;

  constructor(context: PoolContext, close: (connection: Connection) => Promise<void>, gone: () => void) {
    this.#context = context;
    this.#close = close;
    this.#gone = gone;
  }

  get areGone(): boolean {
    return this.#draining.size === 0 && this.#closing === 0;
  }

  add(connection: Connection): void {
    const { clock, settings } = this.#context;
    connection.isReplaced = true;
    connection.quiesce();
    this.#draining.set(
      connection,
      clock.after(settings.drainTimeout, () => void this.#end(connection)),
    );
    this.freed(connection);
  }

  /** A call has left a connection. */
  freed(connection: Connection): void {
    if (connection.pendingCalls.size === 0 && this.#draining.has(connection)) void this.#end(connection);
  }

  /** The instance is closing all its connections. */
  clear(): void {
    for (const timer of this.#draining.values()) timer.cancel();
    this.#draining.clear();
  }

  async #end(connection: Connection): Promise<void> {
    this.#draining.get(connection)?.cancel();
    this.#draining.delete(connection);
    this.#closing++;
    await this.#close(connection);
    this.#closing--;
    this.#gone();
  }
}
