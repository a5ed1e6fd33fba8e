import type { Socket } from "node:net";
import type { Upkeep } from "../../app/start.ts";
import { type Clock, isoTime, within } from "../../base/clock.ts";
import { Listeners } from "../../base/listeners.ts";
import type { Logger } from "../../base/logger.ts";
import { formatDuration, oneLine } from "../../base/text.ts";
import { VERSION } from "../../base/version.ts";
import { ConfigError } from "../../config/error.ts";
import type { Environment } from "../../config/variables/environment.ts";
import { describeConfigError } from "../../host/config-problem.ts";
import { faultOf } from "../../lifecycle/cause.ts";
import { ownConfigFile } from "../../store/home.ts";
import { type Claim, stopEarlierDaemons } from "../election/claims.ts";
import type { DaemonLock } from "../election/lock.ts";
import { daemonLogFile } from "../log.ts";
import { stopDaemon } from "../stop.ts";
import {
  HANDSHAKE_TIMEOUT_MS,
  type Hello,
  noSuchServer,
  PROTOCOL,
  type Problem,
  type Refusal,
  readLine,
  type Status,
  writeLine,
} from "../wire.ts";
import { Attachment, type EntryVariables } from "./attachment.ts";

export interface DaemonOptions {
  readonly home: string;
  readonly env: Environment;
  readonly clock: Clock;
  readonly logger: Logger;
  /** How long the daemon runs with no client attached. */
  readonly idleTimeout: number;
  readonly entryVariables: EntryVariables;
}

/** The time that a client gets to disconnect, once its calls have drained. */
const DISCONNECT_MS = 1_000;

/** The shared background upkeep process, once it has won the election. */
export class Daemon {
  /** Resolves when the daemon should be closed: it was asked to stop, is unused, or has been replaced. */
  readonly finished: Promise<void>;
  readonly #lock: DaemonLock;
  readonly #claim: Claim;
  readonly #options: DaemonOptions;
  readonly #config: string;
  readonly #since: string;
  readonly #attachments = new Set<Attachment>();
  readonly #disconnects = new Listeners();
  #finish = () => {};
  #starting: Promise<void> | undefined;
  #upkeep: Upkeep | undefined;
  /** Takes the place of `#upkeep` while the config has yet to load. */
  #standby: Upkeep | undefined;
  #problem: Problem | undefined;
  #usedAt: number;
  #stopping = false;

