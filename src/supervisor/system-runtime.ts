import { join } from "node:path";
import { systemClock } from "../base/clock.ts";
import type { Logger } from "../base/logger.ts";
import { fileStore } from "../store/files.ts";
import { upkeepHome } from "../store/home.ts";
import type { Store } from "../store/store.ts";
import type { Runtime } from "./runtime.ts";

export interface SystemOptions {
  readonly logger: Logger;
  readonly cacheCatalogs?: boolean;
  /** Beside `UPKEEP_TOKEN`. */
  readonly secrets?: readonly string[];
}

export const systemStore = (): Store => fileStore(upkeepHome(process.env));

/** The real world, with the state in `UPKEEP_HOME`. Every fleet that runs real servers gets its runtime here. */
export function systemRuntime({ logger, cacheCatalogs = false, secrets = [] }: SystemOptions): Runtime {
  const home = upkeepHome(process.env);
  const store = systemStore();
  return {
    clock: systemClock,
    random: Math.random,
    logger,
    store: cacheCatalogs ? store : undefined,
    logins: { store, defaultConfig: join(home, "config.json") },
    secrets: [...secrets, process.env.UPKEEP_TOKEN ?? ""],
  };
}
