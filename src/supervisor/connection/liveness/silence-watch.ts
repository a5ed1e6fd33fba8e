import { isoTime } from "../../../base/clock.ts";
import { DeadlineTimer } from "../../../base/deadline-timer.ts";
import type { Fault } from "../../../lifecycle/cause.ts";
import { describeUnresponsive, type Unresponsiveness } from "../../../lifecycle/messages.ts";
import {
  type Activity,
  isExcused,
  mayFinish,
  nextStopCheck,
  reasonToReplace,
  type SilenceFacts,
  STOP_CHECK_MS,
  STOPPED_LIMIT_MS,
  showsWork,
} from "../../../lifecycle/silence.ts";
import type { Silence } from "../../../lifecycle/state.ts";
import type { ProcessEvidence } from "../../../transports/transport.ts";
import type { PoolContext } from "../../pool/context.ts";
import type { PendingCalls } from "../pending-calls.ts";
import type { RpcClient } from "../rpc.ts";
import type { Finding } from "./probe-sender.ts";
import { Prober } from "./prober.ts";

export interface SilenceEvents {
  awaitsClient(): boolean;
  throttledUntil(): number;
  found(finding: Finding, prompted: boolean): void;
  changed(silence: Silence | undefined): void;
  /** `last` is what became of the last probe. */
  unresponsive(fault: Fault, last: Fault | undefined, facts: Unresponsiveness): void;
}

/** How often the evidence is gathered while the server is silent. */
const REVIEW_MS = 1_000;

/** Gathers the evidence about one connection's silence, and acts as lifecycle/silence.ts judges it. */
export class SilenceWatch {
  readonly prober: Prober;
  readonly #rpc: RpcClient;
  readonly #context: PoolContext;
  readonly #calls: PendingCalls;
  readonly #events: SilenceEvents;
  readonly #timer: DeadlineTimer;
  #running = false;
  #reported: Silence | undefined;
  /** The id of the last call that was given up, until the server has answered it or a later request. */
  #mayBeBlockedBy: number | undefined;
  /** What that was when the last probe went out. A probe says nothing of a call that was given up later. */
  #probedFor: number | undefined;
  #stoppedSince: number | undefined;
  /** When the server last spoke although one of its processes was stopped. */
  #stopDisprovedAt = -Infinity;
  #debugged = false;
  #activity: Activity | undefined;
  #workedAt = -Infinity;

