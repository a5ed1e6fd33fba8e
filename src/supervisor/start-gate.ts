import type { Clock, Timer } from "../base/clock.ts";

/** A start gives up its slot after this long, so that a cold install does not keep the others waiting. */
const MAX_SLOT_MS = 5_000;

interface Ticket {
  readonly start: () => void;
  readonly failing: boolean;
  timer?: Timer;
}

/** Staggers process starts. Servers that keep failing go last and leave a slot free, so they delay no healthy one. */
export class StartGate {
  readonly #clock: Clock;
  readonly #slots: number;
  readonly #waiting = new Set<Ticket>();
  readonly #starting = new Set<Ticket>();

  constructor(clock: Clock, slots: number) {
    this.#clock = clock;
    this.#slots = slots;
  }

  /** Calls `start` in its turn. Returns the function that gives up the slot, or the position in the queue. */
  enter(failing: boolean, start: () => void): () => void {
    const ticket: Ticket = { start, failing };
    this.#waiting.add(ticket);
    this.#admit();
    return () => this.#leave(ticket);
  }

  #leave(ticket: Ticket): void {
    ticket.timer?.cancel();
    this.#waiting.delete(ticket);
    if (this.#starting.delete(ticket)) this.#admit();
  }

  #admit(): void {
    for (let ticket = this.#next(); ticket; ticket = this.#next()) {
      const admitted = ticket;
      this.#waiting.delete(admitted);
      this.#starting.add(admitted);
      admitted.timer = this.#clock.after(MAX_SLOT_MS, () => this.#leave(admitted));
      admitted.start();
    }
  }

  #next(): Ticket | undefined {
    if (this.#starting.size >= this.#slots) return undefined;
    const waiting = [...this.#waiting];
    const failingStarts = [...this.#starting].filter(({ failing }) => failing).length;
    const roomForFailing = failingStarts < Math.max(this.#slots - 1, 1);
    return waiting.find(({ failing }) => !failing) ?? (roomForFailing ? waiting[0] : undefined);
  }
}
