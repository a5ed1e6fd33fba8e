import { DeadlineTimer } from "../../base/deadline-timer.ts";
import { mayJoin, TURNS_MS, type Turn, turnOf } from "../../lifecycle/replay.ts";
import type { Call } from "../calls/call.ts";
import type { PoolContext } from "../pool/context.ts";

export interface ReplayEvents {
  /** Other calls may be sent now. */
  freed(): void;
  /** The replay has kept other calls waiting for too long. */
  givesWay(id: number): void;
}

/** Keeps the replays of calls that may have crashed the server apart from all other calls on one connection. */
export class Replays {
  readonly #context: PoolContext;
  readonly #events: ReplayEvents;
  readonly #timer: DeadlineTimer;
  readonly #turns = new Map<number, Turn>();
  #turnsEndAt = Infinity;

  constructor(context: PoolContext, events: ReplayEvents) {
    this.#context = context;
    this.#events = events;
    this.#timer = new DeadlineTimer(context.clock, () => this.#review());
  }

  /** `running` counts all the connection's calls. */
  admits({ crash }: Call, running: number, now: number): boolean {
    if (!crash && this.#turns.size === 0) return true;
    const aloneUntil = Math.max(...[...this.#turns.values()].map((turn) => turn.aloneUntil));
    const company = { ordinary: running - this.#turns.size, aloneUntil, turnsEndAt: this.#turnsEndAt };
    return mayJoin(crash !== undefined, company, now);
  }

  add(id: number, crashedAfterMs: number, now: number): void {
    const turn = turnOf(now, crashedAfterMs);
    this.#turns.set(id, turn);
    this.#turnsEndAt = Math.min(this.#turnsEndAt, now + TURNS_MS);
    this.#schedule(now);
  }

  remove(id: number): void {
    if (this.#turns.delete(id) && this.#turns.size === 0) this.#timer.clear();
  }

  #review(): void {
    const now = this.#context.clock.now();
    for (const [id, { givesWayAt, aloneUntil }] of this.#turns)
      if (now >= givesWayAt && now < aloneUntil && this.#context.hasWaitingCalls()) this.#events.givesWay(id);
    this.#schedule(now);
    this.#events.freed();
  }

  #schedule(now: number): void {
    for (const { givesWayAt, aloneUntil } of this.#turns.values()) {
      if (aloneUntil <= now) continue;
      // Once a replay is due to give way, a call may come to wait for it at any time.
      this.#timer.scheduleBy(Math.min(aloneUntil, Math.max(givesWayAt, now + 1_000)));
      if (this.#turnsEndAt > now) this.#timer.scheduleBy(this.#turnsEndAt);
    }
  }
}
