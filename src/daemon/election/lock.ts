import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import type { Clock, Timer } from "../../base/clock.ts";
import { VERSION } from "../../base/version.ts";
import { removeSocket } from "../../host/control/records.ts";
import { privateSocketPath } from "../../host/control/socket.ts";
import { PULSE_MS } from "../wire.ts";
import { acquire, type Claim, isCurrent } from "./claims.ts";

const MAX_CONNECTIONS = 4_096;

/** The daemon's socket and its claim. While the socket accepts, no other daemon of this release or an older one starts. */
export class DaemonLock {
  readonly #home: string;
  readonly #clock: Clock;
  readonly #sockets = new Set<Socket>();
  readonly #listener = createServer({ pauseOnConnect: true }, (socket) => this.#accept(socket));
  #address: Pick<Claim, "id" | "socket"> | undefined;
  #claim: Claim | undefined;
  #welcome: ((socket: Socket) => void) | undefined;
  #pulse: Timer | undefined;

  constructor(home: string, clock: Clock) {
    this.#home = home;
    this.#clock = clock;
    this.#listener.maxConnections = MAX_CONNECTIONS;
  }

  /** Undefined if another daemon has the place. Whatever comes of it, `close` must follow. */
  async contend(id: string): Promise<Claim | undefined> {
    const socket = await privateSocketPath(this.#home, id);
    this.#address = { id, socket };
    await once(this.#listener.listen(socket), "listening");
    // A visitor that could not be accepted tries again.
    this.#listener.on("error", () => {});
    this.#claim = await acquire(this.#home, { id, socket, pid: process.pid, version: VERSION });
    return this.#claim;
  }

  /** Hands over every visitor, those who have come already included, and starts the pulse. */
  open(welcome: (socket: Socket) => void, beat: () => void): void {
    this.#welcome = welcome;
    for (const socket of this.#sockets) welcome(socket);
    const pulse = () => {
      this.#pulse = this.#clock.after(PULSE_MS, pulse);
      for (const socket of this.#sockets) if (socket.writable && socket.writableLength === 0) socket.write("\n");
      beat();
    };
    pulse();
  }

  /** Whether visitors can no longer find this daemon: a newer one has come, or its files have been deleted. */
  async isLost(): Promise<boolean> {
    const claim = this.#claim;
    if (!claim || (process.platform !== "win32" && !existsSync(claim.socket))) return true;
    return !(await isCurrent(this.#home, claim).catch(() => true));
  }

  async close(): Promise<void> {
    this.#pulse?.cancel();
    this.#listener.close();
    if (this.#address) await removeSocket(this.#address);
    // They close with the process, so whoever waits for its end never sees it write a last log line afterwards.
    for (const socket of this.#sockets) socket.unref();
  }

  #accept(socket: Socket): void {
    this.#sockets.add(socket);
    socket.on("close", () => this.#sockets.delete(socket)).on("error", () => socket.destroy());
    this.#welcome?.(socket);
  }
}
