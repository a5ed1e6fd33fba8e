import type { Command } from "commander";
import { formatSize, oneLine } from "../../base/text.ts";
import { Body } from "../../protocol/body.ts";
import { decodeString, encode, type Json, joinMembers, textOf } from "../../protocol/json.ts";
import { readError } from "../../protocol/message.ts";
import { membersOf } from "../../protocol/scanner.ts";
import { CommandError, EXIT } from "../exit.ts";
import { examples } from "../help.ts";
import { type Pair, readObject, readPair, typedArguments } from "../tools/arguments.ts";
import { pickTool, toolsOf } from "../tools/listing.ts";
import { progressText, resultText } from "../tools/result.ts";
import { type ToolFlags, withToolFlags, withToolSources } from "../tools/source.ts";
import type { ToolSource } from "../tools/types.ts";
import { print, printJsonText, printNote, warn } from "../view/print.ts";
import { canRedraw, withSpinner } from "../view/spinner.ts";

/** The largest `maxMessageSize`. */
const MAX_STDIN_BYTES = 256 * 2 ** 20;
/** Where stderr can't be redrawn, each progress notification takes a line, so at most one is printed per interval. */
const PROGRESS_LINE_MS = 500;

export function register(program: Command): void {
  withToolFlags(program.command("call").description("call a tool and print its result"))
    .argument("<server>", "the server")
    .argument("<tool>", "the tool")
    .argument("[arguments...]", "key=value and key:=JSON pairs, one JSON object, or - for JSON on stdin")
    .addHelpText(
      "after",
      examples(
        "call everything get-sum a=2 b=40",
        "call filesystem read_multiple_files paths=a.txt paths=b.txt",
        `call memory search_nodes '{"query": "tea"}' --json`,
        "call memory create_entities - < entities.json",
      ),
    )
    .action(call);
}

async function call(name: string, toolName: string, words: string[], flags: ToolFlags): Promise<void> {
  const given = await readArguments(words);
  await withToolSources({ name, toCall: true }, flags, async (sources) => {
    for (const source of sources) {
      const tools = await withSpinner(
        () => `Starting ${oneLine(name)}  ${source.activity()}`,
        toolsOf(source, toolName),
      );
      const tool = pickTool(tools, toolName, name);
      const args = Array.isArray(given) ? typedArguments(given, tool) : given;
      report(await run(source, toolName, args), flags);
    }
  });
}

async function readArguments(words: readonly string[]): Promise<Json | Pair[]> {
  const only = words.length === 1 ? words[0] : undefined;
  if (only === "-") return readObject(await readStdin());
  return only !== undefined && /^\s*[{[]/.test(only) ? readObject(Buffer.from(only)) : words.map(readPair);
}

async function readStdin(): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of process.stdin) {
    size += chunk.length;
    if (size > MAX_STDIN_BYTES)
      throw new CommandError(EXIT.usage, `The arguments are over ${formatSize(MAX_STDIN_BYTES)}`, "Send less.");
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

function run(source: ToolSource, toolName: string, args: Json): Promise<Json> {
  let latest = "";
  let printedAt = -Infinity;
  const onProgress = (progress: Json) => {
    latest = progressText(progress);
    if (canRedraw(process.stderr) || performance.now() - printedAt < PROGRESS_LINE_MS) return;
    printedAt = performance.now();
    printNote(`progress: ${latest}`);
  };
  const params = Body.EMPTY.with({ name: encode(toolName), arguments: args });
  return withSpinner(() => `Calling ${oneLine(toolName)}  ${latest}`, source.call(params, onProgress));
}

function report(reply: Json, { json }: ToolFlags): void {
  const members = membersOf(reply);
  const [result, rpcError] = [members.get("result"), members.get("rpcError")];
  const failed = result === undefined || membersOf(result).get("isError") === "true";
  if (failed) process.exitCode = EXIT.failed;
  if (json) {
    printJsonText(textOf(result ?? (rpcError ? joinMembers([["error", rpcError]]) : reply)));
  } else if (result === undefined) {
    const code = rpcError && readError(rpcError).code;
    warn(`The call was refused${code === undefined ? "" : ` (${code})`}: ${decodeString(members.get("error"))}`);
  } else {
    const text = resultText(result);
    if (failed) printNote(text ?? "The tool reported an error, and said no more.");
    else if (text !== undefined) print(text);
  }
}
