export type KeyPath = readonly (string | number)[];

/** A config that can't be used. The message names the place and the cause, the hint the mend; neither holds a value. */
export class ConfigError extends Error {
  override readonly name = "ConfigError";
  readonly hint: string;

  constructor(message: string, hint: string) {
    super(message);
    this.hint = hint;
  }
}

/** A mistake at a key, found by code that doesn't know which file or line the key is on. */
export class KeyError extends ConfigError {
  readonly path: KeyPath;

  constructor(path: KeyPath, message: string, hint: string) {
    super(message, hint);
    this.path = path;
  }
}

/** Names a key for a person, with its file and line where it has them. */
export type Locate = (path: KeyPath) => string;

export function within(locate: Locate, prefix: KeyPath): Locate {
  return (path) => locate([...prefix, ...path]);
}

export function formatPath(path: KeyPath): string {
  const steps = path.map((key) => (/^[A-Za-z_$][\w$-]*$/.test(String(key)) ? `.${key}` : `[${JSON.stringify(key)}]`));
  return steps.join("").replace(/^\./, "");
}
