import { randomUUID } from "node:crypto";
import { createServer } from "node:http";

const STREAM = { "content-type": "text/event-stream" };
const event = (message) => `data: ${JSON.stringify(message)}\n\n`;

/** Sessions die with the process, as most servers' do. SIGUSR2 resets every connection. */
export function serveHttp({ era, port }, respond, note) {
  const sessions = new Set();
  const sockets = new Set();

  async function answer(message, response) {
    if (message.id === undefined) return response.writeHead(202).end();
    if (era === "legacy" && message.method === "initialize") {
      const session = randomUUID();
      sessions.add(session);
      response.setHeader("mcp-session-id", session);
    }
    const reply = await respond(message, (notification) => response.writeHead(200, STREAM).write(event(notification)));
    if (response.headersSent) response.end(event(reply));
    else response.setHeader("content-type", "application/json").end(JSON.stringify(reply));
  }

  const server = createServer((request, response) => {
    const session = request.headers["mcp-session-id"];
    if (session !== undefined && !sessions.has(session)) return response.writeHead(404).end();
    if (request.method === "GET") return response.writeHead(200, STREAM).flushHeaders();
    if (request.method === "DELETE") {
      sessions.delete(session);
      return response.end();
    }
    const chunks = [];
    request.on("data", (chunk) => chunks.push(chunk));
    request.on("end", () => answer(JSON.parse(Buffer.concat(chunks)), response));
  });
  server.on("connection", (socket) => {
    sockets.add(socket);
    socket.on("close", () => sockets.delete(socket));
  });
  process.on("SIGUSR2", () => {
    note("reset");
    for (const socket of sockets) socket.resetAndDestroy();
  });
  server.listen(port, "127.0.0.1", () => process.send("listening"));
}
