import type { Socket } from "node:net";
import { within } from "../../base/clock.ts";
import type { ServerSpec } from "../../config/settings.ts";
import type { Gateway } from "../../gateway/gateway.ts";
import { serveStream } from "../../gateway/wire/stdio.ts";
import { replayRulesOf } from "../replay-rules.ts";
import { hear, type Needs, NOTICE, type Notice, PATIENCE_MS, type Place, say, type Terms } from "../wire.ts";
import { isPlace, placeFor, variablesFor } from "./workspace.ts";

/** The daemon's side of one `attach`, from its hello on. */
export class Attachment {
  readonly #socket: Socket;
  readonly #gateway: Gateway;
  readonly #server: string | undefined;
  readonly #asked: readonly string[];
  /** The last ones sent, as JSON. Undefined until MCP has begun. */
  #terms: string | undefined;

  constructor(socket: Socket, gateway: Gateway, server: string | undefined) {
    this.#socket = socket;
    this.#gateway = gateway;
    this.#server = server;
    this.#asked = variablesFor(this.#specs);
  }

  get drainTimeout(): number {
    return Math.max(0, ...this.#specs.map(({ settings }) => settings.drainTimeout));
  }

  /** Resolves when the client has left. */
  async serve(): Promise<void> {
    const socket = this.#socket;
    say(socket, { variables: this.#asked } satisfies Needs);
    const given = await within(this.#gateway.fleet.runtime.clock, PATIENCE_MS, hear<Place>(socket));
    if (!given || !isPlace(given) || !this.#gateway.view(this.#server)) return;
    const place = placeFor(this.#specs, given);
    const terms = this.#currentTerms();
    this.#terms = JSON.stringify(terms);
    say(socket, terms);
    const served = serveStream(this.#gateway, socket, socket, { server: this.#server, workspace: place });
    socket.resume();
    await served;
  }

  /** Tells the client what a reload has changed for it. */
  review(): void {
    if (this.#terms === undefined) return;
    const terms = this.#currentTerms();
    if (JSON.stringify(terms) !== this.#terms) this.#tell({ kind: "terms", ...terms });
    this.#terms = JSON.stringify(terms);
    if (variablesFor(this.#specs).some((name) => !this.#asked.includes(name))) this.#tell({ kind: "outdated" });
  }

  /** Asks the client to hang up once its calls have finished. */
  dismiss(kind: "stopped" | "replaced"): void {
    if (this.#terms === undefined) this.#socket.destroy();
    else this.#tell({ kind });
  }

  get #specs(): ServerSpec[] {
    const { servers } = this.#gateway.fleet;
    return servers.filter(({ name }) => this.#server === undefined || name === this.#server).map(({ spec }) => spec);
  }

  #currentTerms(): Terms {
    return { replay: replayRulesOf(this.#specs, this.#server === undefined), drainTimeout: this.drainTimeout };
  }

  #tell(notice: Notice): void {
    say(this.#socket, { jsonrpc: "2.0", method: NOTICE, params: notice });
  }
}
