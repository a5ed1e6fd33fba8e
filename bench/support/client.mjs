// A Streamable HTTP client of either era. It does little, since it shares the cores with what it measures.
import { Pool } from "undici";

const MODERN = "2026-07-28";
const CLIENT_INFO = { name: "load", version: "1.0.0" };
const MODERN_TERMS = {
  "io.modelcontextprotocol/protocolVersion": MODERN,
  "io.modelcontextprotocol/clientInfo": CLIENT_INFO,
  "io.modelcontextprotocol/clientCapabilities": {},
};
export const POST_HEADERS = { "content-type": "application/json", accept: "application/json, text/event-stream" };
export const INITIALIZE = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: CLIENT_INFO };
export const INITIALIZED = { jsonrpc: "2.0", method: "notifications/initialized" };

export const connections = (port, limitMs = 20_000) =>
  new Pool(`http://127.0.0.1:${port}`, { headersTimeout: limitMs, bodyTimeout: limitMs });

/** `onSent` is given a function that drops the connection. */
export function exchange(pool, request, onSent) {
  return new Promise((resolve, reject) => {
    const chunks = [];
    let head;
    pool.dispatch(request, {
      onRequestStart: (controller) => onSent?.((reason) => controller.abort(reason)),
      onResponseStart(_, status, headers) {
        head = { status, headers };
      },
      onResponseData: (_, chunk) => chunks.push(chunk),
      onResponseEnd: () => resolve({ ...head, text: Buffer.concat(chunks).toString() }),
      onResponseError: (_, error) => reject(error),
    });
  });
}

function messagesIn({ status, headers, text }) {
  if (status !== 200) throw new Error(`HTTP ${status}: ${text.slice(0, 200)}`);
  if (!headers["content-type"].startsWith("text/event-stream")) return [JSON.parse(text)];
  const events = text.split("\n").filter((line) => line.startsWith("data: {"));
  return events.map((line) => JSON.parse(line.slice("data: ".length)));
}

export function modernRequest(id, method, params) {
  return {
    message: { jsonrpc: "2.0", id, method, params: { ...params, _meta: { ...params._meta, ...MODERN_TERMS } } },
    headers: { "mcp-protocol-version": MODERN, "mcp-method": method, "mcp-name": params.name },
  };
}

export class HttpClient {
  #pool;
  #path;
  #era;
  #lastId = 0;

  constructor(pool, { path, era, headers }) {
    this.#pool = pool;
    this.#path = path;
    this.#era = era;
    this.headers = { ...POST_HEADERS, ...headers };
  }

  async open() {
    if (this.#era === "modern") return this;
    const response = await this.#post({ jsonrpc: "2.0", id: 0, method: "initialize", params: INITIALIZE });
    this.headers["mcp-protocol-version"] = messagesIn(response).at(-1).result.protocolVersion;
    this.headers["mcp-session-id"] = response.headers["mcp-session-id"];
    await this.#post(INITIALIZED);
    return this;
  }

  /** Resolves to all the messages in the response, of which the last is the answer. */
  async send(id, method, params, onSent) {
    const { message, headers } =
      this.#era === "modern" ? modernRequest(id, method, params) : { message: { jsonrpc: "2.0", id, method, params } };
    return messagesIn(await this.#post(message, headers, onSent));
  }

  async request(method, params) {
    return (await this.send(++this.#lastId, method, params)).at(-1);
  }

  async close() {
    if (!this.headers["mcp-session-id"]) return;
    await exchange(this.#pool, { method: "DELETE", path: this.#path, headers: this.headers });
  }

  #post(message, more, onSent) {
    const headers = more ? { ...this.headers, ...more } : this.headers;
    return exchange(this.#pool, { method: "POST", path: this.#path, headers, body: JSON.stringify(message) }, onSent);
  }
}
