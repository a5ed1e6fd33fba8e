import type { Clock } from "../../../base/clock.ts";
import { DeadlineTimer } from "../../../base/deadline-timer.ts";
import type { SharedSession } from "../../peers.ts";
import type { Session } from "../../session/session.ts";
import type { HttpResponseSink } from "./responses.ts";

/** This is long, since many clients can't start a new session by themselves, and an idle one costs next to nothing. */
export const SESSION_IDLE_MS = 12 * 3_600_000;
export const MAX_SESSIONS = 20_000;
export const SESSIONS_FULL = `${MAX_SESSIONS} sessions are in use`;
/** Up to this many unused sessions are taken to be handshakes in progress, and are not the first to make room. */
export const MAX_HANDSHAKES = 1_000;
const SWEEP_MS = 600_000;
/** How long an unused session keeps the instances that its handshake has started. */
export const HANDSHAKE_MS = 10_000;

interface SessionOrigin {
  /** The token that created the session. No other token may use it. */
  readonly principal: string | undefined;
  readonly transport: "streamable" | "sse";
  /** Who sent `initialize`, in case it goes on without the session's id. */
  readonly sender?: string;
}

export interface HttpSession extends SessionOrigin {
  readonly session: Session;
  /** The client's open GET stream. */
  stream: HttpResponseSink | undefined;
  usedAt: number;
  /** Set only where other processes can take the session over. */
  shared?: SharedSession;
}

const isIdle = ({ session, stream }: HttpSession) => !stream && session.exchanges.size === 0;

/** Legacy HTTP sessions. Clients can leave without notice, so sessions are capped and expire. */
export class Sessions {
  readonly #clock: Clock;
  readonly #timer: DeadlineTimer;
  readonly #handshakeTimer: DeadlineTimer;
  readonly #sessions = new Map<string, HttpSession>();
  /** The sessions whose id has not come back yet, oldest first. */
  readonly #unused = new Set<HttpSession>();
  /** The same sessions, by sender. */
  readonly #handshakes = new Map<string, HttpSession[]>();
  /** Those of them that may still have instances of their own. */
  readonly #holding = new Set<HttpSession>();

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#timer = new DeadlineTimer(clock, () => this.#sweep());
    this.#handshakeTimer = new DeadlineTimer(clock, () => this.#releaseOverdue());
  }

  /** Makes room if it must, by ending an unused session or else the longest idle one. Returns false if it can't. */
  makeRoom(): boolean {
    if (this.#sessions.size < MAX_SESSIONS) return true;
    const [oldestUnused] = this.#unused;
    const surplus = this.#unused.size > MAX_HANDSHAKES ? oldestUnused : this.#longestIdle();
    if (surplus) this.end(surplus);
    return surplus !== undefined;
  }

  add(session: Session, origin: SessionOrigin): HttpSession {
    const added = { ...origin, session, stream: undefined, usedAt: this.#clock.now() };
    const { sender } = origin;
    session.user = origin.principal;
    this.#sessions.set(session.id, added);
    this.#unused.add(added);
    if (sender !== undefined) {
      const handshakes = this.#handshakes.get(sender) ?? [];
      handshakes.push(added);
      this.#handshakes.set(sender, handshakes);
      this.#holding.add(added);
      this.#handshakeTimer.scheduleBy(added.usedAt + HANDSHAKE_MS);
    }
    this.#timer.scheduleBy(added.usedAt + SWEEP_MS);
    return added;
  }

  has(id: string): boolean {
    return this.#sessions.has(id);
  }

  find(
    id: string | undefined,
    transport: HttpSession["transport"],
    principal: string | undefined,
  ): HttpSession | undefined {
    const found = this.#sessions.get(id ?? "");
    return found?.transport === transport && found.principal === principal ? found : undefined;
  }

  use(found: HttpSession): HttpSession {
    found.usedAt = this.#clock.now();
    this.#dropFromUnused(found);
    return found;
  }

  /**
   * The latest unused session of a sender that has gone on without its id. It needs no instances, but is kept for as
   * long as it is asked for.
   */
  handshakeOf(sender: string): Session | undefined {
    const latest = this.#handshakes.get(sender)?.at(-1);
    if (!latest) return undefined;
    latest.usedAt = this.#clock.now();
    this.#releaseInstances(latest);
    return latest.session;
  }

  madeBy(principal: string): HttpSession[] {
    return [...this.#sessions.values()].filter((each) => each.principal === principal);
  }

  /** Ends the session here. Other replicas keep their copies. */
  end(found: HttpSession): void {
    this.#remove(found, true);
  }

  /** Drops the session from memory, and leaves it to be taken over. */
  unload(found: HttpSession): void {
    this.#remove(found, false);
  }

  close(): void {
    this.#timer.clear();
    this.#handshakeTimer.clear();
    for (const each of this.#sessions.values()) this.unload(each);
  }

  #remove(found: HttpSession, hasEnded: boolean): void {
    const { session, stream, shared } = found;
    if (this.#sessions.get(session.id) !== found) return;
    this.#sessions.delete(session.id);
    this.#dropFromUnused(found);
    shared?.release(hasEnded);
    session.close();
    stream?.end();
  }

  #dropFromUnused(found: HttpSession): void {
    if (!this.#unused.delete(found) || found.sender === undefined) return;
    this.#holding.delete(found);
    const handshakes = this.#handshakes.get(found.sender) ?? [];
    handshakes.splice(handshakes.indexOf(found), 1);
    if (handshakes.length === 0) this.#handshakes.delete(found.sender);
  }

  /** Should the session be used after all, it gets new ones. */
  #releaseInstances(found: HttpSession): void {
    if (!isIdle(found) || !this.#holding.delete(found)) return;
    const { view, id } = found.session;
    for (const server of view.servers) server.release(id);
  }

  #releaseOverdue(): void {
    const now = this.#clock.now();
    for (const each of this.#holding) if (now - each.usedAt >= HANDSHAKE_MS) this.#releaseInstances(each);
    if (this.#holding.size > 0) this.#handshakeTimer.scheduleBy(now + HANDSHAKE_MS);
  }

  #longestIdle(): HttpSession | undefined {
    let oldest: HttpSession | undefined;
    for (const each of this.#sessions.values())
      if (each.usedAt < (oldest?.usedAt ?? Infinity) && isIdle(each)) oldest = each;
    return oldest;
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
