import type { Environment } from "./environment.ts";
import { KeyError, type KeyPath } from "./error.ts";
import { secretsOfNamed } from "./secrets.ts";

/** `${NAME}` or `${NAME:-default}`, perhaps with a source such as `env:`, perhaps escaped by a second `$`. */
const PLACEHOLDER = /(\$?)\$\{(?:(env|input|config|command):(?!-))?([A-Za-z_][\w.-]*)(?::-([^}]*))?\}/g;

/** Fills in placeholders, and remembers the secrets that it put in. */
export class Variables {
  readonly secrets: string[] = [];
  readonly #env: Environment;
  readonly #own = new Map<string, string>();

  constructor(env: Environment) {
    this.#env = env;
  }

  /** Makes an entry's own variables visible to the rest of it. */
  define(variables: Readonly<Record<string, string>>): void {
    for (const [name, value] of Object.entries(variables)) this.#own.set(name, value);
  }

  expand(text: string, path: KeyPath): string {
    return text.replace(PLACEHOLDER, (whole, escaped: string, source = "env", name: string, fallback?: string) => {
      if (escaped) return whole.slice(1);
      if (source !== "env") {
        const hint = `Put the value in an environment variable and write \${NAME}.`;
        throw new KeyError(path, `uses \${${source}:${name}}, which only an editor can fill in`, hint);
      }
      const found = this.#lookUp(name);
      const value = fallback === undefined ? found : found || fallback;
      if (value === undefined) {
        const hint = `Set ${name} in upkeep's environment, or give a default: \${${name}:-value}.`;
        throw new KeyError(path, `needs the variable ${name}, which is not set`, hint);
      }
      this.secrets.push(...secretsOfNamed(name, value));
      return value;
    });
  }

  expandValues(record: Readonly<Record<string, string>>, key: string): Record<string, string> {
    return Object.fromEntries(Object.entries(record).map(([name, text]) => [name, this.expand(text, [key, name])]));
  }

  #lookUp(name: string): string | undefined {
    return this.#own.get(name) ?? (Object.hasOwn(this.#env, name) ? this.#env[name] : undefined);
  }
}