  constructor(lock: DaemonLock, claim: Claim, options: DaemonOptions) {
    const { clock, logger } = options;
    this.#lock = lock;
    this.#claim = claim;
    this.#options = options;
    this.#config = ownConfigFile(options.home);
    this.#since = isoTime(clock);
    this.#usedAt = clock.now();
    this.finished = new Promise((resolve) => {
      this.#finish = resolve;
    });
    logger.info(`upkeep ${VERSION} has started as the daemon, with pid ${process.pid}`);
    const onConnection = (socket: Socket) =>
      this.#serveConnection(socket).catch((error) => {
        logger.error("A client could not be served", { error: String(error) });
        socket.destroy();
      });
    lock.open(onConnection, () => void this.#onHeartbeat());
    void this.#start();
  }

  async reload(): Promise<void> {
    if (!this.#stopping) await (this.#upkeep?.reload?.() ?? this.#start());
  }

  /** Clients disconnect first, so that no call is rejected. The socket closes last, so that daemons never overlap. */
  async close(): Promise<void> {
    const { clock, logger } = this.#options;
    this.#stopping = true;
    const reason = (await this.#lock.isLost()) ? "replaced" : "stopped";
    for (const attachment of this.#attachments) attachment.askToDisconnect(reason);
    const drainTimeout = Math.max(0, ...[...this.#attachments].map((each) => each.drainTimeout));
    await this.#disconnects.until(() => this.#attachments.size === 0, clock, drainTimeout + DISCONNECT_MS);
    await this.#starting;
    await (this.#upkeep ?? this.#standby)?.close();
    logger.info("The daemon has stopped");
    await this.#lock.close();
  }

  get #status(): Status {
    const state = this.#upkeep ? "running" : this.#problem ? "misconfigured" : "starting";
    return {
      pid: process.pid,
      version: VERSION,
      state: this.#stopping ? "stopping" : state,
      since: this.#since,
      clients: this.#attachments.size,
      servers: this.#upkeep?.gateway.fleet.servers.length ?? 0,
      config: this.#config,
      log: daemonLogFile(this.#options.home),
      problem: this.#problem,
    };
  }

  #requestStop(why: string): void {
    if (!this.#stopping) this.#options.logger.info(`Stopping, since ${why}`);
    this.#stopping = true;
    this.#finish();
  }

  async #onHeartbeat(): Promise<void> {
    const { idleTimeout, clock } = this.#options;
    for (const attachment of this.#attachments) attachment.sendChanges();
    if (this.#standby && !this.#standby.history.configProblem) void this.reload();
    if (this.#attachments.size === 0 && clock.now() - this.#usedAt >= idleTimeout)
      this.#requestStop(`no client has been attached for ${formatDuration(idleTimeout)}`);
    else if (await this.#lock.isLost()) this.#requestStop("it has been replaced, or its files have been deleted");
  }

  /** Until a start has succeeded, each client that attaches causes another try, and so does a good save. */
  #start(): Promise<void> {
    this.#starting ??= this.#tryToStart().finally(() => {
      this.#starting = undefined;
    });
    return this.#starting;
  }

  async #tryToStart(): Promise<void> {
    const { home, env, clock, logger } = this.#options;
    try {
      await stopEarlierDaemons(home, this.#claim, (earlier) => stopDaemon(earlier, clock));
      // Only the candidate that has won the election loads the config parsers.
      const [{ loadConfig }, { startUpkeep }] = await Promise.all([
        import("../../config/load.ts"),
        import("../../app/start.ts"),
      ]);
      const { servers, settings, warnings, undelimitedText } = await loadConfig(this.#config, env);
      for (const warning of warnings) logger.warn(warning);
      await this.#standby?.close();
      this.#standby = undefined;
      if (!this.#stopping)
        this.#upkeep = await startUpkeep({
          command: "daemon",
          logger,
          settings,
          servers,
          configFile: { path: this.#config, text: undelimitedText },
          persistent: true,
          clientWorkspaces: true,
        });
      this.#problem = undefined;
    } catch (error) {
      const isConfig = error instanceof ConfigError;
      const { message, hint = "Run `upkeep doctor`." } = isConfig
        ? describeConfigError(this.#config, error)
        : faultOf(error);
      if (message !== this.#problem?.message) logger.warn(message, { hint });
      this.#problem = { message, hint };
      if (isConfig)
        this.#standby ??= await import("./standby.ts")
          .then(({ startStandby }) => startStandby(this.#config))
          .catch((cause) => void logger.warn(`\`status\` can't show that: ${faultOf(cause).message}`));
    }
  }

  async #serveConnection(socket: Socket): Promise<void> {
    const hello = await within(this.#options.clock, HANDSHAKE_TIMEOUT_MS, readLine<Hello>(socket));
    if (hello?.ask === "stop") {
      // The client learns that the stop is complete when its connection closes.
      this.#requestStop("it was asked to");
      writeLine(socket.resume(), this.#status);
      return;
    }
    if (hello?.ask === "attach") await this.#attach(socket, hello);
    else if (hello?.ask === "status") writeLine(socket, this.#status);
    socket.destroySoon();
  }

  async #attach(socket: Socket, { protocol, version, server }: Hello): Promise<void> {
    const { clock } = this.#options;
    const refuse = (refused: Refusal["refused"]) => writeLine(socket, { refused });
    this.#usedAt = clock.now();
    if (protocol !== PROTOCOL) return refuse(otherProtocol(String(version)));
    // The server may have been added to the config so recently that the watcher has not reported it yet.
    if (!this.#upkeep?.gateway.view(server)) await this.reload();
    const gateway = this.#upkeep?.gateway;
    if (this.#stopping || !gateway) return refuse(this.#stopping ? "leaving" : (this.#problem ?? "leaving"));
    if (!gateway.view(server)) return refuse(noSuchServer(String(server), this.#config));

    const attachment = new Attachment(socket, gateway, server);
    this.#attachments.add(attachment);
    try {
      await attachment.serve(this.#options.entryVariables);
    } finally {
      this.#attachments.delete(attachment);
      this.#usedAt = clock.now();
      this.#disconnects.emit();
    }
  }
}

const otherProtocol = (version: string): Problem => ({
  message: `This is upkeep ${oneLine(version, 40)}, and can't attach to the daemon, which is upkeep ${VERSION}`,
  hint: "Restart this server in its client. If that does not help, point its entry at the daemon's upkeep.",
});
