// The three tools that stand in for all the others.
import { encode } from "../../../protocol/json.ts";

export const SEARCH = "search_tools";
export const CALL_READ_ONLY = "call_read_only_tool";
export const CALL = "call_tool";

export const DEFAULT_LIMIT = 5;
export const MAX_LIMIT = 25;

export const INSTRUCTIONS = `The servers' tools are not listed. Find them with ${SEARCH}, then run them with ${CALL_READ_ONLY} or ${CALL}.`;

const CALL_SCHEMA = {
  type: "object",
  properties: {
    name: { type: "string", description: `The tool's name, exactly as ${SEARCH} gave it.` },
    arguments: {
      type: "object",
      description: "Arguments that fit the tool's inputSchema.",
      additionalProperties: true,
    },
  },
  required: ["name"],
};

/**
 * Each tool has the hints of the most dangerous tool that it can call, so that a client's approval prompts stay
 * accurate.
 */
export const FIXED_TOOLS = [
  {
    name: CALL_READ_ONLY,
    title: "Call a read-only tool",
    description: `Runs a tool found with ${SEARCH} that declares itself read-only. It refuses any other.`,
    inputSchema: CALL_SCHEMA,
    annotations: { readOnlyHint: true, openWorldHint: true },
  },
  {
    name: CALL,
    title: "Call a tool that may change things",
    description: `Runs a tool found with ${SEARCH}, which may change or delete things. Use ${CALL_READ_ONLY} where a result's callWith names it.`,
    inputSchema: CALL_SCHEMA,
    annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: true },
  },
  {
    name: SEARCH,
    title: "Search for tools",
    description:
      "Finds tools by keywords, best first. Each result has the tool's name, description and inputSchema, and in callWith the tool that runs it.",
    inputSchema: {
      type: "object",
      properties: {
        query: { type: "string", description: 'Words for the task, or a name, such as "create issue".' },
        limit: { type: "integer", minimum: 1, maximum: MAX_LIMIT, default: DEFAULT_LIMIT },
      },
      required: ["query"],
    },
    annotations: { readOnlyHint: true, openWorldHint: false },
  },
].map(encode);
