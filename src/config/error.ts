export type KeyPath = readonly (string | number)[];

/**
 * Reports an invalid config. The message gives the location and the cause, and the hint gives the fix. Neither quotes a
 * value, since it may be a secret.
 */
export class ConfigError extends Error {
  override readonly name = "ConfigError";
  readonly hint: string;

  constructor(message: string, hint: string) {
    super(message);
    this.hint = hint;
  }
}

/** Reports text that can't be parsed. The message ends with the nearest key. */
export class ConfigSyntaxError extends ConfigError {
  /** In a broken file a value may be parsed as a key, so this is the message to keep or to show to others. */
  readonly withoutKey: string;

  constructor(message: string, nearestKey: KeyPath, hint: string) {
    super(nearestKey.length > 0 ? `${message} near ${formatPath(nearestKey)}` : message, hint);
    this.withoutKey = message;
  }
}

/** Reports an invalid key from code that doesn't know which file or line the key is on. */
export class KeyError extends ConfigError {
  readonly path: KeyPath;

  constructor(path: KeyPath, message: string, hint: string) {
    super(message, hint);
    this.path = path;
  }
}

/** Formats a key's path for a message, with its file and line if they are known. */
export type Locate = (path: KeyPath) => string;

export function within(locate: Locate, prefix: KeyPath): Locate {
  return (path) => locate([...prefix, ...path]);
}

export function formatPath(path: KeyPath): string {
  const steps = path.map((key) => (/^[A-Za-z_$][\w$-]*$/.test(String(key)) ? `.${key}` : `[${JSON.stringify(key)}]`));
  return steps.join("").replace(/^\./, "");
}
