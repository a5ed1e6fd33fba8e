// Decides when the system's processes are read. One reading serves every server.
import { coalesced } from "../../../../base/coalesce.ts";
import type { Reading, Sighting } from "./ownership.ts";
import { listProc, ProcReader } from "./proc-reader.ts";
import { listWithPs } from "./ps-listing.ts";

/** The time between readings. */
interface Pace {
  /** The least, however many messages pass. */
  readonly leastMs: number;
  /** After a server has started a process. From there it doubles, up to `idleMs`. */
  readonly firstMs: number;
  /** After a request. From there it doubles while any is unanswered, up to `busyMs`. */
  readonly askedMs: number;
  readonly busyMs: number;
  readonly idleMs: number;
}

/** A reading of the new ids takes microseconds, and a listing of all processes takes tens of milliseconds. */
const READER_PACE: Pace = { leastMs: 1, firstMs: 20, askedMs: 5, busyMs: 100, idleMs: 1_000 };
const LISTING_PACE: Pace = { leastMs: 1_000, firstMs: 1_000, askedMs: 2_000, busyMs: 2_000, idleMs: 5_000 };
/** An answer as quick as this, such as a probe's, is not worth a listing. */
const QUICK_ANSWER_MS = 5;
/** A new process may leave the group or lose its launcher for about this long. */
const SETTLING_MS = 2_000;

/** One server's side of the monitor. */
export interface Follower {
  readonly pid: number;
  readonly marker: string | undefined;
  /** The ids of its processes. */
  readonly pids: readonly number[];
  /** Whether it has processes outside its group, which are checked for as long as they run. */
  readonly hasDetached: boolean;
  update(reading: Reading): void;
}

/** Lists every process, or none if that fails. */
export type Lister = () => Sighting[] | Promise<Sighting[]>;

export class ProcessMonitor {
  readonly #list: Lister;
  readonly #mayUseReader: boolean;
  /** Each with the time since when it has owed an answer. */
  readonly #followers = new Map<Follower, { askedAt: number | undefined }>();
  /** By the id of each of their processes. */
  readonly #owners = new Map<number, Follower>();
  /** The followers that get a reading although they have no new process, with the time of their last new one. */
  readonly #checks = new Map<Follower, { dueAt: number; readonly changedAt: number }>();
  /** How many followers owe an answer. */
  #owing = 0;
  #reader: ProcReader | undefined;
  #pace = LISTING_PACE;
  #readAt = -Infinity;
  #lastAskedAt = -Infinity;
  #isListingOwed = false;
  /** It is Node's own timer, because it must not keep the host alive. */
  #timer: NodeJS.Timeout | undefined;
  #timerAt = Infinity;

  constructor(list: Lister, mayUseReader: boolean) {
    this.#list = list;
    this.#mayUseReader = mayUseReader;
  }

  /** Whether a reading is cheap, and is complete when `read` returns. */
  get isImmediate(): boolean {
    return this.#reader !== undefined;
  }

