import type { Logger } from "../base/logger.ts";
import type { AuditLog } from "../history/audit/log.ts";
import type { Runtime } from "../supervisor/runtime.ts";

/** Keeps a runtime's audit log in step with the setting. While that is unset, nothing is loaded. */
export class AuditSwitch {
  readonly #runtime: Runtime;
  readonly #logger: Logger;
  #log: AuditLog | undefined;

  constructor(runtime: Runtime, logger = runtime.logger) {
    this.#logger = logger;
    this.#runtime = runtime;
  }

  /** `target` is the config's `audit`. If it throws a `ConfigError`, nothing has changed. */
  async set(target: string | undefined): Promise<void> {
    if (target === undefined) return this.close();
    this.#log?.moveTo(target);
    this.#log ??= new (await import("../history/audit/log.ts")).AuditLog(target, {
      ...this.#runtime,
      logger: this.#logger,
    });
    this.#runtime.audit = this.#log;
  }

  async close(): Promise<void> {
    const log = this.#log;
    if (!log) return;
    this.#log = this.#runtime.audit = undefined;
    await log.close();
  }
}
