import { DeadlineTimer } from "../../base/deadline-timer.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import {
  FIRST_STYLE,
  findingOf,
  judgeSilence,
  needsOtherMethod,
  otherMethod,
  type ProbeFinding,
  type ProbeMethod,
  probeDueAt,
  probeMethod,
} from "../../lifecycle/probes.ts";
import { Body } from "../../protocol/body.ts";
import { KINDS, LISTINGS } from "../../protocol/listings.ts";
import { timeoutFault } from "../pool/causes.ts";
import type { PoolContext } from "../pool/context.ts";
import type { RpcClient, RpcFailure } from "./rpc.ts";

export type Finding = ProbeFinding<RpcFailure>;

export interface ProberEvents {
  /** Whether a call may be keeping the server from answering. */
  deferred(): boolean;
  /** The end of the server's Retry-After. */
  throttledUntil(): number;
  found(finding: Finding): void;
  /** `last` is what became of the last probe. */
  unresponsive(misses: number, last: Fault): void;
}

/** How often a deferred probe checks whether it may be sent. */
const RECHECK_MS = 1_000;

/** Sends the probes of one connection. lifecycle/probes.ts decides when they are due and judges their outcomes. */
export class Prober {
  readonly #rpc: RpcClient;
  readonly #context: PoolContext;
  readonly #events: ProberEvents;
  readonly #timer: DeadlineTimer;
  #running = false;
  #inFlight: Promise<Finding> | undefined;
  #lastProbeAt = -Infinity;
  /** The misses and probe requests since the server's message number `heard`. Its next message resets them. */
  #sinceMessage = { heard: -1, misses: 0, wanted: false };
  /**
   * A copy of the server's probe style, kept through a run of misses because other instances may change the original.
   */
  #style = FIRST_STYLE;

  constructor(rpc: RpcClient, context: PoolContext, events: ProberEvents) {
    this.#rpc = rpc;
    this.#context = context;
    this.#events = events;
    this.#timer = new DeadlineTimer(context.clock, () => this.#tick());
  }

  /** When the server last counted as alive. */
  get aliveUntil(): number {
    return this.#sinceLastMessage().misses > 0 ? this.#rpc.lastHeardAt : this.#context.clock.now();
  }

  start(): void {
    this.#running = true;
    this.#tick();
  }

  stop(): void {
    this.#running = false;
    this.#timer.clear();
  }

  /** Asks for one probe, as soon as no call defers it. */
  want(): void {
    this.#sinceLastMessage().wanted = true;
    this.#tick();
  }

  /** Probes at once, to learn what a failed call meant. Callers at the same time share one probe. */
  probeNow(): Promise<Finding> {
    this.#inFlight ??= this.#probe();
    return this.#inFlight;
  }

  #sinceLastMessage() {
    const { heard } = this.#rpc;
    if (this.#sinceMessage.heard !== heard) this.#sinceMessage = { heard, misses: 0, wanted: false };
    return this.#sinceMessage;
  }

  #tick(): void {
    if (!this.#running || this.#inFlight) return;
    const { clock, settings } = this.#context;
    const timing = { ...this.#sinceLastMessage(), lastHeardAt: this.#rpc.lastHeardAt, lastProbeAt: this.#lastProbeAt };
    const dueAt = Math.max(probeDueAt(timing, settings), this.#events.throttledUntil());
    const now = clock.now();
    if (now < dueAt) this.#timer.scheduleBy(dueAt);
    else if (this.#events.deferred()) this.#timer.scheduleBy(now + Math.min(RECHECK_MS, settings.probeInterval));
    else void this.probeNow();
  }

  async #probe(): Promise<Finding> {
    const { traits, clock } = this.#context;
    const { heard } = this.#rpc;
    this.#lastProbeAt = clock.now();
    const sinceMessage = this.#sinceLastMessage();
    sinceMessage.wanted = false;
    if (sinceMessage.misses === 0) this.#style = traits.probe;
    const method = probeMethod(this.#style, sinceMessage.misses);
    let finding = await this.#ask(method);
    if (needsOtherMethod(finding, method, this.#style)) finding = await this.#ask(otherMethod(method));
    this.#inFlight = undefined;
    if (this.#running) this.#record(finding, heard);
    this.#tick();
    return finding;
  }

  #record(finding: Finding, heardBefore: number): void {
    const { traits, settings } = this.#context;
    const sinceMessage = this.#sinceLastMessage();
    if (finding.kind !== "silent") {
      this.#events.found(finding);
      sinceMessage.misses = 0;
      return;
    }
    const probe = {
      lateBy: finding.lateBy,
      heard: sinceMessage.heard !== heardBefore,
      deferred: this.#events.deferred(),
    };
    const { misses, unresponsive } = judgeSilence(probe, sinceMessage.misses, this.#style, settings);
    sinceMessage.misses = misses;
    if (!unresponsive) return;
    // The restarted server may be another version, which answers other probes.
    traits.probe = FIRST_STYLE;
    this.#events.unresponsive(sinceMessage.misses, finding.fault);
  }

  async #ask(method: ProbeMethod): Promise<Finding> {
    const { clock, settings, traits, catalog } = this.#context;
    const rpc = this.#rpc;
    const native = rpc.era === "modern" ? "server/discover" : "ping";
    const listing = LISTINGS[KINDS.find((kind) => catalog.declares(LISTINGS[kind].capability)) ?? "tools"].method;
    const deadline = clock.now() + settings.probeTimeout;
    const limit = timeoutFault("No answer to a probe", "probeTimeout", settings.probeTimeout);
    const { failure } = await rpc.request(method === "native" ? native : listing, Body.EMPTY, limit);
    if (failure) return findingOf(failure, rpc.transport?.hasSession ?? false, clock.now() - deadline);
    traits.probe = { method, proven: true };
    return { kind: "alive" };
  }
}
