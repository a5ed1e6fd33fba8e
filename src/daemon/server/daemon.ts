import type { Socket } from "node:net";
import type { Upkeep } from "../../app/start.ts";
import { type Clock, isoTime, within } from "../../base/clock.ts";
import { Listeners } from "../../base/listeners.ts";
import type { Logger } from "../../base/logger.ts";
import { formatDuration, oneLine } from "../../base/text.ts";
import { VERSION } from "../../base/version.ts";
import { ConfigError } from "../../config/error.ts";
import type { Environment } from "../../config/variables/environment.ts";
import { faultOf } from "../../lifecycle/cause.ts";
import { ownConfigFile } from "../../store/home.ts";
import { type Claim, clearEarlier } from "../election/claims.ts";
import type { DaemonLock } from "../election/lock.ts";
import { daemonLogFile } from "../log.ts";
import { stopDaemon } from "../stop.ts";
import { type Hello, hear, PATIENCE_MS, PROTOCOL, type Problem, type Refusal, type Status, say } from "../wire.ts";
import { Attachment } from "./attachment.ts";

export interface DaemonOptions {
  readonly home: string;
  readonly env: Environment;
  readonly clock: Clock;
  readonly logger: Logger;
  /** How long it stays with no client attached. */
  readonly idleTimeout: number;
}

/** For a client to hang up, once its calls have drained. */
const HANG_UP_MS = 1_000;

/** The shared background upkeep, once it has won its place. */
export class Daemon {
  /** Resolves when it wants to be closed: it was asked to stop, is unused, or has been replaced. */
  readonly finished: Promise<void>;
  readonly #tenure: DaemonLock;
  readonly #claim: Claim;
  readonly #options: DaemonOptions;
  readonly #config: string;
  readonly #since: string;
  readonly #attachments = new Set<Attachment>();
  readonly #departures = new Listeners();
  #finish = () => {};
  #opening: Promise<void> | undefined;
  #upkeep: Upkeep | undefined;
  #problem: Problem | undefined;
  #usedAt: number;
  #leaving = false;

