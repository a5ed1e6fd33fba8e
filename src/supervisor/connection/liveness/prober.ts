import { within } from "../../../base/clock.ts";
import { DeadlineTimer } from "../../../base/deadline-timer.ts";
import type { Fault } from "../../../lifecycle/cause.ts";
import { probesAllowedAt, silenceCounts } from "../../../lifecycle/fatal-probes.ts";
import {
  cautiousMethod,
  errorCheckSpacing,
  FIRST_STYLE,
  isUnresponsive,
  maySignalLostSession,
  probeDueAt,
  probeMethod,
  showsSilence,
} from "../../../lifecycle/probes.ts";
import type { PoolContext } from "../../pool/context.ts";
import type { RpcClient } from "../rpc.ts";
import { type Finding, type Probe, ProbeSender, probeListing } from "./probe-sender.ts";

export interface ProberEvents {
  /** Whether the server may be working on a call, wanted or not. */
  hasCalls(): boolean;
  /** Whether something other than a freeze may explain the server's silence. */
  isExcused(): boolean;
  /** Whether the server waits for a client's answer. One that reads a line at a time would take a probe for it. */
  awaitsClient(): boolean;
  /** The end of the server's Retry-After. */
  throttledUntil(): number;
  sent(): void;
  /** `prompted` means that the probe was to explain a failure. `counts` is false if the server may just ignore it. */
  finished(finding: Finding, circumstances: { prompted: boolean; counts: boolean }): void;
  /** `last` is what became of the last probe. */
  unresponsive(last: Fault): void;
}

/** How often a probe that is held back checks whether it may be sent. */
const RECHECK_MS = 1_000;
/** The longest that an error is held back while a probe checks the session. */
const ERROR_HOLD_MS = 1_000;

const NOTHING_YET = { unanswered: 0, misses: 0, wanted: false, silent: false, askedEnough: false };

/** Times the probes of one connection, and counts their misses, as lifecycle/probes.ts decides. */
export class Prober {
  readonly #rpc: RpcClient;
  readonly #context: PoolContext;
  readonly #events: ProberEvents;
  readonly #timer: DeadlineTimer;
  readonly #sender: ProbeSender;
  #running = false;
  #inFlight: Promise<Finding> | undefined;
  #lastProbeAt = -Infinity;
  /** What has happened since the server's message number `heard`. Its next message resets it. */
  #sinceMessage = { ...NOTHING_YET, heard: -1 };
  /**
   * A copy of the server's probe style, kept through a run of misses because other instances may change the original.
   */
  #style = FIRST_STYLE;
  /** A call has been answered with an error since the last probe. */
  #callErred = false;
  #lastErrorCheckAt = -Infinity;

  constructor(rpc: RpcClient, context: PoolContext, events: ProberEvents) {
    this.#rpc = rpc;
    this.#context = context;
    this.#events = events;
    this.#sender = new ProbeSender(rpc, context);
    this.#timer = new DeadlineTimer(context.clock, () => this.#tick());
  }

  /** The probes that have brought no sign of life since the server's last message. */
  get unanswered(): number {
    return this.#sinceLastMessage().unanswered;
  }

  /** The last of them ran out of time. It was not refused, nor cut off. */
  get isSilent(): boolean {
    return this.#sinceLastMessage().silent;
  }

