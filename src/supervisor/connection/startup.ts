import type { Timer } from "../../base/clock.ts";
import { type Cause, type Fault, FaultError, faultOf, type Phase } from "../../lifecycle/cause.ts";
import type { ServerIdentity } from "../../protocol/server-identity.ts";
import { timeoutFault, toCause } from "../pool/causes.ts";
import type { PoolContext } from "../pool/context.ts";
import { loadTransports } from "../runtime.ts";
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

/** More stderr than this after a refused opening is assumed to be about it, and is kept out of later causes. */
const REFUSAL_NOISE_SIZE = 2_000;

/** Brings one connection up: spawn, handshake with its fallbacks, and the first listing, all under one `startTimeout`. */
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
      (error) => this.#fail(this.#context.login.explainStart(faultOf(error))),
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
    const previous = this.#causeBeforeFallback;
    return previous ? { ...cause, previous } : cause;
  }

  #end(report: () => void): void {
    if (this.#ended) return;
    this.stop();
    report();
  }

  #fail(fault: Fault): void {
    this.#end(() => {
      // What was remembered of the handshake may be why the start failed.
      const { traits } = this.#context;
      traits.eras = traits.reduced = undefined;
      this.#events.failed(fault);
    });
  }

  async #run(failing: boolean): Promise<Fault | undefined> {
    const { launch, runtime, settings, clock, gate, login } = this.#context;
    if (launch.kind === "broken") throw new FaultError({ kind: "config", message: launch.message, hint: launch.hint });
    const open = await (runtime.load ?? loadTransports)(launch);
    const credentials = await login.credentials();
    if (launch.kind === "command" && !this.#ended) {
      await new Promise<void>((enter) => {
        this.#leaveGate = gate.enter(failing, enter);
      });
    }
    if (this.#ended) return undefined;
    this.#timer = clock.after(settings.startTimeout, () => this.#fail(this.#timedOut()));

    const { redact } = this.#context;
    const { maxMessageSize, closeTimeout } = settings;
    const options = {
      clock,
      redact,
      maxMessageSize,
      closeTimeout,
      credentials,
      cookies: this.#context.cookies,
      secureContexts: runtime.secureContexts,
    };
    const handshake = new Handshake(this.#rpc, this.#context, {
      hasEnded: () => this.#ended,
      open: (transport) => this.#rpc.open((events) => open(transport, options, events)),
      entered: (phase) => {
        this.phase = phase;
      },
      fellBack: (from) => {
        this.#causeBeforeFallback = from && toCause(this.#context, from.fault, from.phase, this.#epoch);
      },
    });
    const identity = await handshake.run();
    if (this.#ended) return undefined;
    // If the transport ended with the handshake's last answer, no request failed, so nothing has reported it yet.
    if (this.#rpc.ending) throw new FaultError(this.#rpc.ending);
    this.phase = "catalog";
    const listingFault = await this.#events.initialized(identity);
    const { transport } = this.#rpc;
    if (handshake.neededFallback && (transport?.stderrTail().length ?? 0) > REFUSAL_NOISE_SIZE)
      transport?.clearStderrTail();
    return listingFault;
  }

  #timedOut(): Fault {
    const stderr = this.#rpc.transport?.stderrTail();
    return {
      ...timeoutFault("The server did not start", "startTimeout", this.#context.settings.startTimeout),
      ...(stderr && { stderr }),
    };
  }
}
