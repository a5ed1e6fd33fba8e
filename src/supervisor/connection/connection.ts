import { DeadlineTimer } from "../../base/deadline-timer.ts";
import type { Cause, Fault, Phase } from "../../lifecycle/cause.ts";
import { standingAfter } from "../../lifecycle/old-sessions.ts";
import { endsUnderCalls } from "../../lifecycle/probes.ts";
import { isCausedByCall } from "../../lifecycle/replay.ts";
import { mayFinish } from "../../lifecycle/silence.ts";
import type { ConnectionEvent } from "../../lifecycle/state.ts";
import type { ServerIdentity } from "../../protocol/server-identity.ts";
import { Lister } from "../catalog/lister.ts";
import { timeoutFault, toCause } from "../pool/causes.ts";
import type { PoolContext } from "../pool/context.ts";
import type { RestartNotices } from "../pool/restart-notices.ts";
import type { PackageStatus } from "../status.ts";
import { CallResults, type ResultsOwner } from "./call-results.ts";
import { connectionProfile } from "./client-profile.ts";
import type { Finding } from "./liveness/probe-sender.ts";
import { SilenceWatch } from "./liveness/silence-watch.ts";
import { NotificationStream } from "./notifications.ts";
import type { OldSession, OldSessions } from "./old-sessions.ts";
import { PendingCalls } from "./pending-calls.ts";
import { RpcClient, type RpcFailure } from "./rpc.ts";
import { ServerRequests } from "./server-requests.ts";
import { Startup } from "./startup.ts";

export interface ConnectionListener {
  report(event: ConnectionEvent): void;
  /** A call has left the connection. */
  freed(): void;
  throttledUntil(): number;
}

/**
 * One attempt to connect, and the calls, probes and listings on it. It reports each event to the state machine with its
 * own epoch number, and always before any caller is told.
 */
export class Connection implements ResultsOwner {
  readonly number: number;
  readonly rpc: RpcClient;
  readonly pendingCalls: PendingCalls;
  readonly lister: Lister;
  readonly notifications: NotificationStream;
  readonly serverRequests: ServerRequests;
  readonly silence: SilenceWatch;
  identity: ServerIdentity | undefined;
  /** The fault that ended the connection. No later fault replaces it. */
  ending: { readonly fault: Fault; readonly cause: Cause } | undefined;
  /** The version of the entry's launch that it was started under. */
  readonly launchVersion: number;
  /** A successor has taken over, and this connection only finishes its calls. */
  isReplaced = false;
  readonly #context: PoolContext;
  readonly #events: ConnectionListener;
  readonly #startup: Startup;
  readonly #results: CallResults;
  readonly #notices: RestartNotices;
  readonly #retirement: DeadlineTimer;
  #connected = false;
  #resumed = false;
  /** The process has been replaced, and runs on only to finish a write. */
  #retired = false;
  #blockedByCall = false;
  #closed = false;

