import { oneLine } from "../../base/text.ts";
import type { Failure } from "../../lifecycle/cause.ts";
import { asObject, decodeObject, type Json, type JsonObject } from "../../protocol/json.ts";
import { itemsOf, membersOf } from "../../protocol/scanner.ts";
import { CommandError, EXIT } from "../exit.ts";
import { didYouMean } from "../suggest.ts";
import { causeFields, fields } from "../view/explain.ts";
import type { Toolbox } from "./toolbox.ts";

export interface Tool {
  readonly name: string;
  readonly description: string;
  readonly schema: JsonObject;
  readonly annotations: JsonObject;
  /** As the server wrote it. */
  readonly json: Json;
}

/** Throws the cause if the server has never been listed. */
export async function toolsOf(toolbox: Toolbox): Promise<Tool[]> {
  const reply = await toolbox.list();
  const items = itemsOf(membersOf(reply).get("tools"), Infinity);
  if (items) return items.map(readTool);
  const { error, rpcError } = decodeObject(reply);
  const { cause } = asObject(asObject(rpcError).data) as Partial<Failure>;
  const details = cause ? fields(causeFields(cause)) : String(error);
  throw new CommandError(EXIT.failed, `The tools of "${oneLine(toolbox.name)}" could not be listed`, details);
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
