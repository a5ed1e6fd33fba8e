import type { Clock } from "../../../base/clock.ts";
import { DeadlineTimer } from "../../../base/deadline-timer.ts";
import type { SharedSession } from "../../peers.ts";
import type { Session } from "../../session/session.ts";
import type { View } from "../../views/view.ts";
import type { HttpResponseSink } from "./responses.ts";

/** This is long, since many clients can't start a new session by themselves, and an idle one costs next to nothing. */
export const SESSION_IDLE_MS = 12 * 3_600_000;
export const MAX_SESSIONS = 20_000;
const SWEEP_MS = 600_000;

export interface HttpSession {
  readonly session: Session;
  /** The token that created the session. No other token may use it. */
  readonly principal: string | undefined;
  /** The client's open GET stream. */
  stream: HttpResponseSink | undefined;
  usedAt: number;
  /** Set only where there are other replicas. */
  shared?: SharedSession;
}

const isIdle = ({ session, stream }: HttpSession) => !stream && session.exchanges.size === 0;

/** Legacy HTTP sessions. Clients can leave without notice, so sessions are capped and expire. */
export class Sessions {
  readonly #clock: Clock;
  readonly #timer: DeadlineTimer;
  readonly #sessions = new Map<string, HttpSession>();

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#timer = new DeadlineTimer(clock, () => this.#sweep());
  }

  /** Makes room if it must, by ending the session that has been idle longest. Returns false if none is idle. */
  makeRoom(): boolean {
    if (this.#sessions.size < MAX_SESSIONS) return true;
    let oldest: HttpSession | undefined;
    for (const each of this.#sessions.values())
      if (each.usedAt < (oldest?.usedAt ?? Infinity) && isIdle(each)) oldest = each;
    if (oldest) this.end(oldest);
    return oldest !== undefined;
  }

  add(session: Session, principal: string | undefined): HttpSession {
    const added = { session, principal, stream: undefined, usedAt: this.#clock.now() };
    this.#sessions.set(session.id, added);
    this.#timer.scheduleBy(added.usedAt + SWEEP_MS);
    return added;
  }

  has(id: string): boolean {
    return this.#sessions.has(id);
  }

  use(id: string, view: View, principal: string | undefined): HttpSession | undefined {
    const found = this.#sessions.get(id);
    if (!found || found.principal !== principal || found.session.view !== view) return undefined;
    found.usedAt = this.#clock.now();
    return found;
  }

  madeBy(principal: string): HttpSession[] {
    return [...this.#sessions.values()].filter((each) => each.principal === principal);
  }

  /** Ends the session on this replica only. */
  end({ session, stream, shared }: HttpSession): void {
    if (!this.#sessions.delete(session.id)) return;
    shared?.release();
    session.close();
    stream?.end();
  }

  close(): void {
    this.#timer.clear();
    for (const each of this.#sessions.values()) this.end(each);
  }

  #sweep(): void {
    const now = this.#clock.now();
    for (const each of this.#sessions.values()) {
      if (!isIdle(each)) each.usedAt = now;
      else if (now - each.usedAt >= SESSION_IDLE_MS) this.end(each);
    }
    if (this.#sessions.size > 0) this.#timer.scheduleBy(now + SWEEP_MS);
  }
}
