export type LogFields = Readonly<Record<string, unknown>>;

/** A server's failures are logged as `warn`; `error` is for upkeep's own faults. Callers redact what they pass. */
export interface Logger {
  debug(message: string, fields?: LogFields): void;
  info(message: string, fields?: LogFields): void;
  warn(message: string, fields?: LogFields): void;
  error(message: string, fields?: LogFields): void;
  /** Writes whole lines as they are, at any level. Returns false if they were dropped. */
  raw?(lines: string): boolean;
}

const ignore = () => {};

export const silentLogger: Logger = { debug: ignore, info: ignore, warn: ignore, error: ignore };
