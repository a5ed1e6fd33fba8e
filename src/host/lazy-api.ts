import type { RequestListener } from "node:http";
import { sendJson } from "../admin/respond.ts";
import type { Listeners } from "../base/listeners.ts";
import type { Logger } from "../base/logger.ts";
import type { Fleet } from "../supervisor/fleet.ts";

/** The admin API, loaded at its first request: many processes are never asked. `shutdown` ends its streams. */
export function lazyAdminApi(fleet: Fleet, logger: Logger, shutdown: Listeners): RequestListener {
  let api: Promise<RequestListener> | undefined;
  return (request, response) => {
    api ??= import("../admin/api.ts").then(({ adminApi }) => adminApi(fleet, logger, shutdown));
    api
      .then((handle) => handle(request, response))
      .catch((error) => {
        logger.error("The admin API failed", { error: String(error) });
        if (response.headersSent) response.destroy();
        else sendJson(response, 500, { error: "upkeep failed; its log has the details." });
      });
  };
}
