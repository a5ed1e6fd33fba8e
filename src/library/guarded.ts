import type { LogFields, Logger } from "../base/logger.ts";

export const messageOf = (error: unknown): string =>
  error instanceof Error ? error.message : "Something other than an Error was thrown";

/** Runs the host's code so that neither a throw nor a rejection can reach the supervisor, or end the process. */
export function runGuarded(action: () => unknown, onError: (error: unknown) => void): void {
  try {
    const result = action();
    if (result) Promise.resolve(result).catch(onError);
  } catch (error) {
    onError(error);
  }
}

/** Wraps a listener of the host's, so that what it throws is only logged. */
export function guard<T>(listener: (value: T) => unknown, logger: Logger): (value: T) => void {
  if (typeof listener !== "function") throw new TypeError("A listener must be a function");
  return (value) =>
    runGuarded(
      () => listener(value),
      (error) => logger.warn("A listener threw", { error: messageOf(error) }),
    );
}

export function guardedLogger(logger: Logger): Logger {
  const at = (level: Exclude<keyof Logger, "raw">) => (message: string, fields?: LogFields) =>
    runGuarded(
      // `console` would print an undefined argument.
      () => (fields ? logger[level](message, structuredClone(fields)) : logger[level](message)),
      () => {},
    );
  return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}