  constructor(tenure: DaemonLock, claim: Claim, options: DaemonOptions) {
    const { clock, logger } = options;
    this.#tenure = tenure;
    this.#claim = claim;
    this.#options = options;
    this.#config = ownConfigFile(options.home);
    this.#since = isoTime(clock);
    this.#usedAt = clock.now();
    this.finished = new Promise((resolve) => {
      this.#finish = resolve;
    });
    logger.info(`upkeep ${VERSION} has started as the daemon, with pid ${process.pid}`);
    const welcome = (socket: Socket) =>
      this.#welcome(socket).catch((error) => {
        logger.error("A visitor could not be served", { error: String(error) });
        socket.destroy();
      });
    tenure.open(welcome, () => void this.#beat());
    void this.#open();
  }

  async reload(): Promise<void> {
    if (!this.#leaving) await (this.#upkeep?.reload?.() ?? this.#open());
  }

  /** Clients go first, so that none of their calls is turned away. The socket goes last, so that no daemon overlaps. */
  async close(): Promise<void> {
    const { clock, logger } = this.#options;
    this.#leaving = true;
    const reason = (await this.#tenure.isLost()) ? "replaced" : "stopped";
    for (const attachment of this.#attachments) attachment.dismiss(reason);
    const drainTimeout = Math.max(0, ...[...this.#attachments].map((each) => each.drainTimeout));
    await this.#departures.until(() => this.#attachments.size === 0, clock, drainTimeout + HANG_UP_MS);
    await this.#opening;
    await this.#upkeep?.close();
    logger.info("The daemon has stopped");
    await this.#tenure.close();
  }

  get #status(): Status {
    const standing = this.#upkeep ? "running" : this.#problem ? "misconfigured" : "starting";
    return {
      pid: process.pid,
      version: VERSION,
      state: this.#leaving ? "stopping" : standing,
      since: this.#since,
      clients: this.#attachments.size,
      servers: this.#upkeep?.gateway.fleet.servers.length ?? 0,
      config: this.#config,
      log: daemonLogFile(this.#options.home),
      problem: this.#problem,
    };
  }

  #leave(why: string): void {
    if (!this.#leaving) this.#options.logger.info(`Stopping, since ${why}`);
    this.#leaving = true;
    this.#finish();
  }

  async #beat(): Promise<void> {
    const { idleTimeout, clock } = this.#options;
    for (const attachment of this.#attachments) attachment.review();
    if (this.#attachments.size === 0 && clock.now() - this.#usedAt >= idleTimeout)
      this.#leave(`no client has been attached for ${formatDuration(idleTimeout)}`);
    else if (await this.#tenure.isLost()) this.#leave("it has been replaced, or its files have been deleted");
  }

  /** Until this has succeeded, each visitor has it tried again. */
  #open(): Promise<void> {
    this.#opening ??= this.#tryToOpen().finally(() => {
      this.#opening = undefined;
    });
    return this.#opening;
  }

  async #tryToOpen(): Promise<void> {
    const { home, env, clock, logger } = this.#options;
    try {
      await clearEarlier(home, this.#claim, (earlier) => stopDaemon(earlier, clock));
      // Only the candidate that has won the election loads the config parsers.
      const [{ loadConfig }, { startUpkeep }] = await Promise.all([
        import("../../config/load.ts"),
        import("../../app/start.ts"),
      ]);
      const { servers, settings, warnings } = await loadConfig(this.#config, env);
      for (const warning of warnings) logger.warn(warning);
      if (!this.#leaving)
        this.#upkeep = await startUpkeep({
          command: "daemon",
          logger,
          settings,
          servers,
          configFile: this.#config,
          persistent: true,
          clientWorkspaces: true,
        });
      this.#problem = undefined;
    } catch (error) {
      const { message, hint = "Run `upkeep doctor`." } = error instanceof ConfigError ? error : faultOf(error);
      if (message !== this.#problem?.message) logger.warn(message, { hint });
      this.#problem = { message, hint };
    }
  }

  async #welcome(socket: Socket): Promise<void> {
    const hello = await within(this.#options.clock, PATIENCE_MS, hear<Hello>(socket));
    if (hello?.ask === "stop") {
      // Its socket closes with the daemon's, which is how it knows.
      this.#leave("it was asked to");
      say(socket.resume(), this.#status);
      return;
    }
    if (hello?.ask === "attach") await this.#attach(socket, hello);
    else if (hello?.ask === "status") say(socket, this.#status);
    socket.destroySoon();
  }

  async #attach(socket: Socket, { protocol, version, server }: Hello): Promise<void> {
    const { clock } = this.#options;
    const refuse = (refused: Refusal["refused"]) => say(socket, { refused });
    this.#usedAt = clock.now();
    if (protocol !== PROTOCOL) return refuse(otherProtocol(String(version)));
    // The server may have been saved a moment ago, sooner than the watcher tells.
    if (!this.#upkeep?.gateway.view(server)) await this.reload();
    const gateway = this.#upkeep?.gateway;
    if (this.#leaving || !gateway) return refuse(this.#leaving ? "leaving" : (this.#problem ?? "leaving"));
    if (!gateway.view(server)) return refuse(noSuchServer(String(server), this.#config));

    const attachment = new Attachment(socket, gateway, server);
    this.#attachments.add(attachment);
    try {
      await attachment.serve();
    } finally {
      this.#attachments.delete(attachment);
      this.#usedAt = clock.now();
      this.#departures.emit();
    }
  }
}

const otherProtocol = (version: string): Problem => ({
  message: `This is upkeep ${oneLine(version, 40)}, and can't attach to the daemon, which is upkeep ${VERSION}`,
  hint: "Restart this server in its client. If that does not help, point its entry at the daemon's upkeep.",
});

const noSuchServer = (name: string, config: string): Problem => ({
  message: `No server is named "${oneLine(name, 100)}" in ${config}`,
  hint: "Add it with `upkeep add`, or correct the name after `attach`.",
});
