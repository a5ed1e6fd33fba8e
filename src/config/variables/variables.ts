import { homedir } from "node:os";
import { basename, resolve, sep } from "node:path";
import { ConfigError, KeyError, type KeyPath } from "../error.ts";
import { readNamedFile } from "../file.ts";
import { hasMark, markOf, refuseMisplaced, VALUE_NAME } from "./caller.ts";
import { type Commands, PENDING, splitWords } from "./commands.ts";
import type { Environment } from "./environment.ts";
import { type Placeholder, placeholdersIn, replacePlaceholders } from "./placeholders.ts";
import { secretsOfNamed } from "./secrets.ts";

export interface Folders {
  /** Relative paths are resolved against this folder. */
  readonly folder?: string;
  /** The workspace folder. Like `folder`, it defaults to the working folder. */
  readonly project?: string;
}

/** Names the environment variable that supplies a value for which an editor would prompt. */
export function inputVariable(id: string): string {
  return `UPKEEP_INPUT_${id.toUpperCase().replace(/[^A-Z\d]/gu, "_")}`;
}

/** An entry's environment is read first, and the rest of the entry may refer to it. */
const ENVIRONMENT_KEYS = ["variablesFile", "envFile", "env"];
const LATER_KEYS = ["command", "args", "cwd", "url", "headers", "roots", "oauth", "ca", "cert", "key"];

/** The keys of an entry in which placeholders are filled in. */
export const EXPANDED_KEYS = [...ENVIRONMENT_KEYS, ...LATER_KEYS];

/** Returns the sorted names of the environment variables that an entry refers to. The entry need not be valid. */
export function variablesOf(entry: unknown): string[] {
  const keys: Record<string, unknown> = Object(entry);
  const namesIn = (key: string) =>
    (typeof keys[key] === "object" ? Object.values(keys[key] ?? {}).flat() : [keys[key]])
      .flatMap((text) => (typeof text === "string" ? placeholdersIn(text) : []))
      .flatMap((placeholder) => variableBehind(placeholder) ?? []);
  const inherited = LATER_KEYS.flatMap(namesIn).filter((name) => !Object.hasOwn(Object(keys.env), name));
  return [...new Set([...ENVIRONMENT_KEYS.flatMap(namesIn), ...inherited])].sort();
}

function variableBehind({ source, name }: Placeholder): string | undefined {
  if (source === "input") return inputVariable(name);
  return source === "env" || source === "optional" ? name : undefined;
}

const CALLER_KEYS_HINT = `It works in a config entry's "headers", "env", "args", "url" and "cwd", under \`upkeep serve\`.`;

export const expandHome = (path: string) => path.replace(/^~(?=$|[\\/])/, () => homedir());

/** Fills in placeholders, and remembers the secrets that it put in. */
export class Variables {
  readonly secrets: string[] = [];
  /** Whether a file or a command has been consulted, either of which may say something else next time. */
  mayChange = false;
  readonly #commands: Commands | undefined;
  readonly #env: Environment;
  readonly #folders: Folders;
  readonly #own = new Map<string, string>();

  /** Without `commands`, a `${cmd:…}` is refused. */
  constructor(env: Environment, folders: Folders = {}, commands?: Commands) {
    this.#commands = commands;
    this.#env = env;
    this.#folders = folders;
  }

  /** Makes an entry's own variables visible to the rest of it. */
  define(variables: Readonly<Record<string, string>>): void {
    for (const [name, value] of Object.entries(variables)) this.#own.set(name, value);
  }

  expand(text: string, path: KeyPath): string {
    const expanded = this.expandMarked(text, path);
    return hasMark(expanded) ? refuseMisplaced(path, "", CALLER_KEYS_HINT) : expanded;
  }

