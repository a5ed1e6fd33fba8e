// A model API on loopback whose every message is chosen by the test.
import { EventEmitter, on, once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import type { ModelApi, Tool, ToolCall } from "./model-apis.ts";

export interface ModelRequest {
  readonly tools: readonly Tool[];
  resultOf(id: string): string | undefined;
  /** Calls a tool, or without a call ends the turn. */
  reply(call?: ToolCall): void;
}

export interface Model {
  readonly url: string;
  nextRequest(): Promise<ModelRequest>;
  close(): void;
}

function stream(response: ServerResponse, events: { type?: string }[]): void {
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (const event of events) {
    if (event.type) response.write(`event: ${event.type}\n`);
    response.write(`data: ${JSON.stringify(event)}\n\n`);
  }
  response.end();
}

export async function startModel(api: ModelApi): Promise<Model> {
  const arrivals = new EventEmitter();
  const requests = on(arrivals, "request");
  const server = createServer(async (incoming, response) => {
    if (!api.path.test(incoming.url ?? "")) return void response.writeHead(404).end();
    const body = await json(incoming);
    const request: ModelRequest = {
      tools: api.tools(body),
      resultOf: (id) => api.result(body, id),
      reply: (call) => stream(response, api.reply(call)),
    };
    // A request without tools is not part of the turn: it asks for a title, for example.
    if (request.tools.length === 0) request.reply();
    else arrivals.emit("request", request);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    nextRequest: async () => (await requests.next()).value[0],
    close: () => server.close().closeAllConnections(),
  };
}
