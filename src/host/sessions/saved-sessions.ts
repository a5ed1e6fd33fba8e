import { createHash } from "node:crypto";
import { ADMIN_PRINCIPAL } from "../../auth/admin-token.ts";
import { setCapped } from "../../base/capped.ts";
import { type Clock, within } from "../../base/clock.ts";
import { DeadlineTimer } from "../../base/deadline-timer.ts";
import type { Logger } from "../../base/logger.ts";
import type { Binding, LocalSession, SessionSharing, SharedSession } from "../../gateway/peers.ts";
import { MAX_SESSIONS } from "../../gateway/wire/http/sessions.ts";
import type { JsonObject } from "../../protocol/json.ts";
import { errorCode } from "../../store/home.ts";
import { SessionFiles } from "./files.ts";
import { SavedSession } from "./saved-session.ts";

const MAINTAIN_MS = 600_000;
const READ_LIMIT_MS = 5_000;
/** A slow disk holds up an answer for no longer than this. The write goes on. */
const WRITE_WAIT_MS = 1_000;
/** Some clients shake hands for every call and never use the session, so few such sessions are kept on disk. */
const MAX_UNUSED = 256;

export interface SavedSessionsOptions {
  readonly folder: string;
  readonly adminToken: string;
  readonly clock: Clock;
  readonly logger: Logger;
}

/** Saves legacy sessions in files, so that the next process can go on with them. */
export class SavedSessions implements SessionSharing {
  readonly #options: SavedSessionsOptions;
  readonly #files: SessionFiles;
  readonly #timer: DeadlineTimer;
  readonly #closing = new AbortController();
  readonly #sessions = new Set<SavedSession>();
  /** The saved sessions whose id has not come back yet, oldest first. */
  readonly #unused = new Set<SavedSession>();
  /** The names of sessions that have ended. A file may outlast its session for a moment, or on a read-only disk. */
  readonly #ended = new Map<string, true>();
  #hasWarned = false;

  constructor(options: SavedSessionsOptions) {
    this.#options = options;
    this.#files = new SessionFiles(options.folder);
    this.#timer = new DeadlineTimer(options.clock, () => void this.#maintain());
    void this.#maintain();
  }

  async find(id: string, binding: Binding): Promise<JsonObject | undefined> {
    const { clock } = this.#options;
    const name = this.#nameOf(id, binding);
    const reading = this.#files.read(name, clock.date()).then((record) => ({ record }));
    const read = await within(clock, READ_LIMIT_MS, reading);
    if (!read) throw new Error("The session's file could not be read in time");
    return this.#ended.has(name) ? undefined : read.record;
  }

  share(local: LocalSession, binding: Binding, unload: () => void): SharedSession {
    const { clock } = this.#options;
    const name = this.#nameOf(local.session.id, binding);
    const saved: SavedSession = new SavedSession(local, {
      store: (record) => this.#store(name, record, clock.date() - (clock.now() - local.usedAt)),
      briefly: (writing) => within(clock, WRITE_WAIT_MS, writing),
      used: () => void this.#unused.delete(saved),
      released: (hasEnded) => {
        this.#sessions.delete(saved);
        this.#unused.delete(saved);
        if (hasEnded) setCapped(this.#ended, name, true, MAX_SESSIONS);
      },
      unload,
    });
    this.#sessions.add(saved);
    this.#unused.add(saved);
    const [oldest] = this.#unused;
    if (oldest && this.#unused.size > MAX_UNUSED) {
      this.#unused.delete(oldest);
      oldest.unsave();
    }
    return saved;
  }

  close(): void {
    this.#closing.abort();
    this.#timer.clear();
  }

  /** Only the same id, token and endpoint lead to a session's file, and none of them can be read from the disk. */
  #nameOf(id: string, { principal, server }: Binding): string {
    const token = principal === ADMIN_PRINCIPAL ? this.#options.adminToken : undefined;
    return createHash("sha256")
      .update(JSON.stringify([id, principal, token, server]))
      .digest("hex");
  }

  async #store(name: string, record: JsonObject | undefined, usedAt: number): Promise<void> {
    try {
      await (record ? this.#files.write(name, record, usedAt) : this.#files.remove(name));
    } catch (error) {
      if (this.#hasWarned) return;
      this.#hasWarned = true;
      this.#options.logger.warn(`Sessions can't be saved in ${this.#files.folder} (${errorCode(error)})`, {
        hint: "They work until upkeep restarts. Point UPKEEP_HOME at a folder that you can write to.",
      });
    }
  }

  /** Sessions are written one at a time, so that thousands of them don't use up the file descriptors. */
  async #maintain(): Promise<void> {
    const { clock } = this.#options;
    const { signal } = this.#closing;
    for (const saved of this.#sessions) await saved.maintain();
    await this.#files.prune(clock.date(), signal);
    if (!signal.aborted) this.#timer.scheduleBy(clock.now() + MAINTAIN_MS);
  }
}
