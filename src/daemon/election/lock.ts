import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import type { Clock, Timer } from "../../base/clock.ts";
import { VERSION } from "../../base/version.ts";
import { removeSocket } from "../../host/control/records.ts";
import { privateSocketPath } from "../../host/control/socket.ts";
import { HEARTBEAT_MS } from "../wire.ts";
import { acquire, type Claim, isLost } from "./claims.ts";

const MAX_CONNECTIONS = 4_096;

/** The daemon's socket and its claim. While the socket accepts, no other daemon of this release or an older one starts. */
export class DaemonLock {
  readonly #home: string;
  readonly #clock: Clock;
  readonly #sockets = new Set<Socket>();
  readonly #listener = createServer({ pauseOnConnect: true }, (socket) => this.#accept(socket));
  #address: Pick<Claim, "id" | "socket"> | undefined;
  #claim: Claim | undefined;
  #onConnection: ((socket: Socket) => void) | undefined;
  #heartbeat: Timer | undefined;

  constructor(home: string, clock: Clock) {
    this.#home = home;
    this.#clock = clock;
    this.#listener.maxConnections = MAX_CONNECTIONS;
  }

  /** Returns undefined if another daemon has won. Call `close` afterwards, whatever the outcome. */
  async runForElection(id: string): Promise<Claim | undefined> {
    const socket = await privateSocketPath(this.#home, id);
    this.#address = { id, socket };
    await once(this.#listener.listen(socket), "listening");
    // A client whose connection could not be accepted tries again.
    this.#listener.on("error", () => {});
    this.#claim = await acquire(this.#home, { id, socket, pid: process.pid, version: VERSION });
    return this.#claim;
  }

  /** Passes on every connection, including those that are waiting already, and starts the heartbeat. */
  open(onConnection: (socket: Socket) => void, onHeartbeat: () => void): void {
    this.#onConnection = onConnection;
    for (const socket of this.#sockets) onConnection(socket);
    const heartbeat = () => {
      this.#heartbeat = this.#clock.after(HEARTBEAT_MS, heartbeat);
      for (const socket of this.#sockets) if (socket.writable && socket.writableLength === 0) socket.write("\n");
      onHeartbeat();
    };
    heartbeat();
  }

  /** Whether clients can no longer find this daemon, because a newer one has won or its files have been deleted. */
  async isLost(): Promise<boolean> {
    return !this.#claim || isLost(this.#home, this.#claim);
  }

  async close(): Promise<void> {
    this.#heartbeat?.cancel();
    this.#listener.close();
    if (this.#address) await removeSocket(this.#address);
    // Open connections close only with the process, so a client that waits for that sees no log line afterwards.
    for (const socket of this.#sockets) socket.unref();
  }

  #accept(socket: Socket): void {
    this.#sockets.add(socket);
    socket.on("close", () => this.#sockets.delete(socket)).on("error", () => socket.destroy());
    this.#onConnection?.(socket);
  }
}
