import type { Clock } from "../base/clock.ts";
import type { Events, LogLine } from "../history/shapes.ts";
import type { Server } from "../supervisor/server/server.ts";

/** Of one batch. The newest lines stay, since a server's last words explain its end. */
const MAX_LINES = 200;
const MAX_LENGTH = 64 * 2 ** 10;

/** Gathers one server's log lines for an event stream. */
export class LogTail {
  readonly name: string;
  readonly #clock: Clock;
  readonly #gained: () => void;
  #server: Server | undefined;
  #unfollow: (() => void) | undefined;
  #lines: (Omit<LogLine, "at"> & { date: number })[] = [];
  #length = 0;
  #skipped = 0;

  constructor(name: string, clock: Clock, gained: () => void) {
    this.name = name;
    this.#clock = clock;
    this.#gained = gained;
  }

  /** Returns the lines that it has kept so far, unless it is followed already. */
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
    this.#gained();
  }
}