  constructor(rpc: RpcClient, context: PoolContext, calls: PendingCalls, events: SilenceEvents) {
    this.#rpc = rpc;
    this.#context = context;
    this.#calls = calls;
    this.#events = events;
    this.#timer = new DeadlineTimer(context.clock, () => this.#review());
    this.prober = new Prober(rpc, context, {
      hasCalls: () => calls.size > 0 || calls.abandoned.summary !== undefined,
      isExcused: () => isExcused(this.#gather(), context.settings),
      awaitsClient: events.awaitsClient,
      throttledUntil: events.throttledUntil,
      sent: () => {
        this.#probedFor = this.#mayBeBlockedBy;
        this.#scheduleFirstReading();
      },
      finished: (finding, { prompted, counts }) => {
        const isDisproved = finding.kind !== "silent" || !counts;
        if (isDisproved && this.#probedFor === this.#mayBeBlockedBy) this.#mayBeBlockedBy = undefined;
        events.found(finding, prompted);
        this.#review();
      },
      unresponsive: (last) => this.#giveUp("misses", last),
    });
  }

  /** When the server last counted as alive. */
  get aliveUntil(): number {
    const isDoubted = this.prober.unanswered > 0 || this.#stoppedSince !== undefined;
    return isDoubted ? this.#rpc.lastHeardAt : this.#context.clock.now();
  }

  get #process(): ProcessEvidence | undefined {
    return this.#rpc.transport?.process;
  }

  start(): void {
    this.#running = true;
    this.prober.start();
    // The first reading notes which processes the server has.
    this.#inspect(this.#context.clock.now());
    this.#scheduleStopCheck();
  }

  stop(): void {
    this.#running = false;
    this.prober.stop();
    this.#timer.clear();
  }

  /** A call that is sent to a process which the given-up call has blocked could not go to a successor. */
  abandoned(id: number): void {
    if (!this.#process) return;
    this.#mayBeBlockedBy = Math.max(this.#mayBeBlockedBy ?? id, id);
    // Calls go to the other instances meanwhile, so none would wait here and prompt the probe.
    if (this.#context.settings.instances > 1) this.prober.checkLife();
    this.#report();
  }

  /** A call waits for the server to show that it is alive. */
  callHeld(): void {
    if (!this.#running) return;
    this.prober.checkLife();
    if (this.prober.isSilent || this.prober.isBanned) this.#timer.scheduleBy(this.#context.clock.now());
  }

  /** Called for each message while it may end a doubt. `id` is that of the request that it answers, if any. */
  heard(id: number | undefined): void {
    if (id !== undefined && id >= (this.#mayBeBlockedBy ?? Infinity)) this.#mayBeBlockedBy = undefined;
    if (this.#stoppedSince !== undefined) this.#stopDisprovedAt = this.#rpc.lastHeardAt;
    this.#stoppedSince = undefined;
    this.#report();
  }

  /** Whether an abandoned write may be blocking the process. If so, it is probed, to learn when that is over. */
  checkForWrite(): boolean {
    const mayBeBlocked = this.#reported !== undefined || this.#mayBeBlockedBy !== undefined;
    if (!this.#running || !mayBeBlocked || !this.#mayFinish()) return false;
    this.prober.checkLife();
    return true;
  }

  #mayFinish(): boolean {
    const now = this.#context.clock.now();
    return this.#process !== undefined && mayFinish({ now, abandoned: this.#calls.abandoned.summary });
  }

  #review(): void {
    if (!this.#running) return;
    const { settings } = this.#context;
    const facts = this.#gather();
    const reason = reasonToReplace(facts, settings);
    if (reason) {
      this.#giveUp(reason);
      return;
    }
    const { now, stoppedSince } = facts;
    // The stopped process may be only a launcher or a helper, and the server itself may still answer.
    if (stoppedSince !== undefined || (this.#mayBeBlockedBy !== undefined && facts.hasWaitingCalls))
      this.prober.checkLife();
    if (stoppedSince !== undefined) this.#timer.scheduleBy(stoppedSince + STOPPED_LIMIT_MS);
    if (this.prober.unanswered > 0) this.#timer.scheduleBy(now + Math.min(REVIEW_MS, settings.probeTimeout));
    this.#scheduleStopCheck();
    this.#report();
  }

  #scheduleStopCheck(): void {
    if (this.#process?.isCheap) this.#timer.scheduleBy(nextStopCheck(this.#context.clock.now()));
  }

  /** It takes two readings to see work, and the second is due when the probe runs out of time. */
  #scheduleFirstReading(): void {
    const { clock, settings } = this.#context;
    const leadMs = settings.probeTimeout / 2;
    if (this.#running && this.#process && (leadMs < STOP_CHECK_MS || !this.#process.isCheap))
      this.#timer.scheduleBy(clock.now() + leadMs);
  }

  #gather(): SilenceFacts {
    const now = this.#context.clock.now();
    this.#inspect(now);
    return {
      now,
      lastHeardAt: this.#rpc.lastHeardAt,
      silent: this.prober.isSurelySilent,
      hasWantedCalls: this.#calls.size > 0,
      abandoned: this.#calls.abandoned.summary,
      hasWaitingCalls: this.#context.hasWaitingCalls(),
      debugged: this.#debugged,
      stoppedSince: this.#stoppedSince,
      workedAt: this.#workedAt,
    };
  }

  #inspect(now: number): void {
    const process = this.#process;
    const { awaitsAnswer } = this.prober;
    if (!process || !(awaitsAnswer || process.isCheap)) return;
    const state = process.state();
    this.#debugged = state === "debugged";
    // A stop prompts a probe, so one that the answer has just disproved would prompt them without end.
    const isStopped = state === "stopped" && now >= nextStopCheck(this.#stopDisprovedAt);
    this.#stoppedSince = isStopped ? (this.#stoppedSince ?? now) : undefined;
    const before = this.#activity;
    const after = awaitsAnswer ? { at: now, cpuMs: process.cpuMs(), stderrBytes: process.stderrBytes } : undefined;
    const works = after !== undefined && (state === "runnable" || (before !== undefined && showsWork(before, after)));
    if (works) this.#workedAt = now;
    // Readings that follow each other closely are compared with an older one, or slow work would never add up.
    if (works || before?.cpuMs === undefined || !after || now - before.at >= REVIEW_MS) this.#activity = after;
  }

  #report(): void {
    if (!this.#running) return;
    const since = this.prober.isSilent ? this.#rpc.lastHeardAt : undefined;
    // During a ban no probe could end this doubt, and calls would be held for as long as it lasts.
    const holdsCalls = this.#mayBeBlockedBy !== undefined && !this.prober.isBanned;
    const inDoubt = since !== undefined || holdsCalls || this.#stoppedSince !== undefined;
    this.#rpc.reportsMessages = inDoubt || this.#mayBeBlockedBy !== undefined;
    if (inDoubt === (this.#reported !== undefined) && since === this.#reported?.since) return;
    this.#reported = inDoubt ? { since } : undefined;
    this.#events.changed(this.#reported);
  }

  #giveUp(reason: Unresponsiveness["reason"], last?: Fault): void {
    const { clock } = this.#context;
    const { lastHeardAt, transport } = this.#rpc;
    const stderr = transport?.stderrTail();
    const misses = this.prober.unanswered;
    const finishes = reason !== "stopped" && this.#mayFinish();
    const facts = { reason, misses, worked: this.#workedAt > lastHeardAt, finishes };
    const fault: Fault = {
      kind: "unresponsive",
      misses,
      silentSince: isoTime(clock, lastHeardAt),
      ...describeUnresponsive(facts),
      ...(stderr && { stderr }),
    };
    this.#events.unresponsive(fault, last, facts);
  }
}
