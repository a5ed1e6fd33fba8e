import type { OutgoingHttpHeaders, ServerResponse } from "node:http";

export const NO_SUCH_SERVER = { error: "No server has that name. GET /api/servers lists them." };

export function sendJson(response: ServerResponse, status: number, body: object, headers?: OutgoingHttpHeaders): void {
  const text = JSON.stringify(body);
  response.writeHead(status, {
    "content-type": "application/json",
    "content-length": Buffer.byteLength(text),
    "x-content-type-options": "nosniff",
    ...headers,
  });
  response.end(text);
}
