import type { Clock } from "../base/clock.ts";
import { Listeners } from "../base/listeners.ts";
import { Bucket } from "../base/rate.ts";
import { formatDuration } from "../base/text.ts";
import { Grant } from "./grant.ts";
import type { NamedToken } from "./named-tokens.ts";

export interface RateLimited {
  readonly why: string;
  /** The value of the Retry-After header. */
  readonly seconds: number;
}

/** What a person's token has in place of a named token's own settings. */
export interface PersonTerms {
  readonly grant: Grant;
  readonly bucket: Bucket | undefined;
  readonly signingKey: string;
}

/** The state of a named token, or of a person's JWTs, in one upkeep process, from its first request until it is revoked. */
export class ActiveToken {
  readonly id: string;
  readonly name: string;
  readonly monitor: boolean;
  readonly grant: Grant;
  /** Signs what only this caller may send back. No client knows it. */
  readonly signingKey: string;
  /** Emitted when a person's last JWT has run out. Their streams end, and their sessions wait for a new one. */
  readonly suspension = new Listeners();
  isSuspended = false;
  /** Emitted once, so that listeners can close the sessions and streams that they hold for this token. */
  readonly revocation = new Listeners();
  /** Emitted when the values have changed, as a person's claims may with a refreshed token. */
  readonly valuesChanged = new Listeners();
  isRevoked = false;
  /** It was revoked because its time had come. */
  hasExpired = false;
  readonly #clock: Clock;
  readonly #bucket: Bucket | undefined;
  #values: ReadonlyMap<string, string> = new Map();

  constructor(settings: Omit<NamedToken, "hash" | "createdAt">, clock: Clock, person?: PersonTerms) {
    const { id, name, monitor, rate } = settings;
    this.id = id;
    this.name = name;
    this.monitor = monitor;
    this.grant = person?.grant ?? new Grant([settings]);
    this.signingKey = person?.signingKey ?? id;
    this.#clock = clock;
    this.#bucket = person?.bucket ?? (rate && new Bucket(rate, clock.now()));
  }

  /** What `${caller:NAME}` stands for in this caller's requests. */
  value(name: string): string | undefined {
    return this.#values.get(name);
  }

  /** Replaces all the values. The caller's next request goes to the instances for the new ones. */
  setValues(values: Readonly<Record<string, string>>): void {
    const entries = Object.entries(values);
    if (entries.length === this.#values.size && entries.every(([name, value]) => this.value(name) === value)) return;
    this.#values = new Map(entries);
    this.valuesChanged.emit();
  }

  /** Counts requests against the token's rate limit. Returns why they must wait if they exceed it. */
  spend(requests: number): RateLimited | undefined {
    const waitMs = this.#bucket?.take(requests, this.#clock.now());
    if (!this.#bucket || !waitMs) return undefined;
    const { requests: limit, perMs } = this.#bucket.rate;
    const seconds = Math.ceil(Math.min(waitMs, perMs) / 1_000);
    const fix = waitMs === Infinity ? "Send smaller batches." : `Try again in ${formatDuration(seconds * 1_000)}.`;
    return { why: `The token's rate limit is ${limit} in ${formatDuration(perMs)}. Nothing was run. ${fix}`, seconds };
  }

  suspend(): void {
    if (this.isSuspended) return;
    this.isSuspended = true;
    this.suspension.emit();
  }

  expire(): void {
    this.hasExpired = true;
    this.revoke();
  }

  revoke(): void {
    this.isRevoked = true;
    this.revocation.emit();
  }
}