  /** Leaves a mark for each `${caller:NAME}`, which a `CallerFill` must replace. Only a config entry can have one. */
  expandMarked(text: string, path: KeyPath): string {
    return replacePlaceholders(text, (placeholder) => this.#valueOf(placeholder, path));
  }

  /** Leaves out a value that is nothing but an optional variable, if that is unset or empty. */
  expandValues(
    record: Readonly<Record<string, string>>,
    key: string,
    { keepMarks = false } = {},
  ): Record<string, string> {
    const entries = Object.entries(record).flatMap(([name, text]) => {
      const value = keepMarks ? this.expandMarked(text, [key, name]) : this.expand(text, [key, name]);
      return value === "" && text.startsWith("${optional:") ? [] : [[name, value]];
    });
    return Object.fromEntries(entries);
  }

  readFile(file: string, path: KeyPath): string {
    this.mayChange = true;
    try {
      return readNamedFile(resolve(this.#folders.folder ?? "", expandHome(file)));
    } catch (error) {
      throw error instanceof ConfigError ? new KeyError(path, `needs a file, but ${error.message}`, error.hint) : error;
    }
  }

  #valueOf({ source, name, fallback }: Placeholder, path: KeyPath): string {
    switch (source) {
      case "predefined":
        return this.#predefined(name);
      case "env":
        return this.#variable(name, path, fallback) ?? refuseUnset(name, path);
      case "optional":
        return this.#variable(name, path, fallback) ?? "";
      case "input":
        // An editor's inputs are usually passwords or tokens, so every one is treated as a secret.
        return this.#keepSecret(this.#variable(inputVariable(name), path, fallback) ?? refuseInput(name, path));
      case "file":
        return this.#keepSecret(this.readFile(name, path).trim());
      case "cmd":
        return this.#keepSecret(this.#outputOf(fallback === undefined ? name : `${name}:-${fallback}`, path));
      case "caller":
        return callerMark(name, fallback, path);
      default: {
        const hint = `Put the value in an environment variable and write \${NAME}. For literal text, write $\${.`;
        throw new KeyError(path, `uses \${${source}:…}, which only its own client can fill in`, hint);
      }
    }
  }

  /** The line is split before it is expanded, so that a variable's value stays one argument. */
  #outputOf(line: string, path: KeyPath): string {
    if (!this.#commands) {
      const hint = "That works in a config entry's command, arguments, env, URL, headers and keys.";
      throw new KeyError(path, `can't use \${cmd:…}`, `${hint} For a header, there is also --headers-helper.`);
    }
    const [program, ...args] = splitWords(line, path).map((word) => this.expand(word, path));
    if (!program) throw new KeyError(path, "has a command with no program", `Write it as \${cmd:PROGRAM ARGS}.`);
    this.mayChange = true;
    const command = { path, run: [expandHome(program), ...args], env: {}, cwd: this.#folders.folder };
    return this.#commands.outputOf(command) ?? PENDING;
  }

  #predefined(name: string): string {
    if (name === "userHome") return homedir();
    if (name === "pathSeparator" || name === "/") return sep;
    const project = this.#folders.project ?? process.cwd();
    return name === "workspaceFolderBasename" ? basename(project) : project;
  }

  #variable(name: string, path: KeyPath, fallback: string | undefined): string | undefined {
    const found = this.#own.get(name) ?? (Object.hasOwn(this.#env, name) ? this.#env[name] : undefined);
    const value = fallback === undefined ? found : found || this.expandMarked(fallback, path);
    if (value !== undefined) this.secrets.push(...secretsOfNamed(name, value));
    return value;
  }

  #keepSecret(value: string): string {
    this.secrets.push(value);
    return value;
  }
}

function callerMark(name: string, fallback: string | undefined, path: KeyPath): string {
  if (fallback !== undefined)
    refuseMisplaced(path, "with a default", "Remove it: a caller who lacks the value would act as someone else.");
  if (!VALUE_NAME.test(name))
    refuseMisplaced(path, "with that name", "Use letters, digits and _ . : / -, beginning with a letter or _.");
  return markOf(name);
}

function refuseUnset(name: string, path: KeyPath): never {
  const hint = `Set ${name} in upkeep's environment, or give a default: \${${name}:-value}.`;
  throw new KeyError(path, `needs the variable ${name}, which is not set`, hint);
}

function refuseInput(id: string, path: KeyPath): never {
  const hint = `upkeep can't prompt for it as an editor does. Set ${inputVariable(id)} in upkeep's environment.`;
  throw new KeyError(path, `needs the input ${id}, and ${inputVariable(id)} is not set`, hint);
}
