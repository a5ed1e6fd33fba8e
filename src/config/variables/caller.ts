// Fills in `${caller:NAME}`. Expansion leaves a mark in its place, which is replaced last and in one pass. So a value is
// never expanded again, and the rules here also hold for one that arrives by way of the entry's own `env`.
import { formatPath, KeyError, type KeyPath } from "../error.ts";

export type CallerValues = ReadonlyMap<string, string>;

/** Such names as `GITHUB_TOKEN`, and claims such as `custom:tenant` or `https://example.com/team`. */
export const VALUE_NAME = /^[A-Za-z_][\w.:/-]{0,127}$/;
export const MAX_VALUE_LENGTH = 16_384;

/** No launch may hold a NUL, so a mark that were left in one could not be started or sent. */
const MARK = /\0caller:([^\0]+)\0/g;
const STAND_IN = /~caller~([\da-f]+)~/g;
const INSIDE_URL = /[a-z]:\/\/[^\s"']*$/i;
const INSIDE_AUTHORITY = /:\/\/[/\\]*[^/?#\s]*$/;
const OUTSIDE_LATIN_1 = /[\u{100}-\u{10ffff}]/u;
const BEFORE_HOST = /^[^/\\?#\s]*@/;

export const markOf = (name: string): string => `\0caller:${name}\0`;
export const hasMark = (text: string): boolean => text.includes("\0caller:");
const written = (name: string) => `\${caller:${name}}`;

/** Takes a value's place while an entry is checked with no caller. It is valid wherever a value is. */
const standIn = (name: string) => `~caller~${Buffer.from(name).toString("hex")}~`;

export const hasStandIn = (text: string): boolean => text.search(STAND_IN) >= 0;

/** Turns stand-ins back into placeholders, for display. */
export const withPlaceholders = (text: string): string =>
  text.replace(STAND_IN, (_, hex: string) => written(Buffer.from(hex, "hex").toString()));

/** Whether the text has nothing to hide: it is a stand-in, with at most a scheme such as "Bearer" before it. */
export const isStandIn = (text: string): boolean => /^(?:[A-Za-z]{1,8} )?~caller~[\da-f]+~$/.test(text);

/** Completes a sentence about a value that can be used nowhere. */
export function valueProblem(value: string): string | undefined {
  if (value.trim() === "") return "is empty";
  if (value.length > MAX_VALUE_LENGTH) return `is longer than ${MAX_VALUE_LENGTH} characters`;
  return /[\p{Cc}\p{Cs}]/u.test(value) ? "holds a line break or another control character" : undefined;
}

/** Says that a caller lacks at least one of these values, and how to get it. */
export function lacksValues(names: readonly string[]): { message: string; hint: string } {
  const flags = names.map((name) => `--set ${name}`).join(" ");
  return {
    message: `It takes each caller's own ${names.map(written).join(" and ")}, which this caller lacks`,
    hint: `Call \`upkeep serve\` with a token from \`upkeep token create NAME --allow SERVER ${flags}\`, or with single sign-on and a claim of that name.`,
  };
}

export function refuseMisplaced(path: KeyPath, why: string, hint: string): never {
  throw new KeyError(path, `can't use \${caller:…}${why && ` ${why}`}`, hint);
}

/** One caller's value doesn't fit an entry that is sound. The message is a whole sentence, and names no config file. */
export class CallerValueError extends KeyError {
  constructor(path: KeyPath, name: string, problem: string, hint = fixValue(name)) {
    super(path, `This caller's own ${written(name)} ${problem}, so it can't be used in ${formatPath(path)}`, hint);
  }
}

/** Replaces the marks in one entry: with one caller's values, or else with stand-ins. */
export class CallerFill {
  /** The values that the entry has needed so far. */
  readonly names = new Set<string>();
  /** Each value as it was given, and as it was encoded. */
  readonly secrets: string[] = [];
  readonly #values: CallerValues | undefined;

  constructor(values: CallerValues | undefined) {
    this.#values = values;
  }

  /** Inside a URL or JSON, a value is encoded so that it can't end the part that it stands in. */
  text(text: string, path: KeyPath): string {
    if (!hasMark(text)) return text;
    const inJson = isJson(text);
    return this.#replace(text, path, (value, before, after) => {
      if (INSIDE_URL.test(before)) {
        if (INSIDE_AUTHORITY.test(before) && !BEFORE_HOST.test(after)) refuseHost(path);
        return /^\.+$/.test(value) ? { problem: "is only dots" } : encodeURIComponent(value);
      }
      const inPath = /[\\/]$/.test(before) || /^[\\/]/.test(after);
      if (inPath && value.split(/[\\/]/).includes("..")) return { problem: "would lead out of its folder" };
      return inJson ? JSON.stringify(value).slice(1, -1) : value;
    });
  }

  record(record: Readonly<Record<string, string>>, key: string): Record<string, string> {
    return Object.fromEntries(Object.entries(record).map(([name, text]) => [name, this.text(text, [key, name])]));
  }

  url(text: string): string {
    if (!hasMark(text)) return text;
    // URL parsers drop tabs and line breaks, and take spaces and quotes, none of which may hide where a value stands.
    if (!/^https?:\/\/[^\s"']+$/i.test(text.trim())) refuseHost(["url"]);
    return this.text(text, ["url"]);
  }

  argument(text: string, path: KeyPath): string {
    const filled = this.text(text, path);
    if (filled.startsWith("-") && !text.startsWith("-")) {
      const hint = `Pass it in "env", or join it to its option, as in --key=\${caller:NAME}.`;
      const [, name = ""] = new RegExp(MARK.source).exec(text) ?? [];
      throw new CallerValueError(path, name, 'begins with "-" as an option does', hint);
    }
    return filled;
  }

  /** A value is one name in the path. */
  folder(text: string, path: KeyPath): string {
    return this.#replace(text, path, (value) =>
      /[\\/:]|^[. ]+$/.test(value) ? { problem: "is not the plain name of a folder" } : value,
    );
  }

  #replace(
    text: string,
    path: KeyPath,
    encode: (value: string, before: string, after: string) => string | { problem: string },
  ): string {
    const around = (part: string) => part.replace(MARK, "x");
    return text.replace(MARK, (mark, name: string, at: number) => {
      this.names.add(name);
      const value = this.#values ? (this.#values.get(name) ?? "") : standIn(name);
      const problem = valueProblem(value);
      const encoded = problem
        ? { problem }
        : encode(value, around(text.slice(0, at)), around(text.slice(at + mark.length)));
      if (typeof encoded !== "string") throw new CallerValueError(path, name, encoded.problem);
      if (path[0] === "headers" && OUTSIDE_LATIN_1.test(encoded)) {
        const hint = `HTTP headers hold only Latin-1. ${fixValue(name)} Or have the entry use another value, such as an id.`;
        throw new CallerValueError(path, name, "holds a character outside Latin-1", hint);
      }
      this.secrets.push(value, encoded);
      return encoded;
    });
  }
}

export const fixValue = (...names: readonly string[]): string =>
  `Check this caller's own ${names.join(" and ")}. To change a value, revoke the token and create it again with --set, or with single sign-on change the claim at the identity provider.`;

function refuseHost(path: KeyPath): never {
  const hint =
    "Write the scheme, host and port out, with no spaces or quotes. A value may be in the path or the query.";
  return refuseMisplaced(path, "where it could choose the host", hint);
}

function isJson(text: string): boolean {
  try {
    return typeof JSON.parse(text.replace(MARK, "x")) === "object";
  } catch {
    return false;
  }
}
