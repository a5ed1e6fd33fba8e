import type { Timer } from "../../base/clock.ts";
import type { CommandLaunch } from "../../config/settings.ts";
import { type Cause, type Fault, FaultError, faultOf, type Phase } from "../../lifecycle/cause.ts";
import type { ServerIdentity } from "../../protocol/server-identity.ts";
import type { HttpSession, Transport, TransportEvents, TransportOptions } from "../../transports/transport.ts";
import type { ManagedStart, ManagedStartOwner } from "../managed/managed-start.ts";
import { timeoutFault, toCause } from "../pool/causes.ts";
import type { PoolContext } from "../pool/context.ts";
import { loadTransports, type Open } from "../runtime.ts";
import { Handshake } from "./handshake.ts";
import type { OldSession, OldSessions } from "./old-sessions.ts";
import type { RpcClient } from "./rpc.ts";
import { SessionRecovery } from "./session-recovery.ts";

export interface StartupEvents {
  /**
   * Called after the handshake. Resolves after the first listing, to its fault if it failed without failing the start.
   */
  initialized(identity: ServerIdentity, resumed: OldSession | undefined): Promise<Fault | undefined>;
  connected(listingFault: Fault | undefined): void;
  failed(fault: Fault): void;
}

type SessionFacts = Pick<OldSession, "standing" | "clients">;

/** More stderr than this after a refused opening is assumed to be about it, and is kept out of later causes. */
const REFUSAL_NOISE_SIZE = 2_000;

/** Only an entry that may have a launcher loads the code for managed installs. */
const MAY_BE_LAUNCHER = /(?:^|[\\/])(?:np[mx]|uvx?|cmd)(?:\.cmd|\.exe)?$/i;

const ignore = () => {};

/** Deletes a session over a transport of its own. Resolves to whether the server answered. */
async function deleteSession(open: Open, options: TransportOptions, session: HttpSession): Promise<boolean> {
  const events = { message: ignore, failed: ignore, ended: ignore, requestProbe: ignore, output: ignore };
  const transport = open("http", { ...options, session }, events);
  await transport.close(true);
  return transport.session === undefined;
}

/** Brings one connection up: spawn, handshake with its fallbacks, and the first listing, all under one `startTimeout`. */
export class Startup {
  phase: Phase = "spawn";
  /** Set for an entry whose package upkeep may install. */
  managed: ManagedStart | undefined;
  readonly #rpc: RpcClient;
  readonly #context: PoolContext;
  readonly #epoch: number;
  readonly #events: StartupEvents;
  readonly #oldSessions: OldSessions;
  /** How the server is reached, from the handshake until its session is handed over. */
  #route: { url: string; open: Open; options: TransportOptions; handshake: Handshake } | undefined;
  #causeBeforeFallback: Cause | undefined;
  #leaveGate: (() => void) | undefined;
  #timer: Timer | undefined;
  /** Ends the commands that supply the entry's secrets. */
  #reading: AbortController | undefined;
  #ended = false;

  constructor(rpc: RpcClient, context: PoolContext, epoch: number, oldSessions: OldSessions, events: StartupEvents) {
    this.#oldSessions = oldSessions;
    this.#rpc = rpc;
    this.#context = context;
    this.#epoch = epoch;
    this.#events = events;
  }

  /** Whether the transport may end now without failing the start, because a fallback may follow. */
  get mayFallBack(): boolean {
    return (
      !this.#ended && (this.phase === "discover" || this.phase === "initialize" || this.managed?.isChoosing === true)
    );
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
    this.#reading?.abort();
    this.#leaveGate?.();
  }

  /** The connection is over, and its session, if it has one, is kept to be resumed or deleted. */
  handOverSession(facts: SessionFacts): void {
    const old = this.#sessionOf(facts);
    this.#route = undefined;
    this.#rpc.transport?.keepSession?.();
    if (old) this.#oldSessions.keep(old);
  }

