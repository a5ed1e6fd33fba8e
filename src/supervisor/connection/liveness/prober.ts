import { within } from "../../../base/clock.ts";
import { DeadlineTimer } from "../../../base/deadline-timer.ts";
import type { Fault } from "../../../lifecycle/cause.ts";
import { allowedMethod, probesAllowedAt, silenceCounts } from "../../../lifecycle/fatal-probes.ts";
import {
  errorCheckSpacing,
  FIRST_STYLE,
  findingOf,
  isStillUsual,
  judgeError,
  judgeSilence,
  maySignalLostSession,
  needsOtherMethod,
  otherMethod,
  type ProbeFinding,
  type ProbeMethod,
  probeDueAt,
  probeMethod,
  renewsUnproven,
} from "../../../lifecycle/probes.ts";
import { Body } from "../../../protocol/body.ts";
import { KINDS, LISTINGS } from "../../../protocol/listings.ts";
import { ErrorCode, readError } from "../../../protocol/message.ts";
import { timeoutFault } from "../../pool/causes.ts";
import type { PoolContext } from "../../pool/context.ts";
import type { RpcClient, RpcFailure } from "../rpc.ts";
import { ProbeBlame } from "./probe-blame.ts";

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

interface Asked {
  readonly finding: Finding;
  /** Set if the answer was an error that may mean a lost session. */
  readonly error?: { readonly code: number | undefined; readonly workedBefore: boolean; readonly expiry: Finding };
}

/** How often a deferred probe checks whether it may be sent. */
const RECHECK_MS = 1_000;
/** The longest that an error is held back while a probe checks the session. */
const ERROR_HOLD_MS = 1_000;
const ALIVE: Finding = { kind: "alive" };

/** The listing whose first page serves as a probe. Resources come last, since listing them can be slow. */
export function probeListing({ catalog }: PoolContext): string {
  return LISTINGS[KINDS.find((kind) => catalog.declares(LISTINGS[kind].capability)) ?? "tools"].method;
}

/** Sends the probes of one connection. lifecycle/probes.ts decides when they are due and judges their outcomes. */
export class Prober {
  readonly #rpc: RpcClient;
  readonly #context: PoolContext;
  readonly #events: ProberEvents;
  readonly #timer: DeadlineTimer;
  readonly #blame: ProbeBlame;
  #running = false;
  #inFlight: Promise<Finding> | undefined;
  #lastProbeAt = -Infinity;
  /** The misses and probe requests since the server's message number `heard`. Its next message resets them. */
  #sinceMessage = { heard: -1, misses: 0, wanted: false };
  /**
   * A copy of the server's probe style, kept through a run of misses because other instances may change the original.
   */
  #style = FIRST_STYLE;
  /** A call has been answered with an error since the last probe. */
  #callErred = false;
  #lastErrorCheckAt = -Infinity;
  /** The error that the server gives `ping` although its session is fine, and when that was last checked. */
  #usualError: { readonly code: number | undefined; readonly at: number } | undefined;

