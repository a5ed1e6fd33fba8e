import type { Logger } from "../../base/logger.ts";
import { openLog } from "../../host/logs/logger.ts";

/** A short command has no log, so its warnings and audit lines go to stderr. */
export const commandLogger = (): Logger => openLog(process.stderr, { logFormat: "pretty", logLevel: "warn" });
