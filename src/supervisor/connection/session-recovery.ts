import { within } from "../../base/clock.ts";
import { type Fault, FaultError } from "../../lifecycle/cause.ts";
import type { Refusal } from "../../lifecycle/eras.ts";
import { deniesSession, mayBeCrowdedOut, type TrialFailure, whenCrowdedOut } from "../../lifecycle/old-sessions.ts";
import { Body } from "../../protocol/body.ts";
import { readError } from "../../protocol/message.ts";
import type { HttpSession } from "../../transports/transport.ts";
import { timeoutFault } from "../pool/causes.ts";
import type { PoolContext } from "../pool/context.ts";
import { probeListing } from "./liveness/probe-sender.ts";
import type { OldSession, OldSessions } from "./old-sessions.ts";
import type { RpcClient } from "./rpc.ts";

/** How long a start waits for the previous session to be deleted, which may hold something that the new one needs. */
const DELETE_WAIT_MS = 1_000;
const GIVEN_UP: Fault = { kind: "stopped", message: "The previous session was given up" };

export interface RecoveryOwner {
  /** The start has timed out or was stopped. */
  hasEnded(): boolean;
  open(session: HttpSession): void;
}

/** Deals with the previous connection's session during one handshake, as lifecycle/old-sessions.ts decides. */
export class SessionRecovery {
  /** The session that the connection goes on with, if it does. */
  resumed: OldSession | undefined;
  readonly #rpc: RpcClient;
  readonly #context: PoolContext;
  readonly #oldSessions: OldSessions;
  readonly #owner: RecoveryOwner;
  #wasDenied = false;
  #hasHandledRefusal = false;

  constructor(rpc: RpcClient, context: PoolContext, oldSessions: OldSessions, owner: RecoveryOwner) {
    this.#rpc = rpc;
    this.#context = context;
    this.#oldSessions = oldSessions;
    this.#owner = owner;
  }

  /** Resumes a session that an outage has interrupted, if it still works. */
  async beforeOpening(): Promise<void> {
    const old = this.#oldSessions.latest;
    if (old?.standing !== "interrupted" || !old.identity) return;
    const failure = await this.#try(old, 1);
    if (!failure) return this.#resume(old);
    await this.#leave();
    // Were `initialize` sent now, and the server back by then, the session's state would be lost for nothing.
    if (failure.fault.kind === "unreachable" || failure.fault.kind === "tls" || failure.status === 429)
      throw new FaultError(failure.fault);
  }

  /** Resumes or deletes the session that may be why the opening was refused. Returns whether it was deleted. */
  async afterRefusal(refusal: Refusal): Promise<boolean> {
    if (this.#hasHandledRefusal || !mayBeCrowdedOut(refusal)) return false;
    this.#hasHandledRefusal = true;
    void this.#oldSessions.deleteUnwanted();
    const old = this.#oldSessions.latest;
    if (!old) return false;
    // A refusal may come with a session of its own, which is deleted, or may name the old one.
    await this.#rpc.close(this.#rpc.transport?.session?.id !== old.session.id, GIVEN_UP);
    const trial = old.identity ? ((await this.#try(old, 2)) ?? "works") : "untried";
    const busy = this.#oldSessions.isBusy(old.session);
    const action = whenCrowdedOut({ standing: old.standing, refusal, trial, busy });
    if (action === "resume") {
      this.#context.log.warn("The server refused a new session, so the previous one is used again");
      this.#resume(old);
      return false;
    }
    await this.#leave();
    this.#throwIfEnded();
    if (action === "delete") await this.#oldSessions.delete(old);
    return action === "delete";
  }

  /** The server has accepted an opening, so the previous session is no longer needed. */
  async afterAcceptance(): Promise<void> {
    const old = this.#oldSessions.latest;
    if (!old) return;
    if (this.#wasDenied) old.standing = "disowned";
    await within(this.#context.clock, DELETE_WAIT_MS, this.#oldSessions.replaceWith(this.#rpc.transport?.session?.id));
  }

  /** Asks for a listing, since some servers answer `ping` whatever the session. `patience` multiplies the time limit. */
  async #try(old: OldSession, patience: number): Promise<TrialFailure | undefined> {
    const rpc = this.#rpc;
    const { probeTimeout, startTimeout } = this.#context.settings;
    const limitMs = patience * Math.min(probeTimeout, startTimeout / 5);
    this.#throwIfEnded();
    this.#owner.open(old.session);
    rpc.era = "legacy";
    // The server may yet answer an earlier request, and that answer must not be taken for a new one's.
    rpc.ids = old.ids;
    if (!old.isInitialized) await within(this.#context.clock, limitMs / 2, rpc.notify("notifications/initialized"));
    const method = probeListing(this.#context);
    const limit = timeoutFault(`No answer to ${method}`, "probeTimeout", limitMs);
    const { answer, failure } = await rpc.request(method, Body.EMPTY, limit);
    if (failure?.final) throw new FaultError(failure.fault);
    const reason = answer?.error && !rpc.dispatched.has(method) ? readError(answer.error).message : undefined;
    const erred = { fault: { kind: "protocol", message: `The server refused ${method}` }, reason } as const;
    const found = failure ?? (reason === undefined ? undefined : erred);
    const trial = found && { fault: found.fault, status: failure?.status, reason: found.reason };
    this.#wasDenied = trial !== undefined && deniesSession(trial);
    return trial;
  }

  /** Once the start has ended, the session is for the stop or the next connection to deal with. */
  #throwIfEnded(): void {
    if (this.#owner.hasEnded()) throw new FaultError(GIVEN_UP);
  }

  #resume(old: OldSession): void {
    this.resumed = old;
    void this.#oldSessions.replaceWith(old.session.id);
  }

  /** Closes the transport that the session was tried on, and leaves the session as it is. */
  #leave(): Promise<void> {
    this.#rpc.dispatched.clear();
    return this.#rpc.close(false, GIVEN_UP);
  }
}
