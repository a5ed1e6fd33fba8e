import type { Clock } from "../base/clock.ts";
import type { Events, LogLine } from "../history/shapes.ts";
import type { Server } from "../supervisor/server/server.ts";

/** The limits of one batch. The newest lines are kept, since a server's last lines explain why it exited. */
const MAX_LINES = 200;
const MAX_LENGTH = 64 * 2 ** 10;

/** Gathers one server's log lines for an event stream. */
export class LogTail {
  readonly name: string;
  readonly #clock: Clock;
  readonly #onLine: () => void;
  #server: Server | undefined;
  #unfollow: (() => void) | undefined;
  #lines: (Omit<LogLine, "at"> & { date: number })[] = [];
  #length = 0;
  #skipped = 0;

  constructor(name: string, clock: Clock, onLine: () => void) {
    this.name = name;
    this.#clock = clock;
    this.#onLine = onLine;
  }

  /** Switches to `server` and returns its recent lines. Returns undefined if that server is followed already. */
  follow(server: Server | undefined): Events["logs"] | undefined {
    if (server === this.#server) return undefined;
    this.#unfollow?.();
    this.take();
    this.#server = server;
    this.#unfollow = server?.onOutput((source, text) => this.#add(source, text));
    return server && { server: this.name, lines: server.logs(), reset: true, skipped: 0 };
  }

  take(): Events["logs"] | undefined {
    const lines = this.#lines.map(({ date, ...line }) => ({ at: new Date(date).toISOString(), ...line }));
    const skipped = this.#skipped;
    this.#lines = [];
    this.#length = 0;
    this.#skipped = 0;
    return lines.length > 0 ? { server: this.name, lines, reset: false, skipped } : undefined;
  }

  #add(source: LogLine["source"], text: string): void {
    this.#lines.push({ date: this.#clock.date(), source, text });
    this.#length += text.length;
    while (this.#lines.length > MAX_LINES || (this.#length > MAX_LENGTH && this.#lines.length > 1)) {
      this.#length -= this.#lines.shift()?.text.length ?? 0;
      this.#skipped++;
    }
    this.#onLine();
  }
}
