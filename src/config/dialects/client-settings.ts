// Reads the files in which a client keeps settings for the servers of another file.
import { statSync } from "node:fs";
import { resolve } from "node:path";
import { ConfigError } from "../error.ts";
import { readNamedFile } from "../file.ts";
import { isObject } from "../schema.ts";
import type { ParsedFile } from "../syntax/parse.ts";
import type { Environment } from "../variables/environment.ts";

/** Whose settings apply: the user's in `home`, and those of the project in `cwd`. */
export interface Scope {
  readonly home: string;
  readonly cwd: string;
  readonly env: Environment;
}

type Source = Pick<ParsedFile, "value" | "locate">;

/** One JSON object in a settings file. Its methods throw a `ConfigError` if a value has the wrong type. */
export class Section {
  readonly fields: Readonly<Record<string, unknown>>;
  readonly #locate: Source["locate"];

  constructor({ value, locate }: Source) {
    if (value != null && !isObject(value)) throw wrongType(locate([]), "an object");
    this.fields = value ?? {};
    this.#locate = locate;
  }

  section(key: string): Section {
    const value = Object.hasOwn(this.fields, key) ? this.fields[key] : undefined;
    return new Section({ value, locate: (path) => this.#locate([key, ...path]) });
  }

  names(key: string): readonly string[] {
    return namesIn({ value: this.fields[key], locate: () => this.#locate([key]) });
  }

  flag(key: string): boolean | undefined {
    const value = this.fields[key] ?? undefined;
    if (value === undefined || typeof value === "boolean") return value;
    throw wrongType(this.#locate([key]), "true or false");
  }
}

function namesIn({ value, locate }: Source): readonly string[] {
  const list = value ?? [];
  if (Array.isArray(list) && list.every((name) => typeof name === "string")) return list;
  throw wrongType(locate([]), "a list of names");
}

const wrongType = (where: string, expected: string) =>
  new ConfigError(`${where} must be ${expected}`, "Correct the value, or remove the key.");

const NOTHING: Source = { value: undefined, locate: () => "" };

export class ClientSettings {
  /** The absolute path of the file that lists the servers. */
  readonly file: string;
  /** The content of that file. */
  readonly own: Section;
  readonly scope: Scope;
  readonly #guessed: boolean;
  readonly #parse: ParsedFile["parse"];
  readonly #files: Map<string, Source>;

  /** If the dialect was `guessed`, the file is a copy that no client reads, so no other file applies to it. */
  constructor(parsed: ParsedFile, scope: Scope, guessed: boolean) {
    this.file = resolve(parsed.file);
    this.own = new Section(parsed);
    this.scope = scope;
    this.#guessed = guessed;
    this.#parse = parsed.parse;
    this.#files = new Map([[this.file, parsed]]);
  }

  /** A missing or blank file has no settings. Throws a `ConfigError` if the file can't be read or parsed. */
  read(...segments: string[]): Section {
    return new Section(this.#source(resolve(...segments)));
  }

  /** Works like `read`, for a file that holds only a list of names. */
  readNames(...segments: string[]): readonly string[] {
    return namesIn(this.#source(resolve(...segments)));
  }

  #source(path: string): Source {
    const known = this.#files.get(path);
    if (known) return known;
    const text = this.#guessed || isMissing(path) ? "" : readNamedFile(path);
    const source = text.trim() === "" ? NOTHING : this.#parse(path, text);
    this.#files.set(path, source);
    return source;
  }
}

/** A file in a folder that can't be entered may exist, so it does not count as missing. */
function isMissing(path: string): boolean {
  try {
    statSync(path);
    return false;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    return code === "ENOENT" || code === "ENOTDIR";
  }
}