  constructor(
    number: number,
    instance: number,
    context: PoolContext,
    oldSessions: OldSessions,
    notices: RestartNotices,
    events: ConnectionListener,
  ) {
    this.number = number;
    this.launchVersion = context.launchVersion;
    this.#context = context;
    this.#events = events;
    this.#notices = notices;
    this.#retirement = new DeadlineTimer(context.clock, events.freed);
    const rpc = new RpcClient(context.clock, connectionProfile(context), {
      request: (request, stream) => this.serverRequests.asked(request, stream),
      notification: (notification, stream) =>
        this.notifications.consume(notification) || this.serverRequests.notified(notification, stream),
      lateResponse: (id) => {
        this.pendingCalls.abandoned.answered(id);
        if (this.#retired) events.freed();
      },
      heard: (id) => this.silence.heard(id),
      ended: (fault) => {
        if (this.#retired) events.freed();
        else if (!this.#startup.mayFallBack) this.end("failed", fault);
      },
      output: (source, line) => context.log.addOutput(source, line),
      requestProbe: () => this.silence.prober.want(),
    });
    this.rpc = rpc;
    this.#results = new CallResults(this, context, notices, events.freed);
    this.pendingCalls = new PendingCalls(rpc, context, this.#results);
    this.serverRequests = new ServerRequests(rpc, instance, context, this.pendingCalls);
    this.lister = new Lister(rpc, context);
    this.silence = new SilenceWatch(rpc, context, this.pendingCalls, {
      awaitsClient: () => this.serverRequests.awaitsClient,
      throttledUntil: events.throttledUntil,
      found: (finding, prompted) => this.#found(finding, prompted),
      changed: (silence) => events.report({ type: "silence", epoch: number, silence }),
      unresponsive: (fault, last, { reason, finishes }) => {
        this.#retired = finishes;
        this.#blockedByCall = reason === "abandoned";
        this.end("failed", fault, last && last.kind !== "timeout" ? this.causeOf(last) : undefined);
      },
    });
    this.notifications = new NotificationStream(rpc, context, this.lister, this.silence.prober);
    this.#startup = new Startup(rpc, context, number, oldSessions, {
      initialized: (identity, resumed) => this.#initialized(identity, resumed),
      connected: (listingFault) => this.#connect(listingFault),
      failed: (fault) => this.end("failed", fault),
    });
  }

  get phase(): Phase {
    if (this.#closed) return "close";
    return this.#connected ? "ready" : this.#startup.phase;
  }

  get hasServed(): boolean {
    return this.#results.lastAnswered !== undefined;
  }

  /** Whether the server may have kept anything for its clients that would end with this connection. */
  get holdsState(): boolean {
    const { transport } = this.rpc;
    return this.#connected && (transport?.name !== "http" || transport.hasSession);
  }

  get package(): PackageStatus | undefined {
    return this.#startup.managed?.status;
  }

  get isRetired(): boolean {
    return this.#retired;
  }

  /** Whether a connection that has ended is still of use to a call. */
  get isNeeded(): boolean {
    if (!this.#retired) return this.pendingCalls.size > 0;
    return (
      !this.rpc.ending && mayFinish({ abandoned: this.pendingCalls.abandoned.summary, now: this.#context.clock.now() })
    );
  }

  /** HTTP responses that are still open may yet settle, though the server has refused or forgotten the connection. */
  get mayLinger(): boolean {
    return (
      this.pendingCalls.size > 0 && this.rpc.transport?.name === "http" && this.ending?.fault.kind !== "unresponsive"
    );
  }

  start(failing: boolean): void {
    this.#startup.start(failing);
  }

  /** Resolves once a probe has shown whether the connection still works. */
  probe(): Promise<unknown> {
    return this.silence.prober.probeNow();
  }

  /** Resolves once it is known, or can't soon be known, whether a request's error meant that the session is lost. */
  async checkSession(code: number | undefined): Promise<void> {
    await this.silence.prober.checkAfterError(code);
  }

  /** Has `freed` called when the writes that a retired process may be finishing run out of time. */
  awaitWrites(): void {
    this.#retirement.scheduleBy(this.pendingCalls.abandoned.summary?.writesUntil ?? -Infinity);
  }

  /** Stops upkeep's own activity on the connection: the start, probes, listings and subscriptions. Calls go on. */
  quiesce(): void {
    this.#startup.stop();
    this.silence.stop();
    this.lister.stop();
    this.notifications.stop();
  }

  /**
   * Called once. `requested` means that this is a requested stop, in which the remaining calls have had time to drain.
   */
  close(requested: boolean): Promise<void> {
    this.#closed = true;
    this.quiesce();
    this.#handOverSession();
    this.pendingCalls.stop();
    this.#retirement.clear();
    const { drainTimeout } = this.#context.settings;
    const cutShort = timeoutFault("The server was stopped, and the call did not end", "drainTimeout", drainTimeout);
    const closed = this.rpc.close(requested && !this.ending, requested ? cutShort : (this.ending?.fault ?? cutShort));
    this.serverRequests.stop();
    return this.#startup.managed?.close(closed) ?? closed;
  }

  #handOverSession(): void {
    this.#startup.handOverSession({
      standing: standingAfter(this.ending?.fault),
      clients: this.pendingCalls.clients(),
    });
  }

  async #initialized(identity: ServerIdentity, resumed: OldSession | undefined): Promise<Fault | undefined> {
    this.#resumed = resumed !== undefined;
    if (resumed) this.pendingCalls.inherit(resumed.clients);
    this.identity = identity;
    this.#context.catalog.identify(identity);
    this.notifications.start();
    const listingFault = await this.lister.start();
    await this.serverRequests.rootsDelivered();
    return listingFault;
  }

  #connect(listingFault: Fault | undefined): void {
    const cause = listingFault && this.causeOf(listingFault);
    this.#connected = true;
    this.#notices.connected(this.holdsState, this.#resumed);
    this.silence.start();
    this.#events.report({ type: "connected", epoch: this.number });
    if (cause) this.#events.report({ type: "call-failed", epoch: this.number, cause });
  }

  causeOf(fault: Fault, previous?: Cause): Cause {
    if (fault === this.ending?.fault) return this.ending.cause;
    if (!this.#connected) return this.#startup.causeOf(fault);
    return toCause(this.#context, fault, this.phase, this.number, previous);
  }

  firstAnswered(): void {
    this.#startup.managed?.served();
  }

  reportCallFailure(fault: Fault): Cause {
    const cause = this.causeOf(fault);
    this.#events.report({ type: "call-failed", epoch: this.number, cause });
    return cause;
  }

  end(type: "failed" | "expired", fault: Fault, previous?: Cause): Cause {
    const cause = this.causeOf(fault, previous);
    if (this.ending) return cause;
    this.ending = { fault, cause };
    this.#handOverSession();
    this.silence.prober.ended(fault, this.pendingCalls.size > 0);
    this.#startup.managed?.failed(cause, this.hasServed, this.silence.aliveUntil);
    if (this.holdsState && !this.isReplaced) this.#notices.ended(cause);
    const { sole } = this.pendingCalls;
    const { lastAnswered } = this.#results;
    const soleCall = sole && {
      isReplay: sole.call.crash !== undefined,
      hasWorked: lastAnswered !== undefined && lastAnswered.tool === sole.tool,
    };
    const facts = {
      aliveUntil: this.silence.aliveUntil,
      busy: this.pendingCalls.size > 0,
      byCall: this.#blockedByCall || isCausedByCall(fault, soleCall),
      mayFinish: this.#retired,
      served: this.hasServed,
      random: this.#context.runtime.random(),
    };
    this.#events.report({ type, epoch: this.number, cause, ...facts });
    return cause;
  }

  expire({ fault, status = 0 }: RpcFailure): Cause {
    const forgotten =
      fault.kind !== "unauthorized" && fault.kind !== "session-expired" && this.rpc.transport?.hasSession;
    const message = `The server no longer knows the session (HTTP ${status})`;
    return this.end("expired", forgotten ? { kind: "session-expired", status, message } : fault);
  }

  #found(finding: Finding, prompted: boolean): void {
    if (finding.kind === "throttled") this.reportCallFailure(finding.failure.fault);
    if (finding.kind !== "gone" && finding.kind !== "expired") return;
    if (this.pendingCalls.size > 0 && !endsUnderCalls(finding, prompted, this.mayLinger)) return;
    if (finding.kind === "gone") this.end("failed", finding.failure.fault);
    else this.expire(finding.failure);
  }
}
