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
  /** The handshake is done. Resolves once the first listing is, to a fault that does not keep the server down. */
  greeted(identity: ServerIdentity): Promise<Fault | undefined>;
  connected(trouble: Fault | undefined): void;
  failed(fault: Fault): void;
}

/** More stderr than this after a refused `server/discover` is taken for complaints about it. */
const COMPLAINT_SIZE = 2_000;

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
  #passedOver: Cause | undefined;
  #leaveGate: (() => void) | undefined;
  #timer: Timer | undefined;
  #over = false;

  constructor(rpc: RpcClient, context: PoolContext, epoch: number, events: StartupEvents) {
    this.#rpc = rpc;
    this.#context = context;
    this.#epoch = epoch;
    this.#events = events;
  }

  /** The connection may end now without ending the attempt, since a fallback may follow. */
  get mayFallBack(): boolean {
    return !this.#over && (this.phase === "discover" || this.phase === "initialize");
  }

  /** `failing`: the attempts before this one failed too. */
  start(failing: boolean): void {
    this.#run(failing).then(
      (trouble) => this.#end(() => this.#events.connected(trouble)),
      (error) => this.#end(() => this.#events.failed(this.#context.login.explainStart(faultOf(error)))),
    );
  }

  stop(): void {
    this.#over = true;
    this.#timer?.cancel();
    this.#leaveGate?.();
  }

  /** The cause for a fault met on the way, with whatever a fallback had passed over. */
  causeOf(fault: Fault): Cause {
    const cause = toCause(this.#context, fault, fault.kind === "spawn-failed" ? "spawn" : this.phase, this.#epoch);
    const earlier = this.#passedOver;
    if (!earlier || (earlier.phase === cause.phase && earlier.message === cause.message)) return cause;
    const [winner, previous] = rankFaults(earlier, cause);
    return { ...winner, previous };
  }

  #end(report: () => void): void {
    if (this.#over) return;
    this.stop();
    report();
  }

  async #run(failing: boolean): Promise<Fault | undefined> {
    const { launch, runtime, settings, clock, gate, traits, login } = this.#context;
    if (launch.kind === "broken") throw new FaultError({ kind: "config", message: launch.message, hint: launch.hint });
    const openPlain = await (runtime.load ?? loadTransports)(launch);
    const credentials = await login.credentials();
    const open: Open = (transport, options, events) => openPlain(transport, { ...options, credentials }, events);
    if (launch.kind === "command" && !this.#over) {
      await new Promise<void>((enter) => {
        this.#leaveGate = gate.enter(failing, enter);
      });
    }
    if (this.#over) return undefined;
    this.#timer = clock.after(settings.startTimeout, () => this.#end(() => this.#events.failed(this.#timedOut())));

    const clientEra = this.#rpc.profile.protocolVersion === MODERN_VERSION ? "modern" : "legacy";
    const { identity, discovered } = await this.#greet(
      open,
      { transport: transportOf(this.#context) ?? "stdio", era: runtime.speaksBothEras ? clientEra : settings.era },
      true,
    );
    if (this.#over) return undefined;
    // An end that came with the handshake's last answer was left to the handshake, which had no more to ask.
    if (this.#rpc.ending) throw new FaultError(this.#rpc.ending);
    this.phase = "catalog";
    this.#passedOver = undefined;
    const trouble = await this.#events.greeted(identity);
    const { transport: connection } = this.#rpc;
    if (identity.era === "legacy" && !this.#over) {
      // By now the server has had every chance to answer `server/discover`.
      traits.era ??= "legacy";
      if (discovered && (connection?.stderrTail().length ?? 0) > COMPLAINT_SIZE) connection?.clearStderrTail();
    }
    return trouble;
  }

  async #greet(
    open: Open,
    plan: Plan,
    mayFallBack: boolean,
  ): Promise<{ identity: ServerIdentity; discovered: boolean }> {
    const { clock, redact, settings, traits } = this.#context;
    const { maxMessageSize, closeTimeout } = settings;
    this.#rpc.open((events) => open(plan.transport, { clock, redact, maxMessageSize, closeTimeout }, events));
    const handshake = new Handshake(this.#rpc, this.#context, {
      entered: (phase) => {
        this.phase = phase;
      },
      passedOver: (fault) => this.#passOver(fault),
    });
    try {
      const identity = await handshake.run(plan.transport === "sse" ? "legacy" : plan.era);
      traits.sse = plan.transport === "sse";
      return { identity, discovered: handshake.discovered };
    } catch (error) {
      const fault = faultOf(error);
      const fallback = mayFallBack && !this.#over ? this.#fallback(plan, handshake, fault) : undefined;
      if (!fallback) throw error;
      this.#passOver(fault);
      await this.#rpc.close(false, fault);
      if (this.#over) throw error;
      return this.#greet(open, fallback, false);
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

  #passOver(fault: Fault): void {
    this.#passedOver = toCause(this.#context, fault, this.phase, this.#epoch);
  }

  #timedOut(): Fault {
    const stderr = this.#rpc.transport?.stderrTail();
    return {
      ...timeoutFault("The server did not start", "startTimeout", this.#context.settings.startTimeout),
      ...(stderr && { stderr }),
    };
  }
}
