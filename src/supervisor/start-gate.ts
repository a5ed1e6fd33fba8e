import type { Clock, Timer } from "../base/clock.ts";

/** A cold install must not keep the others waiting. */
const LONGEST_HOLD_MS = 5_000;

interface Ticket {
  readonly start: () => void;
  readonly failing: boolean;
  timer?: Timer;
}

/** Staggers process starts. Servers that keep failing go last and leave a slot free, so they delay no sound one. */
export class StartGate {
  readonly #clock: Clock;
  readonly #slots: number;
  readonly #waiting = new Set<Ticket>();
  readonly #inside = new Set<Ticket>();

  constructor(clock: Clock, slots: number) {
    this.#clock = clock;
    this.#slots = slots;
  }

  /** Calls `start` in its turn. Returns the function that gives up the slot, or the place in line. */
  enter(failing: boolean, start: () => void): () => void {
    const ticket: Ticket = { start, failing };
    this.#waiting.add(ticket);
    this.#admit();
    return () => this.#leave(ticket);
  }

  #leave(ticket: Ticket): void {
    ticket.timer?.cancel();
    this.#waiting.delete(ticket);
    if (this.#inside.delete(ticket)) this.#admit();
  }

  #admit(): void {
    for (let ticket = this.#next(); ticket; ticket = this.#next()) {
      const admitted = ticket;
      this.#waiting.delete(admitted);
      this.#inside.add(admitted);
      admitted.timer = this.#clock.after(LONGEST_HOLD_MS, () => this.#leave(admitted));
      admitted.start();
    }
  }

  #next(): Ticket | undefined {
    if (this.#inside.size >= this.#slots) return undefined;
    const waiting = [...this.#waiting];
    const failingInside = [...this.#inside].filter(({ failing }) => failing).length;
    const roomForFailing = failingInside < Math.max(this.#slots - 1, 1);
    return waiting.find(({ failing }) => !failing) ?? (roomForFailing ? waiting[0] : undefined);
  }
}
