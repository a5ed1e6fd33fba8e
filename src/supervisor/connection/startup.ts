import type { Timer } from "../../base/clock.ts";
import { type Cause, type Fault, FaultError, faultOf, type Phase } from "../../lifecycle/cause.ts";
import { fallbackAfter, rankFaults } from "../../lifecycle/eras.ts";
import { type Era, MODERN_VERSION } from "../../protocol/eras.ts";
import type { ServerIdentity } from "../../protocol/server-identity.ts";
import type { TransportName } from "../../transports/name.ts";
import { timeoutFault, toCause } from "../pool/causes.ts";
import type { PoolContext } from "../pool/context.ts";
import { loadTransports, type Open } from "../runtime.ts";
import { Handshake } from "./handshake.ts";
import type { RpcClient } from "./rpc.ts";

export interface StartupEvents {
  /**
   * Called after the handshake. Resolves after the first listing, to its fault if it failed without failing the start.
   */
  initialized(identity: ServerIdentity): Promise<Fault | undefined>;
  connected(listingFault: Fault | undefined): void;
  failed(fault: Fault): void;
}

/**
 * More stderr than this after a refused `server/discover` is assumed to be about it, and is kept out of later causes.
 */
const DISCOVER_NOISE_SIZE = 2_000;

interface Plan {
  readonly transport: TransportName;
  readonly era: Era | "auto";
}

/** The transport that a server is tried on first. */
export function transportOf({ launch, traits }: PoolContext): TransportName | undefined {
  if (launch.kind === "broken") return undefined;
  return launch.kind === "command" ? "stdio" : (launch.transport ?? (traits.sse ? "sse" : "http"));
}

/** Brings one connection up: spawn, handshake, one fallback and the first listing, all under one `startTimeout`. */
export class Startup {
  phase: Phase = "spawn";
  readonly #rpc: RpcClient;
  readonly #context: PoolContext;
  readonly #epoch: number;
  readonly #events: StartupEvents;
  #causeBeforeFallback: Cause | undefined;
  #leaveGate: (() => void) | undefined;
  #timer: Timer | undefined;
  #ended = false;

  constructor(rpc: RpcClient, context: PoolContext, epoch: number, events: StartupEvents) {
    this.#rpc = rpc;
    this.#context = context;
    this.#epoch = epoch;
    this.#events = events;
  }

  /** Whether the transport may end now without failing the start, because a fallback may follow. */
  get mayFallBack(): boolean {
    return !this.#ended && (this.phase === "discover" || this.phase === "initialize");
  }

