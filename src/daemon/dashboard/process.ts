import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { LINKS_ROUTE } from "../../admin/dashboard/shapes.ts";
import { sendJson } from "../../admin/respond.ts";
import type { Clock, Timer } from "../../base/clock.ts";
import { VERSION } from "../../base/version.ts";
import { removeSocket } from "../../host/control/records.ts";
import { privateSocketPath } from "../../host/control/socket.ts";
import { acquire, type Claim, isLost, stopEarlierDaemons } from "../election/claims.ts";
import { STOP_ROUTE, stopDashboard } from "./control.ts";
import { openSite, type Site } from "./site.ts";

export interface DashboardProcessOptions {
  readonly home: string;
  readonly id: string;
  /** The admin token, which signs tickets. */
  readonly token: string;
  readonly clock: Clock;
  /** How long the process stays with no page open. */
  readonly idleTimeout: number;
}

const CHECK_MS = 1_000;

/**
 * The background process behind `upkeep dashboard`. It runs no servers and saves what it has counted, so it
 * can be ended at any time. It is elected as the daemon is, and commands reach it on the socket of its claim.
 */
export class DashboardProcess {
  /** Resolves when it should be closed: it was asked to stop, is unused, has been replaced, or has lost the election. */
  readonly finished: Promise<void>;
  readonly #options: DashboardProcessOptions;
  readonly #control = createServer((request, response) => void this.#answer(request, response));
  #finish = () => {};
  #socket: string | undefined;
  #site: Promise<Site | undefined> | undefined;
  #check: Timer | undefined;
  #isClosing = false;

  constructor(options: DashboardProcessOptions) {
    this.#options = options;
    this.finished = new Promise((resolve) => {
      this.#finish = resolve;
    });
  }

  /** Resolves to false if another one is running. Call `close` afterwards, whatever the outcome. */
  async start(): Promise<boolean> {
    this.#site = this.#open();
    const site = await this.#site;
    if (!site) this.#finish();
    return site !== undefined;
  }

  /** The port closes before the socket, so whoever waits for the socket to go finds the port free. */
  async close(): Promise<void> {
    this.#isClosing = true;
    this.#check?.cancel();
    await (await this.#site?.catch(() => undefined))?.close();
    this.#control.close();
    this.#control.closeAllConnections();
    if (this.#socket) await removeSocket({ id: this.#options.id, socket: this.#socket });
  }

  async #open(): Promise<Site | undefined> {
    const { home, id, token, clock } = this.#options;
    const socket = await privateSocketPath(home, id);
    this.#socket = socket;
    await once(this.#control.listen(socket), "listening");
    // A command whose connection could not be accepted tries again.
    this.#control.on("error", () => {});
    const claim = await acquire(home, { id, socket, pid: process.pid, version: VERSION }, "dashboard");
    if (!claim) return undefined;
    await stopEarlierDaemons(home, claim, (earlier) => stopDashboard(earlier, clock));
    const site = await openSite(home, token, clock);
    this.#checkLater(claim, site);
    return site;
  }

  #checkLater(claim: Claim, site: Site): void {
    const { home, clock, idleTimeout } = this.#options;
    this.#check = clock.after(CHECK_MS, async () => {
      if ((await isLost(home, claim)) || site.idleMs() >= idleTimeout) this.#finish();
      else if (!this.#isClosing) this.#checkLater(claim, site);
    });
  }

  async #answer({ url }: IncomingMessage, response: ServerResponse): Promise<void> {
    if (url === STOP_ROUTE) {
      response.on("close", this.#finish);
      return sendJson(response, 200, {});
    }
    if (url !== LINKS_ROUTE) return sendJson(response, 404, { error: "No such route." });
    const site = await this.#site?.catch(() => undefined);
    if (site && !this.#isClosing) sendJson(response, 200, site.newLink());
    else sendJson(response, 503, { error: "it is stopping" });
  }
}
