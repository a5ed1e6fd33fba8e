import type { Fault } from "../../lifecycle/cause.ts";
import type { Pool } from "../pool/pool.ts";

/** With `isolation: "client"`, the pool of each client that has made a call. */
export class ClientPools {
  readonly #pools = new Map<string, Pool>();
  readonly #dismiss: (pool: Pool) => void;

  constructor(dismiss: (pool: Pool) => void) {
    this.#dismiss = dismiss;
  }

  get pools(): Pool[] {
    return [...this.#pools.values()];
  }

  get(clientId: string): Pool | undefined {
    return this.#pools.get(clientId);
  }

  add(clientId: string, pool: Pool): void {
    this.#pools.set(clientId, pool);
  }

  /** Drops pools that are at rest, if it must. Returns the fault if that is not enough. */
  makeRoom(maxClients: number): Fault | undefined {
    for (const [id, pool] of this.#pools) if (this.#pools.size >= maxClients && pool.isAtRest) this.release(id);
    if (this.#pools.size < maxClients) return undefined;
    return {
      kind: "overloaded",
      message: `${maxClients} clients have an instance already (maxClients)`,
      hint: "Close a client, or raise maxClients.",
    };
  }

  release(clientId: string): void {
    const pool = this.#pools.get(clientId);
    if (!pool) return;
    this.#pools.delete(clientId);
    this.#dismiss(pool);
  }
}
