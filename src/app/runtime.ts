import { systemClock } from "../base/clock.ts";
import type { Logger } from "../base/logger.ts";
import { secretsOfStore } from "../config/store-url.ts";
import { fileStore } from "../store/files.ts";
import { ownConfigFile, upkeepHome } from "../store/home.ts";
import { redisOnDemand } from "../store/redis-on-demand.ts";
import type { Store } from "../store/store.ts";
import type { Runtime } from "../supervisor/runtime.ts";

export interface SystemOptions {
  readonly logger: Logger;
  /** Whether catalogs, pins and named tokens are kept in the store. OAuth logins always are. */
  readonly persistent?: boolean;
  /** Values to mask, in addition to `UPKEEP_TOKEN`. */
  readonly secrets?: readonly string[];
  /** The config's `store`. */
  readonly storeUrl?: string;
}

export const systemStore = (url: string | undefined): Store =>
  url === undefined ? fileStore(upkeepHome(process.env)) : redisOnDemand(url, systemClock, Math.random);

/** The real clock, randomness and store. Every fleet that runs real servers gets its runtime here. */
export function systemRuntime(
  { logger, persistent = false, secrets = [], storeUrl }: SystemOptions,
  store = systemStore(storeUrl),
): Runtime {
  const home = upkeepHome(process.env);
  return {
    clock: systemClock,
    random: Math.random,
    logger,
    store: persistent ? store : undefined,
    logins: { store, defaultConfig: ownConfigFile(home) },
    home,
    secureContexts: new WeakMap(),
    secrets: [...secrets, ...secretsOfStore(storeUrl), process.env.UPKEEP_TOKEN ?? ""],
  };
}
