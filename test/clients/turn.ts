import { setTimeout as delay } from "node:timers/promises";
import type { Model, ModelRequest } from "./model.ts";
import type { Tool } from "./model-apis.ts";

const OFFER_LIMIT_MS = 90_000;
const POLL_MS = 500;

export interface Running {
  /** What it has printed so far. */
  readonly output: { stdout: string; stderr: string };
  /** Waits for the end, and returns stdout. It throws unless the exit code is 0. */
  succeeds(): Promise<string>;
}

const fullName = ({ namespace = "", name }: Tool) => `${namespace}_${name}`;

/** One headless turn of a client, seen from the model's side. */
export class Turn {
  readonly #model: Model;
  readonly #client: Running;
  /** Every tool that was ever offered, since a model can call one that has been withdrawn. */
  readonly #tools = new Map<string, Tool>();
  #request: Promise<ModelRequest>;
  #calls = 0;

  constructor(model: Model, client: Running) {
    this.#model = model;
    this.#client = client;
    this.#request = this.#nextRequest();
  }

  /** Calls a server's tool once it has been offered, and returns what the model is told. */
  async call(server: string, tool: string, input = {}): Promise<string> {
    return this.#exchange(await this.offered(server, tool), input);
  }

  /** Some clients begin a turn before their servers are up, and offer more tools only with a later request. */
  async offered(server: string, tool: string): Promise<Tool> {
    const pattern = new RegExp(`${server}[-_]+${tool}$`);
    const deadline = Date.now() + OFFER_LIMIT_MS;
    for (;;) {
      for (const each of (await this.#request).tools) this.#tools.set(fullName(each), each);
      const found = [...this.#tools].find(([name]) => pattern.test(name));
      if (found) return found[1];
      if (Date.now() > deadline) throw new Error(`${pattern} is not among ${[...this.#tools.keys()].join(", ")}`);
      await delay(POLL_MS);
      // The client refuses an unknown tool and asks again. The input varies, or it would suspect a loop.
      await this.#exchange({ name: "pass" }, { count: this.#calls });
    }
  }

  /** Ends the turn, and waits for the client to exit with 0. */
  async end(): Promise<void> {
    (await this.#request).reply();
    await this.#client.succeeds();
  }

  async #exchange(tool: Tool, input: object): Promise<string> {
    const id = `call_${++this.#calls}_`;
    (await this.#request).reply({ ...tool, id, input });
    this.#request = this.#nextRequest();
    const result = (await this.#request).resultOf(id);
    if (result === undefined) throw new Error(`The client sent no result for ${tool.name}.`);
    return result;
  }

  #nextRequest(): Promise<ModelRequest> {
    const ended = this.#client.succeeds().then((stdout) => {
      throw new Error(`The client ended its turn early: ${stdout}${this.#client.output.stderr}`);
    });
    const request = Promise.race([this.#model.nextRequest(), ended]);
    // Nobody waits for it if the test has already failed.
    request.catch(() => {});
    return request;
  }
}
