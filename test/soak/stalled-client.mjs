import { connect } from "node:net";
import { modernRequest, POST_HEADERS } from "../../bench/support/client.mjs";

/** More than the kernel's socket buffers take, so that upkeep is left holding it. */
export const ANSWER_MB = 8;
const EVERY_MS = 500;
const MAX_SOCKETS = 48;

/** Keeps asking the steady server for large answers, and reads only their first bytes. Returns the function that ends it. */
export function startStalledClient({ port, headers: auth }) {
  const params = { name: "large", arguments: { size: ANSWER_MB * 2 ** 20 } };
  const { message, headers } = modernRequest(1, "tools/call", params);
  const body = JSON.stringify(message);
  const head = { host: `127.0.0.1:${port}`, ...POST_HEADERS, ...auth, ...headers, "content-length": body.length };
  const lines = Object.entries(head).map(([name, value]) => `${name}: ${value}`);
  const request = ["POST /mcp/steady HTTP/1.1", ...lines, "", body].join("\r\n");

  const sockets = [];
  let isWaiting = false;
  // One request at a time: a queue of them would hold up the server itself, whether or not anybody read them.
  const timer = setInterval(() => {
    if (isWaiting) return;
    isWaiting = true;
    const socket = connect(port, "127.0.0.1");
    const next = () => {
      socket.off("close", next).pause();
      isWaiting = false;
    };
    socket.once("data", next).once("close", next);
    // upkeep is expected to drop it.
    socket.on("error", () => {}).write(request);
    if (sockets.push(socket) > MAX_SOCKETS) sockets.shift().destroy();
  }, EVERY_MS);
  return () => {
    clearInterval(timer);
    for (const socket of sockets) socket.destroy();
  };
}
