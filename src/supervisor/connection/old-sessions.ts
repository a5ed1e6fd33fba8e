import type { Clock } from "../../base/clock.ts";
import { DeadlineTimer } from "../../base/deadline-timer.ts";
import { exponentialDelay } from "../../lifecycle/backoff.ts";
import type { SessionStanding } from "../../lifecycle/old-sessions.ts";
import type { ServerIdentity } from "../../protocol/server-identity.ts";
import type { HttpSession } from "../../transports/transport.ts";
import type { RequestIds } from "./rpc.ts";

/** A Streamable HTTP session whose connection has ended. */
export interface OldSession {
  readonly session: HttpSession;
  readonly url: string;
  standing: SessionStanding;
  /** Undefined if the answer to `initialize` never came. */
  readonly identity: ServerIdentity | undefined;
  /** The server has accepted `notifications/initialized`. */
  readonly isInitialized: boolean;
  readonly ids: RequestIds;
  /** The clients whose calls the server may still be working on. */
  readonly clients: ReadonlySet<string>;
  /** Sends a DELETE with the session's own credentials. Resolves to whether the server answered it. */
  delete(): Promise<boolean>;
}

/** A DELETE that gets no answer is sent again this many times, and once more at a stop. */
const RETRY = { count: 8, firstMs: 1_000, maxMs: 60_000 };
const MAX_UNWANTED = 8;

/** The sessions that one instance's connections have left, until each is resumed or deleted. */
export class OldSessions {
  /** The one that the next connection may resume. It stays after a DELETE, which the server may have ignored. */
  latest: OldSession | undefined;
  /** Whether a call on a session may still answer. */
  readonly isBusy: (session: HttpSession) => boolean;
  readonly #clock: Clock;
  readonly #timer: DeadlineTimer;
  readonly #unwanted = new Set<OldSession>();
  readonly #deleting = new Map<OldSession, Promise<void>>();
  #retries = 0;
  #closed = false;

  constructor(clock: Clock, isBusy: (session: HttpSession) => boolean) {
    this.isBusy = isBusy;
    this.#clock = clock;
    this.#timer = new DeadlineTimer(clock, () => void this.deleteUnwanted());
  }

  keep(old: OldSession): void {
    void this.replaceWith(old.session.id);
    this.latest = old;
  }

  /** A restart is meant to bring a new session. */
  preferNew(): void {
    if (this.latest?.standing === "interrupted") this.latest.standing = "replaceable";
  }

  /** Prepares for a connection to `url`. A session at another URL is of no use to it, and is deleted first. */
  async prepare(url: string | undefined): Promise<void> {
    const { latest } = this;
    if (!latest) return;
    if (latest.url === url) this.#unwanted.delete(latest);
    else void this.replaceWith(undefined);
    await this.#deleting.get(latest);
  }

  /** A connection has a session with this id, or needs none. Resolves once the previous one has been dealt with. */
  async replaceWith(id: string | undefined): Promise<void> {
    const { latest } = this;
    this.latest = undefined;
    // Some servers give every session the same id.
    for (const old of this.#unwanted) if (old.session.id === id) this.#unwanted.delete(old);
    if (latest && latest.session.id !== id) await this.discard(latest);
  }

  deleteAll(): void {
    void (this.latest ? this.discard(this.latest) : this.deleteUnwanted());
  }

  /** Deletes those that are not wanted and have no call left. */
  async deleteUnwanted(): Promise<void> {
    await Promise.all([...this.#unwanted].filter((old) => !this.isBusy(old.session)).map((old) => this.delete(old)));
  }

  delete(old: OldSession): Promise<void> {
    const deleting = this.#deleting.get(old) ?? old.delete().then((answered) => this.#deleted(old, answered));
    this.#deleting.set(old, deleting);
    return deleting;
  }

  /** Resolves once no DELETE is under way, which `closeTimeout` bounds. */
  async settled(): Promise<void> {
    await Promise.all(this.#deleting.values());
  }

  /** From now on, no DELETE is retried. */
  close(): void {
    this.#closed = true;
    this.#timer.clear();
  }

  /** Deletes a session as soon as it has no call, unless it is gone already. */
  discard(old: OldSession): Promise<void> {
    if (old.standing !== "disowned") {
      old.standing = "replaceable";
      this.#unwanted.add(old);
    }
    const [oldest] = this.#unwanted;
    if (oldest && this.#unwanted.size > MAX_UNWANTED) this.#unwanted.delete(oldest);
    this.#retries = 0;
    return this.deleteUnwanted();
  }

  #deleted(old: OldSession, answered: boolean): void {
    this.#deleting.delete(old);
    if (answered) {
      old.standing = "disowned";
      this.#unwanted.delete(old);
    } else if (this.#unwanted.has(old) && !this.#closed && this.#retries < RETRY.count) {
      this.#timer.scheduleBy(this.#clock.now() + exponentialDelay(RETRY.firstMs, this.#retries++, RETRY.maxMs));
    }
  }
}
