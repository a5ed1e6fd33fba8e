// A browser signs in without the admin token by exchanging a link's one-time code for a ticket.
import { createHash, createHmac, randomBytes, timingSafeEqual } from "node:crypto";
import { setCapped } from "../../base/capped.ts";
import type { Clock } from "../../base/clock.ts";
import type { Ticket } from "./shapes.ts";

export const CODE_LIFE_MS = 10 * 60_000;
export const TICKET_LIFE_MS = 7 * 86_400_000;
const MAX_CODES = 32;
const TICKET = /^upkd1_(\d{1,15})\.([\w-]{43})$/;

/** Codes are looked up by digest, so that the lookup's timing reveals nothing about them. */
const digestOf = (code: string) => createHash("sha256").update(code).digest("base64url");

/**
 * A ticket is signed with the admin token and stored nowhere. So an open page outlives a restart of upkeep, and a new
 * admin token ends every ticket.
 */
export class Tickets {
  readonly #adminToken: string;
  readonly #clock: Clock;
  /** When each unused code expires, in wall time, since the monotonic clock may stop while the machine sleeps. */
  readonly #codes = new Map<string, number>();

  constructor(adminToken: string, clock: Clock) {
    this.#adminToken = adminToken;
    this.#clock = clock;
  }

  newCode(): { code: string; expiresAt: string } {
    const code = randomBytes(18).toString("base64url");
    const expiry = this.#clock.date() + CODE_LIFE_MS;
    setCapped(this.#codes, digestOf(code), expiry, MAX_CODES);
    return { code, expiresAt: new Date(expiry).toISOString() };
  }

  /** Undefined for a code that is wrong, used or too old. */
  redeem(code: string, host: string): Ticket | undefined {
    const digest = digestOf(code);
    const isGood = this.#clock.date() < (this.#codes.get(digest) ?? 0);
    this.#codes.delete(digest);
    if (!isGood) return undefined;
    const expiry = Math.floor(this.#clock.date() + TICKET_LIFE_MS);
    return { ticket: `upkd1_${expiry}.${this.#sign(`${expiry}`, host)}`, expiresAt: new Date(expiry).toISOString() };
  }

  admits(ticket: string, host: string): boolean {
    const [, expiry, signature] = TICKET.exec(ticket) ?? [];
    if (!expiry || !signature || Number(expiry) <= this.#clock.date()) return false;
    return timingSafeEqual(Buffer.from(signature), Buffer.from(this.#sign(expiry, host)));
  }

  #sign(expiry: string, host: string): string {
    const payload = `upkeep dashboard\n${expiry}\n${host.toLowerCase()}`;
    return createHmac("sha256", this.#adminToken).update(payload).digest("base64url");
  }
}
