import { createHash, createHmac } from "node:crypto";
import type { Clock } from "../../base/clock.ts";
import { DeadlineTimer } from "../../base/deadline-timer.ts";
import { Bucket } from "../../base/rate.ts";
import type { ClaimGrant } from "../../config/oidc.ts";
import { ActiveToken } from "../active-token.ts";
import { Grant } from "../grant.ts";
import { type Claims, highestRate, nameOf, valuesOf } from "./claims.ts";
import type { Jwt } from "./verify.ts";

export const MAX_ACCESSES = 10_000;
export const MAX_ACCESSES_EACH = 16;
/** A person is kept for as long as an idle session, so that one who comes back with a new token finds it there. */
export const KEEP_MS = 12 * 3_600_000;

/** All of one person's JWTs that give the same grants, name and values share one of these. */
export interface Access {
  readonly token: ActiveToken;
  readonly terms: string;
  readonly grants: readonly ClaimGrant[];
  readonly bucket: Bucket | undefined;
  /** These three are from the JWT that lasts longest. */
  claims: Claims;
  keyId: string | undefined;
  expiresAt: number;
}

export interface PeopleServices {
  readonly clock: Clock;
  /** Known to all replicas, and to no client. */
  readonly secret: string;
  /** The names in the config's `${caller:NAME}` placeholders. */
  readonly valueNames: () => readonly string[];
}

/**
 * The people who have signed in. A person may hold good JWTs with different grants at once, as after a refresh or in
 * two programs, and no request may have more than its own JWT gives. So each set of terms has its own `ActiveToken`.
 * They all have the person's id, which owns sessions, tasks and instances.
 */
export class People {
  readonly #services: PeopleServices;
  readonly #timer: DeadlineTimer;
  /** Keyed by the person's id. */
  readonly #accesses = new Map<string, readonly Access[]>();
  #count = 0;

  constructor(services: PeopleServices) {
    this.#services = services;
    this.#timer = new DeadlineTimer(services.clock, () => this.expire(() => false));
  }

  /** Returns the token that stands for a verified JWT, or undefined if there is no room for another. */
  admit(issuer: string, jwt: Jwt, claims: Claims, grants: readonly ClaimGrant[]): ActiveToken | undefined {
    const identity = JSON.stringify([issuer.replace(/\/$/, ""), jwt.subject]);
    const id = createHash("sha256").update(identity).digest("hex");
    const name = nameOf(jwt.subject, claims);
    const terms = JSON.stringify([name, grants, this.#services.valueNames().map((each) => claims.get(each))]);
    const known = this.#accesses.get(id)?.find((each) => each.terms === terms);
    const access = known ?? this.#add(id, name, terms, grants);
    if (!access) return undefined;
    if (jwt.expiresAt >= access.expiresAt) {
      Object.assign(access, { claims, keyId: jwt.keyId, expiresAt: jwt.expiresAt });
      access.token.setValues(valuesOf(claims));
    }
    access.token.isSuspended = false;
    this.#wakeAt(access.expiresAt);
    // The new access is in place first, so that the person's sessions never lack an owner.
    const own = this.#accesses.get(id) ?? [];
    if (own.length > MAX_ACCESSES_EACH) this.#drop(firstToExpire(own.filter((each) => each !== access)));
    return access.token;
  }

  /** Ends the accesses whose time is up, and those that `isVoid` picks. A later JWT can bring one back. */
  expire(isVoid: (access: Access) => boolean): void {
    const now = this.#services.clock.date();
    for (const access of this.#all()) {
      if (access.expiresAt > now && isVoid(access)) access.expiresAt = now;
      if (access.expiresAt <= now) access.token.suspend();
      if (access.expiresAt + KEEP_MS <= now) this.#drop(access);
      else this.#wakeAt(access.expiresAt + (access.token.isSuspended ? KEEP_MS : 0));
    }
  }

  revokeAll(): void {
    for (const access of this.#all()) this.#drop(access);
  }

  close(): void {
    this.#timer.clear();
  }

  #add(id: string, name: string, terms: string, grants: readonly ClaimGrant[]): Access | undefined {
    const { clock, secret } = this.#services;
    if (this.#count >= MAX_ACCESSES) this.#drop(firstToExpire(this.#all().filter(({ token }) => token.isSuspended)));
    if (this.#count >= MAX_ACCESSES) return undefined;
    const own = this.#accesses.get(id) ?? [];
    const rate = highestRate(grants);
    const sameRate = own.find(({ bucket }) => JSON.stringify(bucket?.rate) === JSON.stringify(rate));
    const bucket = sameRate?.bucket ?? (rate && new Bucket(rate, clock.now()));
    // Anyone can work out a person's id, so it can't serve as their signing key.
    const signingKey = createHmac("sha256", secret).update(`person ${id}`).digest("hex");
    const limits = { grant: new Grant(grants), bucket, signingKey };
    const token = new ActiveToken({ id, name, monitor: false, allow: [], readOnly: false }, clock, limits);
    const access = { token, terms, grants, bucket, claims: new Map(), keyId: undefined, expiresAt: 0 };
    this.#accesses.set(id, [...own, access]);
    this.#count++;
    return access;
  }

  #drop(access: Access | undefined): void {
    if (!access) return;
    const { id } = access.token;
    const others = this.#accesses.get(id)?.filter((each) => each !== access) ?? [];
    if (others.length > 0) this.#accesses.set(id, others);
    else this.#accesses.delete(id);
    this.#count--;
    access.token.revoke();
  }

  #all(): Access[] {
    return [...this.#accesses.values()].flat();
  }

  #wakeAt(date: number): void {
    const { clock } = this.#services;
    this.#timer.scheduleBy(clock.now() + date - clock.date());
  }
}

const firstToExpire = (accesses: Access[]) => accesses.sort((a, b) => a.expiresAt - b.expiresAt)[0];
