// Puts a server where a client can reach it, and records every message that the server receives.
import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { createServer } from "node:net";
import { createInterface } from "node:readline";
import { PassThrough } from "node:stream";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";

const STDIO_PIPE = fileURLToPath(new URL("stdio-pipe.mjs", import.meta.url));

/** Resolves to the server's config entry, and the list that its messages are added to. */
export async function record(server) {
  const received = [];
  const stdio = server.stdio ?? (await server.process?.());
  const listener = stdio ? overStdio(stdio, received) : overHttp(await server.http(), received);
  const sockets = new Set();
  listener.on("connection", (socket) => sockets.add(socket));
  await once(listener.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    listener.close();
    for (const socket of sockets) socket.destroy();
  });
  const { port } = listener.address();
  const entry = stdio
    ? { command: process.execPath, args: [STDIO_PIPE, String(port)] }
    : { url: `http://127.0.0.1:${port}/mcp` };
  return { entry, received };
}

/**
 * `serve(input, output)` is called once for each process. Ending `output` ends the process. Each message is recorded
 * with the number of the process that got it.
 */
function overStdio(serve, received) {
  let started = 0;
  return createServer({ noDelay: true }, (socket) => {
    const processNumber = ++started;
    socket.on("error", () => {});
    createInterface({ input: socket })
      .on("line", (line) => received.push({ ...JSON.parse(line), processNumber }))
      .on("error", () => {});
    serve(socket.pipe(new PassThrough()), socket);
  });
}

function overHttp(handle, received) {
  return createHttpServer(async (request, response) => {
    const message = request.method === "POST" ? await json(request).catch(() => null) : undefined;
    if (message === null) return;
    if (message) received.push(message);
    await handle(request, response, message);
  });
}
