import { ConfigError, formatPath, type KeyPath } from "../../config/error.ts";
import type { Syntax } from "../../config/syntax/document.ts";
import { parseJsonc } from "../../config/syntax/jsonc.ts";
import { parseToml } from "../../config/syntax/toml.ts";
import { parseYaml } from "../../config/syntax/yaml.ts";
import { changesBetween, type Fields, fieldsOf, isSame, valueAt, withValueAt } from "../values.ts";
import { findJsoncTable } from "./jsonc.ts";
import { spliceListFront } from "./lists.ts";
import { spliceMembers } from "./members.ts";
import { applySplices, type Splice } from "./splice.ts";
import type { Table } from "./table.ts";
import { findTomlTable, withTomlSection } from "./toml.ts";
import { applyUndo, type Undo, undoOf } from "./undo.ts";
import { findYamlTable } from "./yaml.ts";

const SYNTAXES = {
  jsonc: { parse: parseJsonc, findTable: findJsoncTable },
  toml: { parse: parseToml, findTable: findTomlTable },
  yaml: { parse: parseYaml, findTable: findYamlTable },
};

/** Edits a config's text. An edit is kept only if the whole text then parses to the intended value. */
export class ConfigText {
  readonly #file: string;
  readonly #syntax: Syntax;
  #text: string;
  #value: unknown;

  /** Throws a `ConfigError` if the text does not parse. */
  constructor(file: string, syntax: Syntax, text: string) {
    this.#file = file;
    this.#syntax = syntax;
    this.#text = text;
    this.#value = this.#parse(text);
  }

  get text(): string {
    return this.#text;
  }

  at(path: KeyPath): unknown {
    return valueAt(this.#value, path);
  }

  /** Gives the object at `path` these fields, rewriting only those that differ. */
  set(path: KeyPath, fields: Fields): Undo {
    const table = this.#table(this.#text, path);
    const spliced = table && applySplices(this.#text, this.#splices(table, fieldsOf(this.at(path)), fields));
    const edited = spliced && this.#accept(spliced.text, path, fields) && this.#table(spliced.text, path);
    if (edited) return undoOf(spliced, edited);
    throw new ConfigError(
      `${this.#file}: ${formatPath(path) || "the config"} can't be edited without changing something else`,
      "Write it out in full, with no anchors or aliases.",
    );
  }

  /** Adds an object at `path`, and any objects that lead to it. */
  add(path: KeyPath, fields: Fields): void {
    if (this.#syntax === "toml" && this.#accept(withTomlSection(this.#text, path, fields), path, fields)) return;
    const parent = path.slice(0, -1);
    const siblings = fieldsOf(this.at(parent));
    const members = { ...siblings, [String(path.at(-1))]: fields };
    if (parent.length === 0 || Object.keys(siblings).length > 0) this.set(parent, members);
    else this.add(parent, members);
  }

  /** Works like `set`, but puts back the exact text that an earlier `set` replaced, if that yields these fields. */
  restore(path: KeyPath, fields: Fields, undo: Undo): void {
    const table = this.#table(this.#text, path);
    const text = table && applyUndo(this.#text, table, undo);
    if (text === undefined || !this.#accept(text, path, fields)) this.set(path, fields);
  }

  #splices(table: Table, before: Fields, after: Fields): Splice[] {
    const changes = changesBetween(before, after);
    const inLists = [...changes].flatMap(([key, value]) => {
      const member = table.members.findLast((one) => one.key === key);
      const splice = member && spliceListFront(this.#text, table, member, before[key], value);
      if (splice) changes.delete(key);
      return splice ?? [];
    });
    return [...inLists, ...spliceMembers(this.#text, table, changes)];
  }

  #accept(text: string, path: KeyPath, fields: Fields): boolean {
    try {
      const value = this.#parse(text);
      if (!isSame(value, withValueAt(this.#value, path, fields))) return false;
      [this.#text, this.#value] = [text, value];
      return true;
    } catch (error) {
      if (error instanceof ConfigError) return false;
      throw error;
    }
  }

  #table(text: string, path: KeyPath): Table | undefined {
    return SYNTAXES[this.#syntax].findTable(text, path);
  }

  #parse(text: string): unknown {
    return SYNTAXES[this.#syntax].parse(this.#file, text).value;
  }
}
