import { ConfigError } from "../error.ts";
import { type Advice, type Document, lineFinder, type Syntax } from "./document.ts";
import { parseJsonc } from "./jsonc.ts";

export interface ParsedFile extends Document {
  readonly file: string;
  readonly syntax: Syntax;
  /** Parses another file of the same syntax. */
  readonly parse: (file: string, text: string) => Document;
}

type Artifacts = readonly (readonly [RegExp, Advice])[];

const NO_BREAK_SPACE: Advice = ["there is a no-break space, as web pages use", "Replace it with a plain space."];
/** Copying from a web page or a chat leaves these artifacts behind. A parser's own error would not identify them. */
const PASTE_ARTIFACTS: Artifacts = [
  [/^```/m, ["there is a Markdown code fence", "Remove the lines that begin with ```."]],
  [/^[ \t]*(?:[\w.-]+ ?[=:]? ?|"[\w.-]+":? ?)?\u00a0/m, NO_BREAK_SPACE],
];

/** Loads the TOML or YAML parser only for a file that needs it. */
export async function parseFile(file: string, text: string): Promise<ParsedFile> {
  const syntax = syntaxOf(file, text);
  const parse = await parserFor(syntax);
  try {
    // Neither TOML's parser nor YAML's ends a line at a lone CR.
    const document = parse(file, text.replace(/\r(?!\n)/g, "\n"));
    // YAML would silently treat such an indent as part of the key.
    if (syntax === "yaml") refuseArtifacts(file, text, [[/^ *\u00a0/m, NO_BREAK_SPACE]]);
    return { file, syntax, parse, ...document };
  } catch (error) {
    if (error instanceof ConfigError) refuseArtifacts(file, text, PASTE_ARTIFACTS);
    if (!(error instanceof RangeError)) throw error;
    throw new ConfigError(`${file} is nested too deeply`, "Check that it is the right file.");
  }
}

function refuseArtifacts(file: string, text: string, artifacts: Artifacts): void {
  for (const [pattern, [problem, hint]] of artifacts) {
    const offset = text.search(pattern);
    if (offset >= 0) throw new ConfigError(`${file}:${lineFinder(text)(offset)}: ${problem}`, hint);
  }
}

async function parserFor(syntax: Syntax): Promise<ParsedFile["parse"]> {
  if (syntax === "toml") return (await import("./toml.ts")).parseToml;
  if (syntax === "yaml") return (await import("./yaml.ts")).parseYaml;
  return parseJsonc;
}

/** Chooses by the extension. For a name such as `config.bak`, it looks at the first line that is not a comment. */
function syntaxOf(file: string, text: string): Syntax {
  if (/\.json[c5]?$/i.test(file)) return "jsonc";
  if (/\.toml$/i.test(file)) return "toml";
  if (/\.ya?ml$/i.test(file)) return "yaml";
  const [line = ""] = /^[ \t]*[^#\s].*/m.exec(text) ?? [];
  if (/^\s*(?:\[{1,2}[A-Za-z_]|[\w.-]+\s*=)/.test(line)) return "toml";
  return /^(?:---|[\w$-]+:)/.test(line) ? "yaml" : "jsonc";
}
