// What the daemon serves. Only the contender that has won loads this file, and with it the config parsers.

import type { Logger } from "../../base/logger.ts";
import { loadConfig } from "../../config/load.ts";
import type { Environment } from "../../config/variables/environment.ts";
import { Gateway } from "../../gateway/gateway.ts";
import { openControlSocket } from "../../host/control/socket.ts";
import { keepLogs } from "../../host/logs/files.ts";
import { followConfig } from "../../host/reload.ts";
import { systemRuntime } from "../../host/runtime.ts";
import { Fleet } from "../../supervisor/fleet.ts";

export interface Service {
  readonly gateway: Gateway;
  reload(): Promise<void>;
  close(): Promise<void>;
}

/** Throws a `ConfigError`, having started nothing, if the config can't be used. */
export async function openService(home: string, file: string, env: Environment, logger: Logger): Promise<Service> {
  const { servers, settings, warnings } = await loadConfig(file, env);
  for (const warning of warnings) logger.warn(warning);
  const fleet = new Fleet(settings, systemRuntime({ logger, cacheCatalogs: true, storeUrl: settings.store }), {
    placed: true,
  });
  const gateway = new Gateway(fleet);
  for (const spec of servers) keepLogs(fleet.add(spec), home);
  const config = followConfig(fleet, file, { env, logger });
  const control = await openControlSocket(fleet, { home, command: "daemon", logger });
  return {
    gateway,
    reload: () => config.reload(),
    async close() {
      await config.close();
      await fleet.close();
      gateway.close();
      await control.close();
    },
  };
}
