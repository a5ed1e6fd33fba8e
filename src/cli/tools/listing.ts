import { oneLine } from "../../base/text.ts";
import type { Failure } from "../../lifecycle/cause.ts";
import { asObject, decodeObject, encode, type Json, type JsonObject } from "../../protocol/json.ts";
import { itemsOf, membersOf } from "../../protocol/scanner.ts";
import { CommandError, EXIT } from "../exit.ts";
import { didYouMean } from "../suggest.ts";
import { causeFields, fields } from "../view/explain.ts";
import type { ToolSource } from "./types.ts";

export interface Tool {
  readonly name: string;
  readonly description: string;
  readonly schema: JsonObject;
  readonly annotations: JsonObject;
  /** The tool's definition, as the server sent it. */
  readonly json: Json;
}

/** Throws the cause if the server has never been listed, or if the `wanted` tool is held back. */
export async function toolsOf(source: ToolSource, wanted?: string): Promise<Tool[]> {
  const reply = await source.list();
  const members = membersOf(reply);
  if (wanted !== undefined && itemsOf(members.get("held"), Infinity)?.includes(encode(wanted))) {
    const hint = `\`upkeep approve ${oneLine(source.name)}\` shows the difference.`;
    throw new CommandError(EXIT.failed, `The tool "${oneLine(wanted)}" is held back, being new or changed`, hint);
  }
  const items = itemsOf(members.get("tools"), Infinity);
  if (items) return items.map(readTool);
  const { error, rpcError } = decodeObject(reply);
  const { cause } = asObject(asObject(rpcError).data) as Partial<Failure>;
  const details = cause ? fields(causeFields(cause)) : String(error);
  throw new CommandError(EXIT.failed, `The tools of "${oneLine(source.name)}" could not be listed`, details);
}

function readTool(json: Json): Tool {
  const { name, description, title, inputSchema, annotations } = decodeObject(json);
  return {
    name: String(name),
    description: String(description ?? title ?? ""),
    schema: asObject(inputSchema),
    annotations: asObject(annotations),
    json,
  };
}

export function pickTool(tools: readonly Tool[], name: string, server: string): Tool {
  const tool = tools.find((each) => each.name === name);
  if (tool) return tool;
  const names = tools.map((each) => each.name);
  const hint = didYouMean(name, names) ?? `\`upkeep tools ${oneLine(server)}\` lists those that it has.`;
  throw new CommandError(EXIT.noTool, `"${oneLine(server)}" has no tool named "${oneLine(name)}"`, hint);
}
