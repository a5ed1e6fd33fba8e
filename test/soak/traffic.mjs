import { setTimeout as delay } from "node:timers/promises";
import { connections, HttpClient } from "../../bench/support/client.mjs";
import { CLIENTS_A_SERVER, LIMITS } from "./plan.mjs";
import { randomFor } from "./random.mjs";

const CALLS_A_SESSION = 500;
/** Every client uses the same few ids and the same progress token. */
const IDS = [1, 2, "1", 0];
const PROGRESS_TOKEN = 1;
const PAUSE_AFTER_FAILURE_MS = 20;
const HUNG_UP = new Error("The client hung up");
const HUNG = new Error("No answer in time");

/** The clients, and what each call was told. */
export class Traffic {
  /** By call number: "answered", "abandoned", "broken", or the delivery of a failure. */
  outcomes = [];
  answered = 0;
  slowestSteadyMs = 0;
  faults = { hung: [], crossed: [], broken: [], disturbed: [] };
  #upkeep;
  #clients;

  constructor(upkeep, servers, seed) {
    this.#upkeep = upkeep;
    this.#clients = servers.flatMap((server) =>
      Array.from({ length: server.steady ? 2 : CLIENTS_A_SERVER }, (_, index) => ({
        server,
        era: index % 2 === 0 ? "legacy" : "modern",
        merged: index % 4 >= 2,
        random: randomFor(seed, `${server.name} ${index}`),
      })),
    );
  }

  /** Resolves when every call has settled and every connection is closed. */
  async runUntil(isDone) {
    const pool = connections(this.#upkeep.port, 2 * LIMITS.hungMs);
    const run = async (client) => {
      while (!isDone()) await this.#session(pool, client, isDone);
    };
    await Promise.all(this.#clients.map(run));
    await pool.destroy();
  }

  async #session(pool, client, isDone) {
    const path = client.merged ? "/mcp" : `/mcp/${client.server.name}`;
    const http = new HttpClient(pool, { path, era: client.era, headers: this.#upkeep.headers });
    try {
      await http.open();
      for (let made = 0; made < CALLS_A_SESSION && !isDone(); made++) {
        const outcome = await this.#call(http, client);
        // Its id may still be in use in this session.
        if (outcome === "abandoned" || outcome === "broken") break;
        if (outcome !== "answered") await delay(PAUSE_AFTER_FAILURE_MS);
      }
      await http.close();
    } catch (error) {
      this.faults.broken.push(`a session on ${path}: ${error.message}`);
      await delay(PAUSE_AFTER_FAILURE_MS);
    }
  }

  async #call(http, { server, merged, random }) {
    const call = this.outcomes.push("broken") - 1;
    const tool = random.oneIn(2) ? "read" : "write";
    const hangsUp = random.oneIn(2000);
    const id = random.pick(IDS);
    const params = {
      name: merged ? `${server.name}__${tool}` : tool,
      // Slow calls make answers come out of order.
      arguments: { call, ms: hangsUp || random.oneIn(50) ? 5 + random.below(20) : 0 },
      _meta: random.oneIn(20) ? { progressToken: PROGRESS_TOKEN } : undefined,
    };
    const about = `${tool} ${call} on ${server.name}`;
    const startedAt = performance.now();
    let timer;
    const watch = (drop) => {
      timer = hangsUp ? setTimeout(drop, 2, HUNG_UP) : setTimeout(drop, LIMITS.hungMs, HUNG);
    };
    try {
      const messages = await http.send(id, "tools/call", params, watch);
      this.outcomes[call] = this.#judge(messages, { id, server, call, about });
    } catch (error) {
      if (error === HUNG_UP) this.outcomes[call] = "abandoned";
      else this.faults[error === HUNG ? "hung" : "broken"].push(`${about}: ${error.message}`);
    }
    clearTimeout(timer);
    if (server.steady) this.slowestSteadyMs = Math.max(this.slowestSteadyMs, performance.now() - startedAt);
    return this.outcomes[call];
  }

  #judge(messages, { id, server, call, about }) {
    const signature = `${server.name} ${call}`;
    const answer = messages.pop();
    if (!answer?.result) throw new Error(`no result: ${JSON.stringify(answer)}`);
    const failure = answer.result._meta?.["upkeep/failure"];
    const isOwn =
      answer.id === id &&
      (failure ? failure.server === server.name : answer.result.content[0].text === signature) &&
      messages.every(({ params }) => params.progressToken === PROGRESS_TOKEN && params.message === signature);
    if (!isOwn) this.faults.crossed.push(`${about} got ${JSON.stringify([...messages, answer])}`);
    if (failure && server.steady) this.faults.disturbed.push(`${about}: ${failure.cause.message}`);
    if (failure) return failure.delivery;
    this.answered++;
    return "answered";
  }
}
