import { startUpkeep, type Upkeep } from "../../app/start.ts";
import { silentLogger } from "../../base/logger.ts";
import { DEFAULT_FLEET_SETTINGS } from "../../config/settings.ts";

/**
 * Runs no servers, and only watches a config that the daemon could not start with. Its control socket is how `status`
 * and the dashboard learn what is wrong.
 */
export async function startStandby(configFile: string): Promise<Upkeep> {
  const standby = await startUpkeep({
    command: "daemon",
    logger: silentLogger,
    settings: DEFAULT_FLEET_SETTINGS,
    servers: [],
    configFile: { path: configFile, includes: () => false },
  });
  await standby.reload?.();
  return standby;
}