  /** It is silent to more than a method that it may just ignore. */
  get isSurelySilent(): boolean {
    return this.isSilent && (this.#style.proven || this.#sinceLastMessage().askedEnough);
  }

  /** Both methods have harmed the server, so no probe may be sent for now. */
  get isBanned(): boolean {
    return this.#context.clock.now() < probesAllowedAt(this.#context.traits.probeRecords);
  }

  get awaitsAnswer(): boolean {
    return this.#inFlight !== undefined || this.unanswered > 0;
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
    this.#sender.ended(fault, busy);
  }

  /** Asks for one probe soon, because a request has failed. */
  want(): void {
    this.#sinceLastMessage().wanted = true;
    this.#tick();
  }

  /** Probes ahead of time, unless a probe is out already or none may be sent yet. */
  checkLife(): void {
    const isAllowed = this.#running && this.#context.clock.now() >= this.#notBefore;
    if (isAllowed && !this.awaitsAnswer) void this.probeNow(false);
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
    if (!this.#sender.mayBeLostSession(code)) return undefined;
    this.#callErred = true;
    this.#tick();
    return this.#inFlight && maySignalLostSession(code)
      ? within(this.#context.clock, ERROR_HOLD_MS, this.#inFlight)
      : undefined;
  }

  /** The server may have asked for a pause, or both methods may be banned. */
  get #notBefore(): number {
    return Math.max(this.#events.throttledUntil(), probesAllowedAt(this.#context.traits.probeRecords));
  }

  #sinceLastMessage() {
    const { heard } = this.#rpc;
    if (this.#sinceMessage.heard !== heard) this.#sinceMessage = { ...NOTHING_YET, heard };
    return this.#sinceMessage;
  }

  #tick(): void {
    if (!this.#running || this.#inFlight) return;
    const { clock, settings } = this.#context;
    const now = clock.now();
    const since = this.#sinceLastMessage();
    const timing = {
      ...since,
      lastHeardAt: this.#rpc.lastHeardAt,
      lastProbeAt: this.#lastProbeAt,
      excused: since.askedEnough && this.#events.isExcused(),
      overPipe: this.#rpc.transport?.name === "stdio",
    };
    const notBefore = this.#notBefore;
    const dueAt = Math.max(probeDueAt(timing, settings), notBefore);
    const errorCheckDueAt = this.#lastErrorCheckAt + errorCheckSpacing(this.#sender.needsListing);
    const checkAt = this.#callErred ? Math.max(errorCheckDueAt, notBefore) : Infinity;
    const recheckAt = now + Math.min(RECHECK_MS, settings.probeInterval);
    if (now >= checkAt || (now >= dueAt && !this.#events.awaitsClient()))
      void this.probeNow(since.wanted || this.#callErred);
    else if (now >= dueAt) this.#timer.scheduleBy(recheckAt);
    else this.#timer.scheduleBy(Math.min(dueAt, checkAt, timing.excused ? recheckAt : Infinity));
  }

  async #probe(prompted: boolean): Promise<Finding> {
    const { heard } = this.#rpc;
    const probe = this.#prepare(prompted);
    this.#events.sent();
    const finding = await this.#sender.find(probe);
    this.#inFlight = undefined;
    if (this.#running) this.#record(probe, finding, this.#rpc.heard !== heard);
    this.#tick();
    return finding;
  }

  #prepare(prompted: boolean): Probe {
    const { traits, clock, launch } = this.#context;
    const callErred = this.#callErred;
    const since = this.#sinceLastMessage();
    this.#callErred = since.wanted = false;
    this.#lastProbeAt = clock.now();
    if (callErred) this.#lastErrorCheckAt = clock.now();
    if (since.unanswered === 0) {
      this.#style = traits.probe;
      this.#sender.dropOverdue();
    }
    const style = this.#style;
    // Checking a session after a failure may take both methods.
    const isCautious = this.#events.hasCalls() && !(prompted && launch.kind === "url");
    const { era, dispatched } = this.#rpc;
    const method = isCautious
      ? cautiousMethod(style, era, dispatched.has(probeListing(this.#context)))
      : probeMethod(style, since.unanswered);
    return { method, style, prompted, callErred, isCautious, afterMiss: since.unanswered > 0 };
  }

  #record({ style, prompted, isCautious }: Probe, finding: Finding, heard: boolean): void {
    const { traits, settings, clock } = this.#context;
    const since = this.#sinceLastMessage();
    const counts = silenceCounts(style, traits.probeRecords, clock.now());
    if (finding.kind !== "silent") {
      Object.assign(since, NOTHING_YET, { wanted: since.wanted });
    } else if (counts && showsSilence(finding.lateBy, heard)) {
      since.unanswered++;
      since.silent = finding.fault.kind === "timeout";
      since.askedEnough = isCautious || since.unanswered > 1;
      since.misses = this.#events.isExcused() ? 0 : since.misses + 1;
    }
    this.#events.finished(finding, { prompted, counts });
    if (finding.kind !== "silent" || !this.#running || !isUnresponsive(since.misses, style, settings)) return;
    // The restarted server may be another version, which answers other probes.
    traits.probe = FIRST_STYLE;
    this.#events.unresponsive(finding.fault);
  }
}
