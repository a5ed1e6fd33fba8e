import type { Clock } from "../../base/clock.ts";
import type { StampedRecord } from "./record.ts";

const PRUNE_MS = 60_000;
/** Clients may open and end sessions without limit, and each leaves a deletion. At most twice this many are kept. */
export const MAX_DELETIONS = 20_000;

const byExpiry = (a: StampedRecord, b: StampedRecord) => a.expiresAt - b.expiresAt || 0;

/** The newest record of each key, in memory, until it expires. */
export class RecordTable {
  readonly #clock: Clock;
  readonly #onEvict: (deletions: readonly StampedRecord[]) => void;
  readonly #spaces = new Map<string, Map<string, StampedRecord>>();
  #prunedAt: number;
  #newDeletions = 0;

  /** `onEvict` gets the deletions that were dropped before they expired. */
  constructor(clock: Clock, onEvict: (deletions: readonly StampedRecord[]) => void) {
    this.#clock = clock;
    this.#onEvict = onEvict;
    this.#prunedAt = clock.now();
  }

  get(space: string, key: string): StampedRecord | undefined {
    const record = this.#spaces.get(space)?.get(key);
    return record && record.expiresAt > this.#clock.date() ? record : undefined;
  }

  /** Lists a space's values, soonest expiry first. Deletions are left out. */
  list(space: string): [key: string, value: string][] {
    const date = this.#clock.date();
    return [...(this.#spaces.get(space)?.values() ?? [])]
      .filter(({ expiresAt }) => expiresAt > date)
      .sort(byExpiry)
      .flatMap(({ key, value }) => (value === undefined ? [] : [[key, value]]));
  }

  /** Every unexpired record, including deletions. */
  get all(): StampedRecord[] {
    const date = this.#clock.date();
    return [...this.#spaces.values()].flatMap((space) => [...space.values()].filter((each) => each.expiresAt > date));
  }

  /** Stores the record if it is newer than the key's current one, and returns whether it did. */
  setIfNewer(record: StampedRecord): boolean {
    if (record.stamp <= (this.get(record.space, record.key)?.stamp ?? "")) return false;
    if (this.#newDeletions >= MAX_DELETIONS || this.#clock.now() - this.#prunedAt > PRUNE_MS) this.#prune();
    if (record.value === undefined) this.#newDeletions++;
    const records = this.#spaces.get(record.space) ?? new Map<string, StampedRecord>();
    // Moving the key to the end keeps the map nearly in order of expiry, so `list` has little to sort.
    records.delete(record.key);
    this.#spaces.set(record.space, records.set(record.key, record));
    return true;
  }

  /** The deletions that would expire first are evicted first, so those of sessions never push out that of a login. */
  #prune(): void {
    this.#prunedAt = this.#clock.now();
    this.#newDeletions = 0;
    const deletions = this.all.filter(({ value }) => value === undefined);
    const excess = deletions.sort(byExpiry).slice(0, -MAX_DELETIONS);
    for (const { space, key } of excess) this.#spaces.get(space)?.delete(key);
    for (const [space, records] of this.#spaces) {
      for (const key of records.keys()) if (!this.get(space, key)) records.delete(key);
      if (records.size === 0) this.#spaces.delete(space);
    }
    if (excess.length > 0) this.#onEvict(excess);
  }
}
