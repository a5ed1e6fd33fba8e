import type { Clock } from "../../base/clock.ts";
import { Listeners } from "../../base/listeners.ts";
import { RedisLink, type Send } from "./link.ts";
import { noteFounding, SETTLE_MS } from "./lock.ts";
import { RECORD_PREFIX, readRecord, redisKey, type StampedRecord, stampAfter, writeCommand } from "./record.ts";

const HOUR_MS = 3_600_000;
/** How long a deletion is remembered: of a record that would have lasted, and of one that would have expired. */
const DELETION_MS = { lasting: 720 * HOUR_MS, expiring: HOUR_MS };
const PRUNE_MS = 60_000;
const RENEW_BELOW = 0.98;
const BATCH = 200;

/**
 * A copy in memory of all that upkeep keeps in Redis, so that a read costs no round trip and survives an outage.
 * Every write is published. On each new connection the two are compared, and for each key the newer record goes to
 * the side that lacks it: that catches up on missed messages, and refills a Redis that has lost its data.
 */
export class Mirror {
  readonly link: RedisLink;
  readonly clock: Clock;
  /** A record has changed, by any process's doing. */
  readonly changes = new Listeners<[space: string, key: string]>();
  /** It has held all of Redis's records at least once. */
  isLoaded = false;
  readonly #random: () => number;
  /** Each space is in the order of its last changes. */
  readonly #spaces = new Map<string, Map<string, StampedRecord>>();
  /** Written here while a new connection catches up, and so perhaps missed by its comparison. */
  #late: Set<StampedRecord> | undefined;
  #prunedAt: number;

  constructor(url: string, clock: Clock, random: () => number) {
    this.clock = clock;
    this.#random = random;
    this.#prunedAt = clock.now();
    this.link = new RedisLink(url, clock, (send) => this.#catchUp(send));
    this.link.messages.add((topic, text) => topic === "record" && this.#adopt(readRecord(text)));
  }

  /** Others may still be reconnecting, so a record that is absent may only be late. */
  get isUnsettled(): boolean {
    return !this.link.isUp || this.clock.now() - this.link.since < SETTLE_MS;
  }

  get(space: string, key: string): string | undefined {
    return this.#record(space, key)?.value;
  }

  /** The one that has been unchanged longest comes first. */
  list(space: string): [key: string, value: string][] {
    const date = this.clock.date();
    const entries: [string, string][] = [];
    for (const { key, value, expiresAt } of this.#spaces.get(space)?.values() ?? [])
      if (value !== undefined && expiresAt > date) entries.push([key, value]);
    return entries;
  }

  /** For a key whose record may be on its way. Throws `StoreError` if Redis can't say that there is none. */
  async find(space: string, key: string): Promise<string | undefined> {
    const isKnown = () => this.#record(space, key) !== undefined;
    if (!isKnown()) this.#adopt(readRecord(await this.link.send("GET", redisKey(space, key))));
    if (this.isUnsettled) await this.changes.until(isKnown, this.clock, SETTLE_MS);
    return this.get(space, key);
  }

  /** Takes effect only once Redis has it. Throws `StoreError`. An undefined value deletes. */
  async commit(space: string, key: string, value: string | undefined): Promise<void> {
    const record = this.#next(space, key, value, Infinity);
    await this.#write(this.link.send, record);
    this.#adopt(record);
  }

  /** Takes effect here at once, and elsewhere when Redis can be reached. Resolves once that has been tried. */
  async put(space: string, key: string, value: string | undefined, lifetimeMs = Infinity): Promise<void> {
    const record = this.#next(space, key, value, lifetimeMs);
    this.#late?.add(record);
    const writing = this.#write(this.link.send, record).catch(() => {});
    this.#adopt(record);
    await writing;
  }

  /** Gives a record a new lifetime, unless it has most of one left. */
  async renew(space: string, key: string, lifetimeMs: number): Promise<void> {
    const record = this.#record(space, key);
    if (record?.value !== undefined && record.expiresAt - this.clock.date() < lifetimeMs * RENEW_BELOW)
      await this.put(space, key, record.value, lifetimeMs);
  }

  #record(space: string, key: string): StampedRecord | undefined {
    const record = this.#spaces.get(space)?.get(key);
    return record && record.expiresAt > this.clock.date() ? record : undefined;
  }

  #next(space: string, key: string, value: string | undefined, lifetimeMs: number): StampedRecord {
    const date = this.clock.date();
    const earlier = this.#record(space, key);
    const deletionMs = earlier?.expiresAt === Infinity ? DELETION_MS.lasting : DELETION_MS.expiring;
    const expiresAt = date + (value === undefined ? deletionMs : lifetimeMs);
    return { stamp: stampAfter(earlier, date, this.#random()), space, key, value, expiresAt };
  }

  #write(send: Send, record: StampedRecord): Promise<unknown> {
    return send(...writeCommand(record, this.link.channel, this.clock.date()));
  }

  #adopt(record: StampedRecord | undefined): void {
    if (!record || record.stamp <= (this.#record(record.space, record.key)?.stamp ?? "")) return;
    if (this.clock.now() - this.#prunedAt > PRUNE_MS) this.#prune();
    const records = this.#spaces.get(record.space) ?? new Map<string, StampedRecord>();
    records.delete(record.key);
    this.#spaces.set(record.space, records.set(record.key, record));
    this.changes.emit(record.space, record.key);
  }

  #prune(): void {
    this.#prunedAt = this.clock.now();
    for (const [space, records] of this.#spaces) {
      for (const key of records.keys()) if (!this.#record(space, key)) records.delete(key);
      if (records.size === 0) this.#spaces.delete(space);
    }
  }

  async #catchUp(send: Send): Promise<void> {
    await noteFounding(send);
    const theirs = await this.#load(send);
    this.isLoaded = true;
    this.#prune();
    const isMissing = ({ space, key, stamp }: StampedRecord) => stamp > (theirs.get(redisKey(space, key)) ?? "");
    const owed = new Set([...this.#spaces.values()].flatMap((records) => [...records.values()]).filter(isMissing));
    this.#late = owed;
    try {
      while (owed.size > 0) {
        const batch = [...owed].slice(0, BATCH);
        for (const record of batch) owed.delete(record);
        await Promise.all(batch.map((record) => this.#write(send, record)));
      }
    } finally {
      this.#late = undefined;
    }
  }

  /** Resolves to the stamp of each of Redis's keys. */
  async #load(send: Send): Promise<Map<string, string>> {
    const stamps = new Map<string, string>();
    let cursor = "0";
    do {
      const page = await send("SCAN", cursor, "MATCH", `${RECORD_PREFIX}*`, "COUNT", String(BATCH));
      const [next, keys] = page as [string, string[]];
      const texts = keys.length > 0 ? ((await send("MGET", ...keys)) as unknown[]) : [];
      for (const record of texts.map(readRecord)) {
        if (record) stamps.set(redisKey(record.space, record.key), record.stamp);
        this.#adopt(record);
      }
      cursor = next;
    } while (cursor !== "0");
    return stamps;
  }
}
