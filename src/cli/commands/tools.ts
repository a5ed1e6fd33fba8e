import type { Command } from "commander";
import { oneLine, pluralize } from "../../base/text.ts";
import { encode, type Json, joinItems, joinMembers, textOf } from "../../protocol/json.ts";
import { CommandError, EXIT } from "../exit.ts";
import { examples } from "../help.ts";
import { pickTool, type Tool, toolsOf } from "../tools/listing.ts";
import { manual, summary } from "../tools/signature.ts";
import { type ToolFlags, withToolFlags, withToolSources } from "../tools/source.ts";
import type { ToolSource } from "../tools/types.ts";
import { paint, print, printJsonText, warn } from "../view/print.ts";
import { withSpinner } from "../view/spinner.ts";
import { columnsOf } from "../view/width.ts";

interface Listed {
  readonly source: ToolSource;
  readonly outcome: readonly Tool[] | CommandError;
}

export function register(program: Command): void {
  withToolFlags(program.command("tools").description("list tools with their signatures, or describe one"))
    .argument("[server]", "only this server's tools")
    .argument("[tool]", "only this tool, in full")
    .addHelpText(
      "after",
      examples("tools", "tools memory", "tools memory search_nodes", "tools --config mcp.json --json"),
    )
    .action(tools);
}

function tools(name: string | undefined, toolName: string | undefined, flags: ToolFlags): Promise<void> {
  return withToolSources({ name, toCall: false }, flags, async (sources) => {
    const listed = await listAll(
      sources.sort((a, b) => a.name.localeCompare(b.name)),
      toolName,
    );
    const shown = listed.map(({ source, outcome }) => ({
      source,
      outcome:
        toolName === undefined || outcome instanceof Error ? outcome : [pickTool(outcome, toolName, source.name)],
    }));
    if (flags.json) printJsonText(textOf(joinMembers([["servers", joinItems(shown.map(asJson))]])));
    else if (shown.length === 0)
      print(
        "There are no servers running or in upkeep's config. An adopted one starts if you name it: upkeep tools NAME",
      );
    else printAll(shown, toolName === undefined ? summary : manual);
    for (const { outcome } of shown) {
      if (!(outcome instanceof Error)) continue;
      warn(`${outcome.message}.\n${outcome.hint}`);
      process.exitCode = EXIT.failed;
    }
  });
}

/** A server that can't be listed yields an error value, so that the other servers' tools are still shown. */
function listAll(sources: readonly ToolSource[], wanted: string | undefined): Promise<Listed[]> {
  const waiting = new Set(sources);
  const listings = sources.map(async (source) => {
    const outcome = await toolsOf(source, wanted).catch((error) => {
      if (error instanceof CommandError) return error;
      throw error;
    });
    waiting.delete(source);
    return { source, outcome };
  });
  const label = () => {
    const [first] = waiting;
    return `Listing ${oneLine([...waiting].map(({ name }) => name).join(", "))}  ${first?.activity() ?? ""}`;
  };
  return withSpinner(label, Promise.all(listings));
}

function printAll(listed: readonly Listed[], show: (tool: Tool, columns: number) => string[]): void {
  const columns = columnsOf(process.stdout) - 2;
  const sections = listed.flatMap(({ source: { name, host }, outcome }) => {
    if (outcome instanceof Error) return [];
    const facts = [show === summary && pluralize(outcome.length, "tool"), host && `in ${oneLine(host)}`].filter(
      Boolean,
    );
    const lines = outcome.flatMap((tool) => show(tool, columns)).map((line) => `  ${line}`.trimEnd());
    const heading = [paint("bold", oneLine(name)), ...(facts.length > 0 ? [paint("dim", facts.join(", "))] : [])];
    return [[heading.join("  "), ...lines].join("\n")];
  });
  if (sections.length > 0) print(sections.join("\n\n"));
}

function asJson({ source, outcome }: Listed): Json {
  return joinMembers([
    ["name", encode(source.name)],
    outcome instanceof Error
      ? ["error", encode(outcome.message)]
      : ["tools", joinItems(outcome.map(({ json }) => json))],
  ]);
}
