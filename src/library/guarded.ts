import type { LogFields, Logger } from "../base/logger.ts";

/** Runs the host's code so that neither a throw nor a rejection can reach the supervisor, or end the process. */
export function runGuarded(action: () => unknown, onError: (error: unknown) => void): void {
  try {
    const result = action();
    if (result instanceof Promise) result.catch(onError);
  } catch (error) {
    onError(error);
  }
}

export function guardedLogger(logger: Logger): Logger {
  const at = (level: keyof Logger) => (message: string, fields?: LogFields) =>
    runGuarded(
      () => logger[level](message, structuredClone(fields)),
      () => {},
    );
  return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}
