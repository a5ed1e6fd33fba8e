// As much of four vendors' streaming APIs as a model needs to call one tool at a time, or to end its turn.

export interface Tool {
  readonly name: string;
  readonly namespace?: string;
}

export interface ToolCall extends Tool {
  readonly id: string;
  readonly input: object;
}

export interface ModelApi {
  /** Matches the path of a request for the model's next message. */
  readonly path: RegExp;
  tools(request): Tool[];
  /** The text that the request gives as the result of a call. */
  result(request, id: string): string | undefined;
  /** The events of a message that makes the call, or without one ends the turn. */
  reply(call?: ToolCall): object[];
}

const LAST_WORDS = "Done.";

function textOf(content): string | undefined {
  return Array.isArray(content) ? content.map((part) => part.text ?? "").join("\n") : content;
}

export const anthropicMessages: ModelApi = {
  path: /^\/v1\/messages(\?|$)/,
  tools: ({ tools = [] }) => tools.map(({ name }) => ({ name })),
  result: ({ messages }, id) =>
    textOf(messages.flatMap(({ content }) => content).find((block) => block.tool_use_id === id)?.content),
  reply(call) {
    const usage = { input_tokens: 1, output_tokens: 1 };
    const id = `msg_${call?.id ?? "last"}`;
    const [block, delta] = call
      ? [
          { type: "tool_use", id: call.id, name: call.name, input: {} },
          { type: "input_json_delta", partial_json: JSON.stringify(call.input) },
        ]
      : [
          { type: "text", text: "" },
          { type: "text_delta", text: LAST_WORDS },
        ];
    return [
      { type: "message_start", message: { id, type: "message", role: "assistant", model: "m", content: [], usage } },
      { type: "content_block_start", index: 0, content_block: block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage },
      { type: "message_stop" },
    ];
  },
};

export const openAiResponses: ModelApi = {
  path: /^\/v1\/responses$/,
  tools: ({ tools = [] }) =>
    tools.flatMap(({ name, tools }) => tools?.map((tool) => ({ namespace: name, name: tool.name })) ?? { name }),
  result: ({ input }, id) =>
    textOf(input.find(({ type, call_id }) => type === "function_call_output" && call_id === id)?.output),
  reply(call) {
    const item = call
      ? {
          type: "function_call",
          call_id: call.id,
          namespace: call.namespace,
          name: call.name,
          arguments: JSON.stringify(call.input),
        }
      : { type: "message", role: "assistant", content: [{ type: "output_text", text: LAST_WORDS }] };
    const response = { id: `resp_${call?.id ?? "last"}` };
    return [
      { type: "response.created", response },
      { type: "response.output_item.done", item },
      { type: "response.completed", response },
    ];
  },
};

export const openAiChat: ModelApi = {
  path: /^\/v1\/chat\/completions$/,
  tools: ({ tools = [] }) => tools.map((tool) => ({ name: tool.function?.name })),
  result: ({ messages }, id) => textOf(messages.find(({ tool_call_id }) => tool_call_id === id)?.content),
  reply(call) {
    const chunk = (choice: object) => ({
      id: `chat_${call?.id ?? "last"}`,
      object: "chat.completion.chunk",
      created: 1,
      model: "m",
      choices: [{ index: 0, ...choice }],
    });
    const called = call && { name: call.name, arguments: JSON.stringify(call.input) };
    const content = call
      ? { tool_calls: [{ index: 0, id: call.id, type: "function", function: called }] }
      : { content: LAST_WORDS };
    return [
      chunk({ delta: { role: "assistant", ...content } }),
      chunk({ delta: {}, finish_reason: call ? "tool_calls" : "stop" }),
    ];
  },
};

export const geminiContent: ModelApi = {
  path: /:streamGenerateContent/,
  tools: ({ tools = [] }) => tools.flatMap((group) => group.functionDeclarations ?? []).map(({ name }) => ({ name })),
  result({ contents }, id) {
    const responses = contents.flatMap(({ parts }) => parts).map((part) => part.functionResponse);
    // The client puts the tool's name before the id.
    const response = responses.find((each) => each?.id.endsWith(id))?.response;
    return response?.output ?? response?.error;
  },
  reply(call) {
    const part = call ? { functionCall: { id: call.id, name: call.name, args: call.input } } : { text: LAST_WORDS };
    return [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] }];
  },
};
