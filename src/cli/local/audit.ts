import { systemClock } from "../../base/clock.ts";
import { ConfigError } from "../../config/error.ts";
import { type AuditEntry, LOCAL_CALLER } from "../../supervisor/audit.ts";
import { warn } from "../view/print.ts";
import { type ConfigFlags, findConfig } from "./config.ts";
import { commandLogger } from "./logger.ts";

/** An action that throws has failed, and so has one whose `ok` is false. */
type Action = Pick<AuditEntry, "action" | "server" | "name"> & { readonly ok?: boolean };

/** Runs a command's action, and records it if the config has `audit`. `describe` gets no result if `work` throws. */
export async function audited<T>(
  flags: ConfigFlags,
  work: () => Promise<T>,
  describe: (result?: T) => Action,
): Promise<T> {
  const log = await openAudit(flags);
  const startedAt = systemClock.now();
  let result: T | undefined;
  let hasThrown = true;
  try {
    result = await work();
    hasThrown = false;
    return result;
  } finally {
    const { ok = !hasThrown, ...action } = describe(result);
    log?.record({
      ...action,
      caller: LOCAL_CALLER,
      outcome: ok ? "ok" : "failed",
      durationMs: systemClock.now() - startedAt,
    });
    await log?.close();
  }
}

/** A log that can't be opened must not keep anyone from revoking a token. */
async function openAudit(flags: ConfigFlags) {
  const target = (await findConfig(flags))?.settings.audit;
  if (target === undefined) return undefined;
  const { AuditLog } = await import("../../history/audit/log.ts");
  try {
    return new AuditLog(target, { clock: systemClock, logger: commandLogger() });
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    warn(`${error.message}, so this is not recorded. ${error.hint}`);
    return undefined;
  }
}
