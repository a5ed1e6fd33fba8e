// Clients whose answers all come on one stream, to be matched by id: stdio and HTTP+SSE.
import { createInterface } from "node:readline";
import { exchange, INITIALIZE, INITIALIZED, POST_HEADERS } from "./client.mjs";

class MatchedClient {
  #send;
  #waiting = new Map();
  #lastId = 0;

  constructor(send) {
    this.#send = send;
  }

  async open() {
    await this.request("initialize", INITIALIZE);
    await this.#send(JSON.stringify(INITIALIZED));
    return this;
  }

  async request(method, params) {
    const id = ++this.#lastId;
    const answer = new Promise((resolve, reject) => this.#waiting.set(id, { resolve, reject }));
    const sent = this.#send(JSON.stringify({ jsonrpc: "2.0", id, method, params }));
    return (await Promise.all([answer, sent]))[0];
  }

  receive(json) {
    const message = JSON.parse(json);
    this.#waiting.get(message.id)?.resolve(message);
    this.#waiting.delete(message.id);
  }

  fail(error) {
    for (const { reject } of this.#waiting.values()) reject(error);
  }
}

export function openStdio(child) {
  const client = new MatchedClient((json) => child.stdin.write(`${json}\n`));
  createInterface({ input: child.stdout }).on("line", (line) => client.receive(line));
  child.once("exit", () => client.fail(new Error(`The process exited: ${child.stderrTail}`)));
  return client.open();
}

export async function openSse(pool, path) {
  const { body } = await pool.request({ method: "GET", path, bodyTimeout: 0 });
  const lines = createInterface({ input: body });
  return new Promise((resolve, reject) => {
    let client;
    lines.on("error", (error) => (client ? client.fail(error) : reject(error)));
    lines.on("close", () => reject(new Error("The stream named no endpoint")));
    lines.on("line", (line) => {
      if (!line.startsWith("data: ")) return;
      const data = line.slice("data: ".length);
      if (client) return client.receive(data);
      client = new MatchedClient((json) =>
        exchange(pool, { method: "POST", path: data, headers: POST_HEADERS, body: json }),
      );
      client.open().then(resolve, reject);
    });
  });
}
