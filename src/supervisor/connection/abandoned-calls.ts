import { DeadlineTimer } from "../../base/deadline-timer.ts";
import { type Abandoned, abandonedDeadline } from "../../lifecycle/silence.ts";
import type { Client } from "../client.ts";
import type { PoolContext } from "../pool/context.ts";
import type { RpcClient } from "./rpc.ts";

/** What is needed of a call at the moment that it is given up. */
export interface GivenUp {
  readonly id: number;
  readonly client: Client;
  readonly mayWrite: boolean;
  readonly renewedAt: number;
  readonly callTimeout: number;
  readonly deadline: number;
  /** The end of its `maxCallTime`. */
  readonly endsAt: number;
}

interface AbandonedCall extends Pick<GivenUp, "mayWrite" | "callTimeout" | "endsAt"> {
  /** Not the client itself, which may keep a large request in memory. */
  readonly owner: Pick<Client, "id" | "user" | "presence">;
  /** How many messages the server had sent when the call was given up. */
  readonly heard: number;
  renewedAt: number;
  /** Until when the server is left to finish it. */
  deadline: number;
  /** Until when a request from the server might belong to it. */
  forgetAt: number;
}

const MAX_CALLS = 4_096;

/** The calls that were cancelled or have timed out, and that the server may still be working on. */
export class AbandonedCalls {
  readonly #rpc: RpcClient;
  readonly #context: PoolContext;
  readonly #timer: DeadlineTimer;
  readonly #calls = new Map<number, AbandonedCall>();
  /** Until this time, calls that did not fit in the table may be running. They may be anyone's, and may be writes. */
  #untrackedUntil = -Infinity;
  #stopped = false;

  constructor(rpc: RpcClient, context: PoolContext) {
    this.#rpc = rpc;
    this.#context = context;
    this.#timer = new DeadlineTimer(context.clock, () => this.#forgetOld());
  }

  get summary(): Abandoned | undefined {
    if (this.#calls.size === 0) return undefined;
    const summary = { since: Infinity, until: this.#untrackedUntil, writesUntil: this.#untrackedUntil };
    for (const { renewedAt, deadline, mayWrite } of this.#calls.values()) {
      summary.since = Math.min(summary.since, renewedAt);
      summary.until = Math.max(summary.until, deadline);
      if (mayWrite) summary.writesUntil = Math.max(summary.writesUntil, deadline);
    }
    return summary;
  }

  get owners(): AbandonedCall["owner"][] {
    return [...this.#calls.values()].map(({ owner }) => owner);
  }

  get hasUnknownOwners(): boolean {
    return this.#context.clock.now() < this.#untrackedUntil;
  }

  has(id: number | undefined): boolean {
    return id !== undefined && this.#calls.has(id);
  }

  add({ id, client, deadline: own, ...call }: GivenUp): void {
    if (this.#stopped) return;
    const now = this.#context.clock.now();
    // A caller's own, shorter timeout says nothing of how long the server needs.
    const due = Math.min(Math.max(own, call.renewedAt + call.callTimeout), call.endsAt);
    const deadline = abandonedDeadline(due, call.mayWrite, now, call.callTimeout);
    const forgetAt = Math.max(deadline, now + call.callTimeout);
    if (this.#calls.size >= MAX_CALLS) {
      this.#untrackedUntil = Math.max(this.#untrackedUntil, forgetAt);
      return;
    }
    const owner = { id: client.id, user: client.user, presence: client.presence };
    this.#calls.set(id, { ...call, owner, heard: this.#rpc.heard, deadline, forgetAt });
    this.#timer.scheduleBy(forgetAt);
  }

  /** The server has reported progress on the call. */
  renew(id: number): void {
    const call = this.#calls.get(id);
    if (!call) return;
    call.renewedAt = this.#context.clock.now();
    call.deadline = Math.max(call.deadline, Math.min(call.renewedAt + call.callTimeout, call.endsAt));
    call.forgetAt = Math.max(call.forgetAt, call.deadline);
  }

  answered(id: number): void {
    this.#calls.delete(id);
  }

  /** Callers may still cancel calls while the connection closes, which must not set the timer again. */
  stop(): void {
    this.#stopped = true;
    this.#timer.clear();
    this.#calls.clear();
  }

  #forgetOld(): void {
    const now = this.#context.clock.now();
    for (const [id, call] of this.#calls) {
      // A server that has said nothing since may not even have read the cancellation.
      if (call.forgetAt <= now && call.heard === this.#rpc.heard) call.forgetAt = now + call.callTimeout;
      if (call.forgetAt <= now) this.#calls.delete(id);
      else this.#timer.scheduleBy(call.forgetAt);
    }
  }
}