  constructor(rpc: RpcClient, context: PoolContext, events: ProberEvents) {
    this.#rpc = rpc;
    this.#context = context;
    this.#events = events;
    this.#blame = new ProbeBlame(rpc, context);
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

  /** The connection has failed, perhaps because of a probe. `busy` means that calls were running. */
  ended(fault: Fault, busy: boolean): void {
    this.#blame.ended(fault, busy);
  }

  /** Asks for one probe, as soon as no call defers it. */
  want(): void {
    this.#sinceLastMessage().wanted = true;
    this.#tick();
  }

  /** Probes at once, to learn what a failed call meant. Callers at the same time share one probe. */
  probeNow(prompted = true): Promise<Finding> {
    this.#inFlight ??= this.#probe(prompted);
    return this.#inFlight;
  }

  /**
   * A request was answered with an error, which is how some servers report a lost session, so a probe follows soon.
   * Returns a promise if the error is typical of that, and the probe is out already.
   */
  checkAfterError(code: number | undefined): Promise<unknown> | undefined {
    if (!this.#mayBeLostSession(code)) return undefined;
    this.#callErred = true;
    this.#tick();
    return this.#inFlight && maySignalLostSession(code)
      ? within(this.#context.clock, ERROR_HOLD_MS, this.#inFlight)
      : undefined;
  }

  /** Only the legacy era over HTTP has sessions that a server can lose while it stays up. */
  #mayBeLostSession(code: number | undefined): boolean {
    return code !== ErrorCode.methodNotFound && this.#rpc.era === "legacy" && this.#context.launch.kind === "url";
  }

  #sinceLastMessage() {
    const { heard } = this.#rpc;
    if (this.#sinceMessage.heard !== heard) this.#sinceMessage = { heard, misses: 0, wanted: false };
    return this.#sinceMessage;
  }

  #tick(): void {
    if (!this.#running || this.#inFlight) return;
    const { clock, settings, traits } = this.#context;
    const now = clock.now();
    const timing = { ...this.#sinceLastMessage(), lastHeardAt: this.#rpc.lastHeardAt, lastProbeAt: this.#lastProbeAt };
    const notBefore = Math.max(this.#events.throttledUntil(), probesAllowedAt(traits.probeRecords));
    const dueAt = Math.max(probeDueAt(timing, settings), notBefore);
    // No call defers the check of an error, since the server has just answered.
    const checkAt = this.#callErred ? Math.max(this.#errorCheckDueAt(), notBefore) : Infinity;
    if (now >= checkAt || (now >= dueAt && !this.#events.deferred()))
      void this.probeNow(timing.wanted || this.#callErred);
    else if (now < dueAt) this.#timer.scheduleBy(Math.min(dueAt, checkAt));
    else this.#timer.scheduleBy(now + Math.min(RECHECK_MS, settings.probeInterval));
  }

  #errorCheckDueAt(): number {
    const needsListing =
      this.#usualError !== undefined || this.#allowed(this.#context.traits.probe.method) !== "native";
    return this.#lastErrorCheckAt + errorCheckSpacing(needsListing);
  }

  #allowed(method: ProbeMethod): ProbeMethod | undefined {
    return allowedMethod(method, this.#context.traits.probeRecords, this.#context.clock.now());
  }

  async #probe(prompted: boolean): Promise<Finding> {
    const { traits, clock } = this.#context;
    const { heard } = this.#rpc;
    const callErred = this.#callErred;
    this.#callErred = false;
    this.#lastProbeAt = clock.now();
    if (callErred) this.#lastErrorCheckAt = clock.now();
    const sinceMessage = this.#sinceLastMessage();
    sinceMessage.wanted = false;
    if (sinceMessage.misses === 0) this.#style = traits.probe;
    const finding = await this.#find(probeMethod(this.#style, sinceMessage.misses), prompted, callErred);
    this.#inFlight = undefined;
    if (this.#running) this.#record(finding, heard);
    this.#tick();
    return finding;
  }

  #record(finding: Finding, heardBefore: number): void {
    const { traits, settings, clock } = this.#context;
    const sinceMessage = this.#sinceLastMessage();
    if (finding.kind !== "silent") {
      this.#events.found(finding);
      sinceMessage.misses = 0;
      return;
    }
    if (!silenceCounts(this.#style, traits.probeRecords, clock.now())) return;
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

  /** Asks with one method, and with the other too if the first can't tell whether the session is lost. */
  async #find(wanted: ProbeMethod, prompted: boolean, callErred: boolean): Promise<Finding> {
    const method = this.#allowed(wanted);
    if (!method) return ALIVE;
    const other = otherMethod(method);
    const hasOther = this.#allowed(other) === other;
    const { finding, error } = await this.#ask(method, prompted);
    if (!error)
      return hasOther && needsOtherMethod(finding, method, this.#style)
        ? (await this.#ask(other, true)).finding
        : finding;
    const { traits, clock } = this.#context;
    const usual = this.#usualError;
    const isUsual = usual !== undefined && usual.code === error.code && isStillUsual(clock.now() - usual.at);
    if (!hasOther || judgeError({ ...error, isUsual, callErred }) !== "try-other") return finding;
    const second = await this.#ask(other, true);
    if (second.error && renewsUnproven([error.code, second.error.code], traits.errsOnEveryProbe ?? false)) {
      traits.errsOnEveryProbe = true;
      return second.error.expiry;
    }
    if (second.finding.kind === "alive") this.#usualError = { code: error.code, at: clock.now() };
    // A ping that errs still shows life, and costs less than a listing.
    if (method === "native") traits.probe = this.#style;
    // The server has just answered, so the silence of the second probe says nothing.
    return second.finding.kind === "silent" ? finding : second.finding;
  }

  async #ask(method: ProbeMethod, prompted: boolean): Promise<Asked> {
    const { clock, settings, traits } = this.#context;
    const rpc = this.#rpc;
    const native = rpc.era === "modern" ? "server/discover" : "ping";
    const name = method === "native" ? native : probeListing(this.#context);
    const deadline = clock.now() + settings.probeTimeout;
    const limit = timeoutFault("No answer to a probe", "probeTimeout", settings.probeTimeout);
    this.#blame.sent({ method, name, prompted, afterMiss: this.#sinceLastMessage().misses > 0 });
    const { answer, failure } = await rpc.request(name, Body.EMPTY, limit);
    const code = answer?.error && readError(answer.error).code;
    const erred = answer?.error !== undefined && this.#mayBeLostSession(code);
    this.#blame.finished(failure, erred);
    if (failure) return { finding: findingOf(failure, rpc.transport?.hasSession ?? false, clock.now() - deadline) };
    if (!erred) {
      traits.probe = { method, proven: true };
      traits.errsOnEveryProbe = false;
      return { finding: ALIVE };
    }
    const workedBefore = rpc.dispatched.has(name);
    const message = `The server no longer knows the session: it answered ${name} with error ${code}`;
    const lost = { fault: { kind: "session-expired", status: 200, message }, delivery: "unknown" } as const;
    const expiry: Finding = { kind: "expired", failure: lost };
    return { finding: workedBefore ? expiry : ALIVE, error: { code, workedBefore, expiry } };
  }
}