  /** `failing` means that the attempts before this one failed too. */
  start(failing: boolean): void {
    this.#run(failing).then(
      (listingFault) => this.#end(() => this.#events.connected(listingFault)),
      (error) => this.#end(() => this.#events.failed(this.#context.login.explainStart(faultOf(error)))),
    );
  }

  stop(): void {
    this.#ended = true;
    this.#timer?.cancel();
    this.#leaveGate?.();
  }

  /** The cause for a fault during the start, combined with the fault that prompted a fallback, if any. */
  causeOf(fault: Fault): Cause {
    const cause = toCause(this.#context, fault, fault.kind === "spawn-failed" ? "spawn" : this.phase, this.#epoch);
    const earlier = this.#causeBeforeFallback;
    if (!earlier || (earlier.phase === cause.phase && earlier.message === cause.message)) return cause;
    const [winner, previous] = rankFaults(earlier, cause);
    return { ...winner, previous };
  }

  #end(report: () => void): void {
    if (this.#ended) return;
    this.stop();
    report();
  }

  async #run(failing: boolean): Promise<Fault | undefined> {
    const { launch, runtime, settings, clock, gate, traits, login } = this.#context;
    if (launch.kind === "broken") throw new FaultError({ kind: "config", message: launch.message, hint: launch.hint });
    const openPlain = await (runtime.load ?? loadTransports)(launch);
    const credentials = await login.credentials();
    const open: Open = (transport, options, events) => openPlain(transport, { ...options, credentials }, events);
    if (launch.kind === "command" && !this.#ended) {
      await new Promise<void>((enter) => {
        this.#leaveGate = gate.enter(failing, enter);
      });
    }
    if (this.#ended) return undefined;
    this.#timer = clock.after(settings.startTimeout, () => this.#end(() => this.#events.failed(this.#timedOut())));

    const clientEra = this.#rpc.profile.protocolVersion === MODERN_VERSION ? "modern" : "legacy";
    const { identity, discovered } = await this.#handshake(
      open,
      { transport: transportOf(this.#context) ?? "stdio", era: runtime.speaksBothEras ? clientEra : settings.era },
      true,
    );
    if (this.#ended) return undefined;
    // If the transport ended with the handshake's last answer, no request failed, so nothing has reported it yet.
    if (this.#rpc.ending) throw new FaultError(this.#rpc.ending);
    this.phase = "catalog";
    this.#causeBeforeFallback = undefined;
    const listingFault = await this.#events.initialized(identity);
    const { transport } = this.#rpc;
    if (identity.era === "legacy" && !this.#ended) {
      // A late answer to `server/discover` would have arrived by now, so the era can be remembered.
      traits.era ??= "legacy";
      if (discovered && (transport?.stderrTail().length ?? 0) > DISCOVER_NOISE_SIZE) transport?.clearStderrTail();
    }
    return listingFault;
  }

  async #handshake(
    open: Open,
    plan: Plan,
    mayFallBack: boolean,
  ): Promise<{ identity: ServerIdentity; discovered: boolean }> {
    const { clock, redact, settings, traits } = this.#context;
    const { maxMessageSize, closeTimeout } = settings;
    const { secureContexts } = this.#context.runtime;
    const options = { clock, redact, maxMessageSize, closeTimeout, secureContexts };
    this.#rpc.open((events) => open(plan.transport, options, events));
    const handshake = new Handshake(this.#rpc, this.#context, {
      entered: (phase) => {
        this.phase = phase;
      },
      fallingBack: (fault) => this.#noteFallback(fault),
    });
    try {
      const identity = await handshake.run(plan.transport === "sse" ? "legacy" : plan.era);
      traits.sse = plan.transport === "sse";
      return { identity, discovered: handshake.discovered };
    } catch (error) {
      const fault = faultOf(error);
      const fallback = mayFallBack && !this.#ended ? this.#fallback(plan, handshake, fault) : undefined;
      if (!fallback) throw error;
      this.#noteFallback(fault);
      await this.#rpc.close(false, fault);
      if (this.#ended) throw error;
      return this.#handshake(open, fallback, false);
    }
  }

  #fallback(plan: Plan, handshake: Handshake, fault: Fault): Plan | undefined {
    const { launch, traits } = this.#context;
    const fallback = fallbackAfter({
      transport: plan.transport,
      fault,
      eraIsFixed: plan.era !== "auto",
      transportIsFixed: launch.kind === "url" && launch.transport !== undefined,
      exposedToDiscover: handshake.exposedToDiscover,
      initializeStatus: handshake.initializeStatus,
    });
    if (fallback === "legacy-era") return { ...plan, era: "legacy" };
    if (fallback === "http") {
      // The URL no longer speaks HTTP+SSE, so what was learned about the server is out of date.
      traits.sse = false;
      traits.era = undefined;
    }
    return fallback && { ...plan, transport: fallback };
  }

  #noteFallback(fault: Fault): void {
    this.#causeBeforeFallback = toCause(this.#context, fault, this.phase, this.#epoch);
  }

  #timedOut(): Fault {
    const stderr = this.#rpc.transport?.stderrTail();
    return {
      ...timeoutFault("The server did not start", "startTimeout", this.#context.settings.startTimeout),
      ...(stderr && { stderr }),
    };
  }
}
