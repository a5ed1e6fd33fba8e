import type { IncomingMessage, ServerResponse } from "node:http";
import { sendJson } from "../../admin/respond.ts";
import type { Clock } from "../../base/clock.ts";
import { liveRecords, readRecords } from "../../host/control/records.ts";
import { asObject } from "../../protocol/json.ts";
import { ask } from "./ask.ts";
import { ENDED, forward } from "./forward.ts";
import { LastSeen } from "./last-seen.ts";
import { MergedStream } from "./merged-stream.ts";
import type { RestoredTotals } from "./saved-totals.ts";
import { PROCESSES_ROUTE } from "./shapes.ts";

/** Each opens a stream to every process, and a process allows 64. */
const MAX_STREAMS = 32;
/** Only a server's routes are passed on. With the route that makes links, a ticket could renew itself for ever. */
const FORWARDED = new RegExp(`^${PROCESSES_ROUTE}([^/]+)(/api/(?:servers|dashboard/logins)/.+)$`);

/** The routes under /api of the page that shows every process. Whoever calls them has been checked already. */
export class MachineApi {
  readonly #home: string;
  readonly #clock: Clock;
  readonly #streams = new Set<MergedStream>();
  readonly #lastSeen: LastSeen;

  constructor(home: string, clock: Clock, restored: RestoredTotals) {
    this.#home = home;
    this.#clock = clock;
    this.#lastSeen = new LastSeen(home, clock, restored, () => {
      for (const stream of this.#streams) stream.sendList();
    });
  }

  async handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { pathname, search, searchParams } = new URL(request.url ?? "", "http://localhost");
    const [, id, path] = FORWARDED.exec(pathname) ?? [];
    const route = `${request.method} ${pathname}`;
    if (id && path) await this.#forward(id, path + search, request, response);
    else if (route === "GET /api/events") this.#stream(searchParams, response);
    else if (route === "GET /api/servers") sendJson(response, 200, { servers: await this.#servers() });
    else sendJson(response, 404, { error: "No such route. `upkeep dashboard --pid PID` gives one process's API." });
  }

  /** Resolves once the totals have been saved. */
  close(): Promise<void> {
    for (const stream of this.#streams) stream.end();
    return this.#lastSeen.close();
  }

  async #forward(id: string, path: string, request: IncomingMessage, response: ServerResponse): Promise<void> {
    const record = (await readRecords(this.#home)).find((each) => each.id === id);
    if (response.destroyed) return;
    if (!record) sendJson(response, 502, { error: ENDED });
    // Requests that wait for a frozen process would use up the browser's connections, and run when nobody expects it.
    else if (this.#isSilent(id)) sendJson(response, 503, { error: "The upkeep process is not answering." });
    else forward(record, path, request, response);
  }

  /** A stream that has just been opened notices silence sooner than the others. */
  #isSilent(id: string): boolean {
    const { state } = this.#lastSeen.of(id);
    if (state === "ended") return false;
    return state === "silent" || [...this.#streams].some((stream) => stream.findsSilent(id));
  }

  #stream(query: URLSearchParams, response: ServerResponse): void {
    if (this.#streams.size >= MAX_STREAMS) {
      sendJson(response, 503, { error: `The dashboard is showing in ${MAX_STREAMS} tabs already. Close one.` });
      return;
    }
    const [process, server] = [query.get("process"), query.get("logs")];
    const logs = process !== null && server !== null ? { process, server } : undefined;
    const stream = new MergedStream(response, { home: this.#home, clock: this.#clock, logs, lastSeen: this.#lastSeen });
    this.#streams.add(stream);
    response.on("close", () => this.#streams.delete(stream));
    stream.open();
  }

  /** As `upkeep status --json` lists them, so a process that does not answer is left out. */
  async #servers(): Promise<object[]> {
    const lists = (await liveRecords(this.#home, { tidy: false })).map(async ({ socket, command, pid }) => {
      const { servers } = asObject(await ask(socket, "GET", "/api/servers").catch(() => undefined));
      return Array.isArray(servers) ? servers.map((status) => ({ ...asObject(status), upkeep: { command, pid } })) : [];
    });
    return (await Promise.all(lists)).flat();
  }
}