  add(follower: Follower): void {
    if (this.#followers.size === 0 && this.#mayUseReader) this.#reader = ProcReader.open(follower.pid);
    this.#pace = this.#reader ? READER_PACE : LISTING_PACE;
    this.#followers.set(follower, { askedAt: undefined });
    this.#owners.set(follower.pid, follower);
    this.asked(follower);
  }

  remove(follower: Follower): void {
    this.#disown(follower, [follower.pid, ...follower.pids]);
    this.#takeAskedAt(follower);
    this.#followers.delete(follower);
    this.#checks.delete(follower);
    if (this.#followers.size > 0) return;
    this.#reader?.close();
    this.#reader = undefined;
    clearTimeout(this.#timer);
    this.#timerAt = Infinity;
  }

  /** A request is about to be sent. A reading now tells what the request starts from what was there before. */
  asked(follower: Follower): void {
    const now = performance.now();
    const state = this.#followers.get(follower);
    if (state && state.askedAt === undefined) {
      state.askedAt = now;
      this.#owing++;
    }
    if (this.#reader && now - this.#readAt >= this.#pace.leastMs) void this.#read();
    this.#lastAskedAt = now;
    this.#wakeBy(now + this.#busyDelay(now));
  }

  /** A message is about to be passed on. Whoever gets it may end the server or upkeep, so the reading comes first. */
  heard(follower: Follower): void {
    const now = performance.now();
    if (now - (this.#takeAskedAt(follower) ?? now) >= QUICK_ANSWER_MS) this.#isListingOwed = true;
    if ((this.#reader || this.#isListingOwed) && now - this.#readAt >= this.#pace.leastMs) void this.#read();
  }

  /** Gives the follower a reading that begins after this call, unless the listing fails. */
  read(follower: Follower): Promise<void> | undefined {
    this.#checks.set(follower, { changedAt: -Infinity, ...this.#checks.get(follower), dueAt: -Infinity });
    return this.#read();
  }

  #takeAskedAt(follower: Follower): number | undefined {
    const state = this.#followers.get(follower);
    if (state?.askedAt === undefined) return undefined;
    const { askedAt } = state;
    state.askedAt = undefined;
    this.#owing--;
    return askedAt;
  }

  #read(): Promise<void> | undefined {
    this.#readAt = performance.now();
    this.#isListingOwed = false;
    if (!this.#reader) return this.#readListing();
    const reading = this.#reader.read(this.#readAt);
    if (reading.started.length > 0 || this.#checks.size > 0) this.#share(reading, this.#concernedBy(reading));
    return undefined;
  }

  readonly #readListing = coalesced(async () => {
    const followers = [...this.#followers.keys()];
    const started = await this.#list();
    if (started.length === 0) return;
    const byId = new Map(started.map((each) => [each.pid, each]));
    const reading = { at: performance.now(), started, orphans: [], get: (pid: number) => byId.get(pid) };
    this.#share(reading, new Set(followers.filter((each) => this.#followers.has(each))));
  });

  #concernedBy({ at, started, orphans }: Reading): Set<Follower> {
    const concerned = new Set(started.flatMap(({ parent }) => this.#owners.get(parent) ?? []));
    for (const { group, marker } of orphans) {
      const owner = marker
        ? [...this.#followers.keys()].find((each) => each.marker === marker)
        : this.#owners.get(group);
      if (owner) concerned.add(owner);
    }
    for (const [follower, { dueAt }] of this.#checks) if (dueAt <= at) concerned.add(follower);
    return concerned;
  }

  #share(reading: Reading, followers: ReadonlySet<Follower>): void {
    const { at } = reading;
    for (const follower of followers) {
      const before = follower.pids;
      follower.update(reading);
      const hasNew = follower.pids.some((pid) => this.#owners.get(pid) !== follower);
      this.#disown(follower, before);
      for (const pid of follower.pids) this.#owners.set(pid, follower);
      const changedAt = hasNew ? at : (this.#checks.get(follower)?.changedAt ?? -Infinity);
      if (follower.hasDetached || at - changedAt < SETTLING_MS) {
        const dueAt = at + Math.min(Math.max(at - changedAt, this.#pace.firstMs), this.#pace.idleMs);
        this.#checks.set(follower, { dueAt, changedAt });
        this.#wakeBy(dueAt);
      } else this.#checks.delete(follower);
    }
  }

  #disown(follower: Follower, pids: readonly number[]): void {
    for (const pid of pids) if (this.#owners.get(pid) === follower) this.#owners.delete(pid);
  }

  /**
   * A child that is seen before its server crashes needs no other proof, so the first readings after a request come
   * soon. Each server adds a millisecond, or the probes of many would keep the timer at its fastest.
   */
  #busyDelay(now: number): number {
    const { askedMs, busyMs } = this.#pace;
    return Math.min(Math.max(now - this.#lastAskedAt, askedMs + this.#followers.size), busyMs);
  }

  #wakeBy(at: number): void {
    if (at >= this.#timerAt) return;
    clearTimeout(this.#timer);
    this.#timerAt = at;
    this.#timer = setTimeout(() => this.#wake(), Math.max(Math.ceil(at - performance.now()), 1)).unref();
  }

  #wake(): void {
    const now = performance.now();
    const { leastMs, idleMs } = this.#pace;
    const isBusy = this.#owing > 0;
    this.#timerAt = Infinity;
    const isWanted = isBusy || this.#isListingOwed || this.#checks.size > 0;
    if (this.#reader || (isWanted && now - this.#readAt >= leastMs)) void this.#read();
    let next = now + (isBusy ? this.#busyDelay(now) : idleMs);
    if (this.#isListingOwed) next = now + leastMs;
    for (const { dueAt } of this.#checks.values()) if (dueAt > now) next = Math.min(next, dueAt);
    this.#wakeBy(next);
  }
}

export const processMonitor =
  process.platform === "linux" ? new ProcessMonitor(listProc, true) : new ProcessMonitor(listWithPs, false);
