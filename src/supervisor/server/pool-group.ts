import type { ServerSpec } from "../../config/settings.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import type { Throttle } from "../../lifecycle/state.ts";
import { ServerHealth } from "../health/server-health.ts";
import type { PoolOptions } from "../pool/context.ts";
import type { Pool } from "../pool/pool.ts";
import { type PoolsOwner, ServerPools } from "./pools.ts";

/** What a group needs of its server. */
export interface GroupOwner extends Omit<PoolsOwner, "createPool"> {
  createPool(options: PoolOptions, group: PoolGroup): Pool;
  changed(): void;
  /** Returns the reason if a pool may not start now. */
  refuseStart?(pool: Pool): Fault | undefined;
}

/**
 * The pools that reach a server with the same credentials, and so share its rate limit and its health. A server has one
 * group, and one more for each set of values if its entry uses `${caller:NAME}`.
 */
export class PoolGroup {
  readonly health: ServerHealth;
  readonly pools: ServerPools;
  /** The last Retry-After. It applies to every instance of the group, even those that are yet to be made. */
  #throttle: Throttle | undefined;
  readonly #owner: GroupOwner;

  constructor(spec: ServerSpec, owner: GroupOwner) {
    this.#owner = owner;
    this.health = new ServerHealth(owner.changed);
    this.pools = new ServerPools(spec, { ...owner, createPool: (options) => this.#createPool(options) });
  }

  get all(): Pool[] {
    return [this.pools.default, ...this.pools.scoped];
  }

  open(): void {
    this.pools.default.open({ needsCatalog: this.pools.needsCatalog });
  }

  close(): void {
    this.pools.close();
    for (const pool of this.all) this.#owner.closePool(pool);
  }

  throttle(throttle: Throttle): void {
    if (throttle.until > (this.#throttle?.until ?? -Infinity)) this.#throttle = throttle;
    this.#applyThrottle(throttle, this.all);
  }

  forgetThrottle(): void {
    this.#throttle = undefined;
  }

  #createPool(options: PoolOptions): Pool {
    const { refuseStart } = this.#owner;
    const pool: Pool = this.#owner.createPool(
      { ...options, refuseStart: refuseStart && (() => refuseStart(pool)) },
      this,
    );
    this.health.watch(pool);
    if (this.#throttle) this.#applyThrottle(this.#throttle, [pool]);
    return pool;
  }

  #applyThrottle(throttle: Throttle, pools: readonly Pool[]): void {
    if (throttle.until <= this.#owner.clock.now()) return;
    for (const instance of pools.flatMap(({ instances }) => instances)) instance.handle(throttle);
  }
}
