// Where MCP's messages have optional members, objects and lists. Only these are repaired: anything else may be data, in
// which null and `[]` have a meaning. The entries of listings have rules of their own, in ../entries.
import { decodeString, type Json } from "../json.ts";
import { isEmptyValue, membersOf } from "../scanner.ts";
import { data, list, object, optional, optionals, type Rule, type Rules, required, requiredString } from "./rules.ts";

/** A null member of `capabilities` is one that is not declared. */
const flag = object({}, optional);
const feature = object({}, flag);
const capabilities = required(
  object(
    {
      experimental: object({}, data),
      extensions: object({}, data),
      tasks: object({ requests: object({}, feature) }, flag),
      ...Object.fromEntries(
        ["tools", "prompts", "resources", "logging", "completions", "roots", "sampling", "elicitation"].map((key) => [
          key,
          feature,
        ]),
      ),
    },
    optional,
  ),
);

const icons: Rule = (json) => optional(json) && list(flag)(json);
const namedImplementation = object({ name: requiredString, version: requiredString, icons }, optional);
/** `{}` would be refused for its missing name, so an empty one is left out, and upkeep's own takes its place. */
const implementation: Rule = (json) => (isEmptyValue(json) ? undefined : namedImplementation(json));

const resourceContents = object({ ...optionals("text", "blob", "mimeType"), _meta: data });
const blockRules: Rules = {
  ...optionals("text", "data", "mimeType", "uri", "name", "title", "description", "size", "isError"),
  annotations: flag,
  icons,
  resource: resourceContents,
  input: required(data),
  _meta: data,
};
const block = object(blockRules);
const samplingBlock = object({ ...blockRules, content: list(block), structuredContent: data });
const blockOrBlocks: Rule = (json) => (json[0] === "{" ? samplingBlock : list(samplingBlock))(json);
const messages = list(object({ content: blockOrBlocks, _meta: data }));

/** An empty `required` or `enum` is a list by right, so a field's own members are only rid of null. */
const requestedSchema = required(object({ properties: required(object({}, flag)) }, optional));

const tool = object(
  { inputSchema: object({ properties: object({}, data) }, optional), annotations: flag, _meta: data },
  optional,
);

const SERVER_REQUESTS: Readonly<Record<string, Rules>> = {
  "elicitation/create": {
    ...optionals("mode", "url", "elicitationId"),
    requestedSchema: (json) => optional(json) && requestedSchema(json),
    task: flag,
  },
  "sampling/createMessage": {
    ...optionals("systemPrompt", "includeContext", "temperature", "stopSequences"),
    messages,
    modelPreferences: flag,
    metadata: data,
    tools: (json) => optional(json) && list(tool)(json),
    toolChoice: flag,
    task: flag,
  },
};

const ROOTS: Rules = { roots: list(object({ name: optional, _meta: data })) };
const SAMPLED: Rules = { content: blockOrBlocks, stopReason: optional };

/** A form that was accepted with no values has empty content. Any other answer has none. */
export const elicited = (action: Json | undefined): Rules => ({
  content: decodeString(action) === "accept" ? required(data) : (json) => (isEmptyValue(json) ? undefined : json),
});

/** It names no method, so its kind is told from its members. */
const inputResponse: Rule = (json) => {
  const action = membersOf(json).get("action");
  return object({ ...(action ? elicited(action) : { ...ROOTS, ...SAMPLED }), _meta: data })(json);
};

const inputRequest: Rule = (json) => {
  const rules = PARAMS.get(decodeString(membersOf(json).get("method")) ?? "");
  return object({ params: object({ ...rules, _meta: data }) })(json);
};

const RETRY: Rules = { inputResponses: object({}, inputResponse), requestState: optional };
const PAGE: Rules = { cursor: optional };

export const PARAMS = new Map(
  Object.entries<Rules>({
    ...SERVER_REQUESTS,
    initialize: { capabilities, clientInfo: implementation },
    "tools/call": { ...RETRY, arguments: required(data), task: flag },
    "prompts/get": { ...RETRY, arguments: required(data) },
    "resources/read": RETRY,
    "completion/complete": { ref: flag, argument: object({ value: requiredString }), context: object({}, data) },
    "tools/list": PAGE,
    "prompts/list": PAGE,
    "resources/list": PAGE,
    "resources/templates/list": PAGE,
    "tasks/list": PAGE,
    "tasks/update": RETRY,
    "subscriptions/listen": { notifications: required(flag) },
    "notifications/cancelled": optionals("reason"),
    "notifications/progress": optionals("total", "message"),
    "notifications/message": optionals("logger"),
    "notifications/tasks/status": optionals("statusMessage", "pollInterval"),
  }),
);

const TASK = optionals("statusMessage", "pollInterval");
const NO_VALUES = '{"values":[]}' as Json;
const HINTS = optionals("resultType", "ttlMs", "cacheScope");
const ROUND: Rules = { ...HINTS, inputRequests: object({}, inputRequest), requestState: optional };
const TOOL_RESULT: Rules = {
  ...ROUND,
  content: list(block),
  structuredContent: data,
  isError: optional,
  task: object(TASK),
};

export const RESULTS = new Map(
  Object.entries<Rules>({
    initialize: { capabilities, serverInfo: implementation },
    "server/discover": { capabilities, serverInfo: implementation },
    "tools/call": TOOL_RESULT,
    "tasks/result": TOOL_RESULT,
    "tasks/get": TASK,
    "tasks/cancel": TASK,
    "tasks/list": { tasks: list(object(TASK)), nextCursor: optional },
    "prompts/get": { ...ROUND, messages, description: optional },
    "resources/read": { ...ROUND, contents: list(resourceContents) },
    "completion/complete": {
      ...HINTS,
      completion: (json) => (isEmptyValue(json) ? NO_VALUES : object({ values: list() }, optional)(json)),
    },
    "roots/list": ROOTS,
    "sampling/createMessage": SAMPLED,
  }),
);

/** What an empty result stands for, where `{}` would be refused. */
export const EMPTY_RESULTS = new Map<string, object>(
  Object.entries({
    "tools/call": { content: [] },
    "prompts/get": { messages: [] },
    "resources/read": { contents: [] },
    "completion/complete": { completion: { values: [] } },
    "roots/list": { roots: [] },
    "tools/list": { tools: [] },
    "prompts/list": { prompts: [] },
    "resources/list": { resources: [] },
    "resources/templates/list": { resourceTemplates: [] },
    "tasks/list": { tasks: [] },
  }),
);

export const META: Rules = {
  progressToken: optional,
  "io.modelcontextprotocol/clientCapabilities": capabilities,
  "io.modelcontextprotocol/clientInfo": implementation,
  "io.modelcontextprotocol/serverInfo": implementation,
  "io.modelcontextprotocol/logLevel": optional,
  "io.modelcontextprotocol/related-task": optional,
};
