// Commands that print a secret. Reading a config runs none: it lists them, and is repeated with their outputs.
import { isObject } from "../../protocol/json.ts";
import { KeyError, type KeyPath } from "../error.ts";
import { type Environment, wholeEnvironment } from "./environment.ts";

export interface SecretCommand {
  /** Equal for equal commands. */
  readonly id: string;
  /** The key that it is written in. */
  readonly path: KeyPath;
  /** A program and its arguments, or a line for the system's shell. */
  readonly run: readonly string[] | string;
  readonly env: Readonly<Record<string, string>>;
  readonly cwd: string | undefined;
}

/** What commands have printed, by their ids. */
export type CommandOutputs = ReadonlyMap<string, string>;

/** Stands for the output of a command that has not been run. */
export const PENDING = "(the output of a command)";

/** Matches a quoted string, a placeholder, a run of spaces, or one character. */
const TOKEN = /"([^"]*)"|'([^']*)'|\$\{[^{}]*\}|\s+|./gs;

/** Splits at spaces outside quotes. A backslash is itself, as in a Windows path. */
export function splitWords(line: string, path: KeyPath): string[] {
  const words: (string | undefined)[] = [undefined];
  for (const [token, double, single] of line.matchAll(TOKEN)) {
    if (token === '"' || token === "'")
      throw new KeyError(
        path,
        "has a command with an unclosed quote",
        "Close it, or put it in the other kind of quotes.",
      );
    if (token.trim() === "") words.push(undefined);
    else words.push((words.pop() ?? "") + (double ?? single ?? token));
  }
  return words.filter((word) => word !== undefined);
}

/** The commands of one entry. */
export class Commands {
  /** Those whose output is not known yet, in the order in which they must run. */
  readonly pending: SecretCommand[] = [];
  readonly #env: Environment;
  readonly #outputs: CommandOutputs | undefined;

  constructor(env: Environment, outputs?: CommandOutputs) {
    this.#env = env;
    this.#outputs = outputs;
  }

  /** A command gets upkeep's whole environment, since a vault's client has variables of its own. */
  outputOf(command: Omit<SecretCommand, "id">): string | undefined {
    const id = JSON.stringify([command.run, command.cwd]);
    const output = this.#outputs?.get(id);
    if (output === undefined)
      this.pending.push({ ...command, id, env: { ...wholeEnvironment(this.#env), ...command.env } });
    return output;
  }

  /** The headers that a `headersHelper` has printed. As in Claude Code, it is told which server they are for. */
  headersOf(line: string | undefined, server: { name: string; url: string; cwd?: string }): Record<string, string> {
    if (!line) return {};
    const path = ["headersHelper"];
    const env = { CLAUDE_CODE_MCP_SERVER_NAME: server.name, CLAUDE_CODE_MCP_SERVER_URL: server.url };
    const output = this.outputOf({ path, run: line, env, cwd: server.cwd });
    const headers = output === undefined ? {} : parseJson(output);
    if (isObject(headers) && Object.values(headers).every((value) => typeof value === "string"))
      return headers as Record<string, string>;
    const hint = 'It must print only a JSON object of strings, such as {"Authorization": "Bearer …"}.';
    throw new KeyError(path, "printed something other than headers", hint);
  }
}

/** The parser's own error would quote the text, which is a secret. */
function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