  /** The cause for a fault during the start, combined with the fault that prompted a fallback, if any. */
  causeOf(fault: Fault): Cause {
    const cause = toCause(this.#context, fault, fault.kind === "spawn-failed" ? "spawn" : this.phase, this.#epoch);
    const previous = this.#causeBeforeFallback;
    return previous ? { ...cause, previous } : cause;
  }

  #sessionOf(facts: SessionFacts): OldSession | undefined {
    const { transport, ids } = this.#rpc;
    const session = transport?.session;
    if (!this.#route || !session) return undefined;
    const { url, open, options, handshake } = this.#route;
    const { identity } = handshake;
    // A session that was only being tried is kept already.
    if (!identity && session.id === this.#oldSessions.latest?.session.id) return undefined;
    const isInitialized = this.phase === "catalog";
    return {
      ...facts,
      session,
      url,
      identity,
      isInitialized,
      ids,
      delete: () => deleteSession(open, options, session),
    };
  }

  #open(connect: (events: TransportEvents) => Transport): void {
    // A refused opening may have left a session, and its DELETE may have got no answer.
    const left = this.#sessionOf({ standing: "replaceable", clients: new Set() });
    if (left) void this.#oldSessions.discard(left);
    this.#rpc.open(connect);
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
    const { config, runtime, settings, clock, gate, login, secrets, log } = this.#context;
    if (config.readAgain) this.#reading = new AbortController();
    const launch = this.#reading ? await secrets.read(this.#reading.signal) : config.launch;
    if (this.#ended) return undefined;
    if (launch.kind === "broken") throw new FaultError({ kind: "config", message: launch.message, hint: launch.hint });
    const load = runtime.load ?? loadTransports;
    const open = await load(launch);
    const credentials = secrets.renewing(launch, await login.credentials(launch), (problem) =>
      log.warn(this.#context.redact(problem)),
    );
    const url = launch.kind === "url" ? launch.url : undefined;
    if (this.#oldSessions.latest && !this.#ended) await this.#oldSessions.prepare(url);
    if (launch.kind === "command" && !this.#ended) {
      await new Promise<void>((enter) => {
        this.#leaveGate = gate.enter(failing, enter);
      });
    }
    if (this.#ended) return undefined;
    this.#timer = clock.after(settings.startTimeout, () => this.#fail(login.explainTimeout(this.#timedOut())));

    const { redact } = this.#context;
    const { maxMessageSize, closeTimeout, keepDetached } = settings;
    const options = {
      clock,
      redact,
      maxMessageSize,
      closeTimeout,
      keepDetached,
      credentials,
      cookies: this.#context.cookies,
      secureContexts: runtime.secureContexts,
    };
    const recovery = new SessionRecovery(this.#rpc, this.#context, this.#oldSessions, {
      hasEnded: () => this.#ended,
      open: (session) => {
        this.phase = "initialize";
        this.#open((events) => open("http", { ...options, session }, events));
      },
    });
    let neededFallback = false;
    const shakeHands = async (opener: Open, hasEnded: () => boolean) => {
      const handshake = new Handshake(this.#rpc, this.#context, recovery, {
        hasEnded,
        open: (transport) => this.#open((events) => opener(transport, options, events)),
        entered: (phase) => {
          this.phase = phase;
        },
        fellBack: (from) => {
          this.#causeBeforeFallback = from && toCause(this.#context, from.fault, from.phase, this.#epoch);
        },
      });
      if (url !== undefined) this.#route = { url, open, options, handshake };
      const accepted = await handshake.run();
      neededFallback = handshake.neededFallback;
      return accepted;
    };
    const home = settings.managedInstall ? runtime.home : undefined;
    const identity = await (home !== undefined && launch.kind === "command" && MAY_BE_LAUNCHER.test(launch.command)
      ? this.#startManaged(launch, home, async (chosen, isOver) => shakeHands(await load(chosen), isOver))
      : shakeHands(open, () => this.#ended));
    if (this.#ended) return undefined;
    // If the transport ended with the handshake's last answer, no request failed, so nothing has reported it yet.
    if (this.#rpc.ending) throw new FaultError(this.#rpc.ending);
    this.phase = "catalog";
    if (this.#oldSessions.latest) await recovery.afterAcceptance();
    if (this.#ended) return undefined;
    const listingFault = await this.#events.initialized(identity, recovery.resumed);
    const { transport } = this.#rpc;
    if (neededFallback && (transport?.stderrTail().length ?? 0) > REFUSAL_NOISE_SIZE) transport?.clearStderrTail();
    return listingFault;
  }

  async #startManaged(launch: CommandLaunch, home: string, handshake: ManagedStartOwner["handshake"]) {
    const { ManagedStart } = await import("../managed/managed-start.ts");
    const owner = { handshake, hasEnded: () => this.#ended, causeOf: (fault: Fault) => this.causeOf(fault) };
    // A connection that has been closed meanwhile would never close it.
    if (this.#ended) throw new FaultError({ kind: "stopped", message: "The start was given up" });
    this.managed = new ManagedStart(this.#rpc, this.#context, owner);
    return this.managed.run(launch, home);
  }

  #timedOut(): Fault {
    const installing = this.managed?.installing;
    const what = installing ? `${installing} was not installed` : "The server did not start";
    const stderr = this.#rpc.transport?.stderrTail();
    return {
      ...timeoutFault(what, "startTimeout", this.#context.settings.startTimeout),
      ...(stderr && { stderr }),
    };
  }
}
