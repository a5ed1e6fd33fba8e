import type { Clock, Timer } from "../../base/clock.ts";
import { type ControlRecord, readRecords } from "../../host/control/records.ts";
import type { FollowedProcess } from "./followed-process.ts";

const SCAN_MS = 500;

export interface ScanEvents {
  /** Opens a stream to a process that has just been found. */
  found(record: ControlRecord): FollowedProcess;
  scanned?(): void;
}

/** Follows every upkeep process of a home, as they come and go. */
export class FollowedProcesses {
  readonly #home: string;
  readonly #clock: Clock;
  readonly #events: ScanEvents;
  readonly #followed = new Map<string, FollowedProcess>();
  #scan: Timer | undefined;
  #isClosed = false;

  constructor(home: string, clock: Clock, events: ScanEvents) {
    this.#home = home;
    this.#clock = clock;
    this.#events = events;
    void this.#scanRecords();
  }

  get all(): FollowedProcess[] {
    return [...this.#followed.values()];
  }

  get(id: string): FollowedProcess | undefined {
    return this.#followed.get(id);
  }

  /** Does nothing if the process is followed already. */
  follow(record: ControlRecord): void {
    if (!this.#isClosed && !this.#followed.has(record.id)) this.#followed.set(record.id, this.#events.found(record));
  }

  close(): void {
    this.#isClosed = true;
    this.#scan?.cancel();
    for (const followed of this.#followed.values()) followed.close();
  }

  async #scanRecords(): Promise<void> {
    const records = await readRecords(this.#home);
    if (this.#isClosed) return;
    const ids = new Set(records.map(({ id }) => id));
    for (const record of records) this.follow(record);
    // Only its socket shows that a process has ended: a record may be unreadable for a moment.
    for (const [id, { state }] of this.#followed) if (state === "ended" && !ids.has(id)) this.#followed.delete(id);
    this.#scan = this.#clock.after(SCAN_MS, () => void this.#scanRecords());
    this.#events.scanned?.();
  }
}
