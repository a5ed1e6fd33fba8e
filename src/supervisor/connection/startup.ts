import type { Timer } from "../../base/clock.ts";
import { type Cause, type Fault, FaultError, faultOf, type Phase } from "../../lifecycle/cause.ts";
import { isTransportMismatch, rank } from "../../lifecycle/failure-class.ts";
import { type Era, MODERN_VERSION } from "../../protocol/eras.ts";
import type { TransportName } from "../../transports/name.ts";
import { stamp, timeoutFault } from "../pool/causes.ts";
import type { ServerSite, Site } from "../pool/context.ts";
import { loadTransports, type Open } from "../runtime.ts";
import { Handshake, type Identity } from "./handshake.ts";
import type { Link } from "./rpc.ts";

export interface AttemptEvents {
  /** The handshake is done. Resolves once the first listing is, to a fault that does not keep the server down. */
  greeted(identity: Identity): Promise<Fault | undefined>;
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
export function transportOf({ launch, memory }: ServerSite): TransportName | undefined {
  if (launch.kind === "broken") return undefined;
  return launch.kind === "command" ? "stdio" : (launch.transport ?? (memory.sse ? "sse" : "http"));
}

/** Brings one connection up: spawn, handshake, one fallback and the first listing, all under one `startTimeout`. */
export class Attempt {
  phase: Phase = "spawn";
  readonly #link: Link;
  readonly #site: Site;
  readonly #epoch: number;
  readonly #events: AttemptEvents;
  #passedOver: Cause | undefined;
  #leaveGate: (() => void) | undefined;
  #timer: Timer | undefined;
  #over = false;

  constructor(link: Link, site: Site, epoch: number, events: AttemptEvents) {
    this.#link = link;
    this.#site = site;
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
      (error) => this.#end(() => this.#events.failed(this.#site.login.explainStart(faultOf(error)))),
    );
  }

  stop(): void {
    this.#over = true;
    this.#timer?.cancel();
    this.#leaveGate?.();
  }

  /** The cause for a fault met on the way, with whatever a fallback had passed over. */
  causeOf(fault: Fault): Cause {
    const cause = stamp(this.#site, fault, fault.kind === "spawn-failed" ? "spawn" : this.phase, this.#epoch);
    const earlier = this.#passedOver;
    if (!earlier || (earlier.phase === cause.phase && earlier.message === cause.message)) return cause;
    const [winner, previous] = rank(earlier, cause);
    return { ...winner, previous };
  }

  #end(report: () => void): void {
    if (this.#over) return;
    this.stop();
    report();
  }

  async #run(failing: boolean): Promise<Fault | undefined> {
    const { launch, runtime, settings, clock, gate, memory, login } = this.#site;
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

    const clientEra = this.#link.profile.protocolVersion === MODERN_VERSION ? "modern" : "legacy";
    const { identity, discovered } = await this.#greet(
      open,
      { transport: transportOf(this.#site) ?? "stdio", era: runtime.speaksBothEras ? clientEra : settings.era },
      true,
    );
    if (this.#over) return undefined;
    // An end that came with the handshake's last answer was left to the handshake, which had no more to ask.
    if (this.#link.ending) throw new FaultError(this.#link.ending);
    this.phase = "catalog";
    this.#passedOver = undefined;
    const trouble = await this.#events.greeted(identity);
    const { connection } = this.#link;
    if (identity.era === "legacy" && !this.#over) {
      // By now the server has had every chance to answer `server/discover`.
      memory.era ??= "legacy";
      if (discovered && (connection?.stderrTail().length ?? 0) > COMPLAINT_SIZE) connection?.clearStderrTail();
    }
    return trouble;
  }

  async #greet(open: Open, plan: Plan, mayFallBack: boolean): Promise<{ identity: Identity; discovered: boolean }> {
    const { clock, redact, settings, memory } = this.#site;
    const { maxMessageSize, closeTimeout } = settings;
    this.#link.open((events) => open(plan.transport, { clock, redact, maxMessageSize, closeTimeout }, events));
    const handshake = new Handshake(this.#link, this.#site, {
      entered: (phase) => {
        this.phase = phase;
      },
      passedOver: (fault) => this.#passOver(fault),
    });
    try {
      const identity = await handshake.run(plan.transport === "sse" ? "legacy" : plan.era);
      memory.sse = plan.transport === "sse";
      return { identity, discovered: handshake.discovered };
    } catch (error) {
      const fault = faultOf(error);
      const fallback = mayFallBack && !this.#over ? this.#fallback(plan, handshake, fault) : undefined;
      if (!fallback) throw error;
      this.#passOver(fault);
      await this.#link.close(false, fault);
      if (this.#over) throw error;
      return this.#greet(open, fallback, false);
    }
  }

  #fallback(plan: Plan, handshake: Handshake, fault: Fault): Plan | undefined {
    const { launch, memory } = this.#site;
    if (launch.kind !== "url") {
      const died = fault.kind === "exited" || fault.kind === "stream-closed";
      return died && plan.era === "auto" && handshake.exposedToDiscover ? { ...plan, era: "legacy" } : undefined;
    }
    if (launch.transport) return undefined;
    if (plan.transport === "http") return handshake.mismatched ? { ...plan, transport: "sse" } : undefined;
    if (fault.kind !== "protocol" && !(fault.kind === "http" && isTransportMismatch(fault.status))) return undefined;
    memory.sse = false;
    memory.era = undefined;
    return { ...plan, transport: "http" };
  }

  #passOver(fault: Fault): void {
    this.#passedOver = stamp(this.#site, fault, this.phase, this.#epoch);
  }

  #timedOut(): Fault {
    const stderr = this.#link.connection?.stderrTail();
    return {
      ...timeoutFault("The server did not start", "startTimeout", this.#site.settings.startTimeout),
      ...(stderr && { stderr }),
    };
  }
}
