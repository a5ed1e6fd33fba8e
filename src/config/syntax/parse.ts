import { ConfigError } from "../error.ts";
import type { Document, Syntax } from "./document.ts";
import { parseJsonc } from "./jsonc.ts";

export interface ParsedFile extends Document {
  readonly file: string;
  readonly syntax: Syntax;
}

/** Loads the TOML or YAML parser only for a file that needs it. */
export async function parseFile(file: string, text: string): Promise<ParsedFile> {
  const syntax = syntaxOf(file, text);
  const parse = await parserFor(syntax);
  try {
    return { file, syntax, ...parse(file, text) };
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    throw new ConfigError(`${file} is nested too deeply`, "Check that it is the right file.");
  }
}

async function parserFor(syntax: Syntax): Promise<(file: string, text: string) => Document> {
  if (syntax === "toml") return (await import("./toml.ts")).parseToml;
  if (syntax === "yaml") return (await import("./yaml.ts")).parseYaml;
  return parseJsonc;
}

/** By the extension or, for a name such as `config.bak`, by the first line that is no comment. */
function syntaxOf(file: string, text: string): Syntax {
  if (/\.json[c5]?$/i.test(file)) return "jsonc";
  if (/\.toml$/i.test(file)) return "toml";
  if (/\.ya?ml$/i.test(file)) return "yaml";
  const [line = ""] = /^[ \t]*[^#\s].*/m.exec(text) ?? [];
  if (/^\s*(?:\[{1,2}[A-Za-z_]|[\w.-]+\s*=)/.test(line)) return "toml";
  return /^(?:---|[\w$-]+:)/.test(line) ? "yaml" : "jsonc";
}
