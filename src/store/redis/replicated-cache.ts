import type { Clock } from "../../base/clock.ts";
import { Listeners } from "../../base/listeners.ts";
import { formatSize } from "../../base/text.ts";
import { StoreError } from "../store.ts";
import type { Send } from "./commands.ts";
import { RedisConnection } from "./connection.ts";
import {
  BATCH,
  forgetCommand,
  MAX_VALUE_SIZE,
  readRecord,
  redisKey,
  renewed,
  type StampedRecord,
  stampAfter,
  writeCommand,
} from "./record.ts";
import { scanRecords } from "./scan.ts";
import { SETTLE_MS, settleIfNew } from "./settling.ts";
import { RecordTable } from "./table.ts";

const HOUR_MS = 3_600_000;
/** How long the deletion of a record with no expiry is remembered. */
const LASTING_DELETION_MS = 720 * HOUR_MS;
const RENEW_BELOW = 0.98;

/**
 * A copy in memory of all that upkeep keeps in Redis, so that a read costs no round trip and survives an outage.
 * Every write is published. On each new connection the two are compared, and for each key the newer record goes to
 * the side that lacks it: that catches up on missed messages, and refills a Redis that has lost its data.
 */
export class ReplicatedCache {
  readonly connection: RedisConnection;
  readonly clock: Clock;
  /** Emitted when this process or any other has changed a record. */
  readonly changes = new Listeners<[space: string, key: string]>();
  /** Whether the cache has loaded all of Redis's records at least once. */
  isLoaded = false;
  readonly #random: () => number;
  readonly #table: RecordTable;
  /**
   * The records still to be written during a catch-up. New writes are added, since the comparison may have missed them.
   */
  #catchUpQueue: Set<StampedRecord> | undefined;

  constructor(url: string, clock: Clock, random: () => number) {
    this.clock = clock;
    this.#random = random;
    this.#table = new RecordTable(clock, (deletions) => this.#forget(deletions));
    this.connection = new RedisConnection(url, clock, (send) => this.#catchUp(send));
    this.connection.messages.add((topic, text) => {
      if (topic === "record") this.#apply(readRecord(text));
      // Another process found Redis empty although this connection never broke, so Redis has been flushed.
      else if (topic === "settling" && this.connection.isUp) this.connection.restart("it has lost its data");
    });
  }

  /** Whether other processes may still be reconnecting, so that an absent record may yet arrive. */
  get isUnsettled(): boolean {
    return !this.connection.isUp || this.clock.now() - this.connection.since < SETTLE_MS;
  }

  get(space: string, key: string): string | undefined {
    return this.#table.get(space, key)?.value;
  }

  /** Lists a space's values, soonest expiry first. */
  list(space: string): [key: string, value: string][] {
    return this.#table.list(space);
  }

  /**
   * Reads a key whose record may not have arrived yet. Throws `StoreError` if Redis can't confirm that there is none.
   */
  async find(space: string, key: string): Promise<string | undefined> {
    const isKnown = () => this.#table.get(space, key) !== undefined;
    if (!isKnown()) this.#apply(readRecord(await this.connection.send("GET", redisKey(space, key))));
    if (this.isUnsettled) await this.changes.until(isKnown, this.clock, SETTLE_MS);
    return this.get(space, key);
  }

  /** Writes a value with no expiry, or deletes on undefined. It applies only once Redis has it. Throws `StoreError`. */
  async commit(space: string, key: string, value: string | undefined): Promise<void> {
    if (Buffer.byteLength(value ?? "") > MAX_VALUE_SIZE)
      throw new StoreError(`A record in Redis may have at most ${formatSize(MAX_VALUE_SIZE)}`);
    const record = this.#next(space, key, value, value === undefined ? LASTING_DELETION_MS : Infinity);
    await this.#write(this.connection.send, record);
    this.#apply(record);
  }

  /**
   * Writes a small value. It applies in this process at once, and in others when Redis can be reached. Resolves after
   * the first attempt to send it.
   */
  put(space: string, key: string, value: string, lifetimeMs = Infinity): Promise<void> {
    return this.#applyAndSend(this.#next(space, key, value, lifetimeMs));
  }

  /** Deletes a value in the way that `put` writes one. No older copy can restore the value within `rememberMs`. */
  remove(space: string, key: string, rememberMs = HOUR_MS): Promise<void> {
    return this.#applyAndSend(this.#next(space, key, undefined, rememberMs));
  }

  /** Gives a record a new lifetime, unless it has most of one left. */
  async renew(space: string, key: string, lifetimeMs: number): Promise<void> {
    const record = this.#table.get(space, key);
    const date = this.clock.date();
    if (record?.value !== undefined && record.expiresAt - date < lifetimeMs * RENEW_BELOW)
      await this.#applyAndSend(renewed(record, date + lifetimeMs));
  }

  #next(space: string, key: string, value: string | undefined, lifetimeMs: number): StampedRecord {
    const date = this.clock.date();
    const stamp = stampAfter(this.#table.get(space, key), date, this.#random());
    return { stamp, space, key, value, expiresAt: date + lifetimeMs };
  }

  async #applyAndSend(record: StampedRecord): Promise<void> {
    this.#catchUpQueue?.add(record);
    const writing = this.#write(this.connection.send, record).catch(() => {});
    this.#apply(record);
    await writing;
  }

  #write(send: Send, record: StampedRecord): Promise<unknown> {
    return send(...writeCommand(record, this.connection.channel, this.clock.date()));
  }

  #apply(record: StampedRecord | undefined): void {
    if (record && this.#table.setIfNewer(record)) this.changes.emit(record.space, record.key);
  }

  /** Removes evicted deletions from Redis. A failure is ignored, because they expire anyway. */
  #forget(deletions: readonly StampedRecord[]): void {
    for (let from = 0; from < deletions.length; from += BATCH)
      this.connection.send(...forgetCommand(deletions.slice(from, from + BATCH))).catch(() => {});
  }

  async #catchUp(send: Send): Promise<void> {
    await settleIfNew(send, this.connection.channel);
    const theirs = new Map<string, string>();
    await scanRecords(send, (record) => {
      theirs.set(redisKey(record.space, record.key), record.stamp);
      this.#apply(record);
    });
    this.isLoaded = true;
    const isMissing = ({ space, key, stamp }: StampedRecord) => stamp > (theirs.get(redisKey(space, key)) ?? "");
    // Records with no expiry (tokens and logins) go first, because they can be locked and edited once Redis has
    // settled.
    const missing = new Set(this.#table.all.filter(isMissing).sort((a, b) => b.expiresAt - a.expiresAt || 0));
    this.#catchUpQueue = missing;
    try {
      while (missing.size > 0) {
        const batch = [...missing].slice(0, BATCH);
        for (const record of batch) missing.delete(record);
        await Promise.all(batch.map((record) => this.#write(send, record)));
      }
    } finally {
      this.#catchUpQueue = undefined;
    }
  }
}
