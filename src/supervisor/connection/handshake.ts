import { within } from "../../base/clock.ts";
import { type Fault, FaultError, type Phase } from "../../lifecycle/cause.ts";
import {
  decisiveRefusal,
  erasAfter,
  firstOpening,
  type HandshakeRules,
  nextOpening,
  type Opening,
  OVERLAP_WAIT_MS,
  type OverlapOutcome,
  otherEraOpening,
  previousRefusal,
  type Refusal,
  reopensAfterOverlap,
  silenceLimit,
  WORK_WINDOW_MS,
  waitsLonger,
} from "../../lifecycle/eras.ts";
import { showsWork } from "../../lifecycle/silence.ts";
import { LATEST_LEGACY_VERSION, LEGACY_VERSIONS, MODERN_VERSION } from "../../protocol/eras.ts";
import type { ServerIdentity } from "../../protocol/server-identity.ts";
import type { TransportName } from "../../transports/name.ts";
import { timeoutFault } from "../pool/causes.ts";
import type { PoolContext } from "../pool/context.ts";
import { capabilityLevels } from "./client-profile.ts";
import { type Acceptance, isAcceptance, type OpeningReply, sendOpening } from "./openings.ts";
import type { RpcClient } from "./rpc.ts";
import type { SessionRecovery } from "./session-recovery.ts";

export interface HandshakeOwner {
  /** The start has timed out or was stopped, so nothing more may be opened. */
  hasEnded(): boolean;
  open(transport: TransportName): void;
  entered(phase: Phase): void;
  /** Names the refusal that led to what is tried now, which a failure's cause gives as `previous`. */
  fellBack(from: { readonly fault: Fault; readonly phase: Phase } | undefined): void;
}

const REPLACED: Fault = { kind: "stopped", message: "The connection was replaced during its handshake" };
/** Python's client goes on after these answers to `notifications/initialized`, and so servers that give them work. */
const IGNORED_STATUSES = [400, 405, 415, 422];

const phaseOf = ({ era }: Opening): Phase => (era === "legacy" ? "initialize" : "discover");

/** The transport that a server is tried on first. */
export function transportOf({ launch, traits }: Pick<PoolContext, "launch" | "traits">): TransportName | undefined {
  if (launch.kind === "broken") return undefined;
  return launch.kind === "command" ? "stdio" : (launch.transport ?? (traits.sse ? "sse" : "http"));
}

/**
 * Sends openings, as lifecycle/eras.ts chooses them, until the server accepts one. It throws `FaultError`, and its
 * owner sets the deadline.
 */
export class Handshake {
  /** Set once the server has accepted an opening, or a session is resumed. */
  identity: ServerIdentity | undefined;
  readonly #rpc: RpcClient;
  readonly #recovery: SessionRecovery;
  readonly #context: PoolContext;
  readonly #owner: HandshakeOwner;
  readonly #rules: HandshakeRules;
  readonly #startedAt: number;
  readonly #refusals: Refusal[] = [];
  readonly #unanswered = new Map<Opening, Promise<OpeningReply>>();
  #sent: Opening[] = [];

  constructor(rpc: RpcClient, context: PoolContext, recovery: SessionRecovery, owner: HandshakeOwner) {
    this.#recovery = recovery;
    this.#rpc = rpc;
    this.#context = context;
    this.#owner = owner;
    this.#rules = rulesFor(rpc, context);
    // The death may have been chance, and a modern server that ignores `initialize` would then never be reached.
    context.traits.diesOnDiscover = false;
    this.#startedAt = context.clock.now();
  }

  /** Whether the server was sent an opening that it did not accept, and may have complained of on stderr. */
  get neededFallback(): boolean {
    return this.#sent.length > 1;
  }

  async run(): Promise<ServerIdentity> {
    const { settings } = this.#context;
    let opening: Opening | undefined = firstOpening(this.#rules);
    await this.#recovery.beforeOpening();
    for (;;) {
      this.identity = this.#recovery.resumed?.identity;
      if (this.identity) {
        this.#owner.fellBack(undefined);
        return this.identity;
      }
      if (opening) await this.#send(opening);
      const [awaited] = this.#unanswered.keys();
      if (!awaited) throw this.#failure();
      const fallback = otherEraOpening(this.#sent, this.#rules);
      const limitMs = fallback ? silenceLimit(awaited, this.#rules, settings.startTimeout) : Infinity;
      const reply = await this.#nextReply(awaited, limitMs);
      if (reply && isAcceptance(reply)) return this.#finish(await this.#settleOverlap(reply));
      opening = reply ? await this.#nextAfter(reply) : fallback;
    }
  }

  /** Resolves to undefined once the server has been silent for the limit, and shows no work. */
  async #nextReply(awaited: Opening, limitMs: number): Promise<OpeningReply | undefined> {
    const { clock, settings } = this.#context;
    const replyWithin = (ms: number) => within(clock, ms, Promise.race(this.#unanswered.values()));
    const activity = () => ({ at: clock.now(), cpuMs: this.#rpc.transport?.process?.cpuMs(), stderrBytes: 0 });
    const windowMs = Math.min(WORK_WINDOW_MS, limitMs / 2);
    let reply = await replyWithin(limitMs - windowMs);
    while (!reply) {
      const before = activity();
      reply = await replyWithin(windowMs);
      const signs = { works: showsWork(before, activity()), hasSession: this.#rpc.transport?.hasSession ?? false };
      if (!waitsLonger(awaited, signs, clock.now() - this.#startedAt, settings.startTimeout)) break;
    }
    return reply;
  }

  /** If an old session was in the way and has been deleted, the same opening is sent again. */
  async #nextAfter(refusal: Refusal): Promise<Opening | undefined> {
    if (this.#unanswered.size > 1 || !(await this.#recovery.afterRefusal(refusal))) return this.#afterRefusal(refusal);
    this.#sent = this.#sent.filter((each) => each !== refusal.opening);
    return refusal.opening;
  }

  async #send(opening: Opening): Promise<void> {
    const { transport, ending } = this.#rpc;
    if (ending || transport?.name !== opening.transport || transport.hasSession) await this.#reopen(opening.transport);
    // A server that answers nothing is reported as stuck in the client's own handshake.
    if (this.#unanswered.size === 0) this.#owner.entered(phaseOf(opening));
    const { startTimeout } = this.#context.settings;
    const limit = timeoutFault("The server did not start", "startTimeout", startTimeout);
    this.#sent.push(opening);
    this.#unanswered.set(opening, sendOpening(this.#rpc, opening, limit));
  }

  async #reopen(transport: TransportName): Promise<void> {
    this.#unanswered.clear();
    if (this.#rpc.transport) await this.#rpc.close(this.#rpc.transport.hasSession, REPLACED);
    if (this.#owner.hasEnded()) throw new FaultError(REPLACED);
    this.#owner.open(transport);
  }

  #afterRefusal(given: Refusal): Opening | undefined {
    let refusal = given;
    if (this.#rpc.ending && this.#unanswered.size > 1) {
      // The process died with both eras' openings unanswered. `server/discover` is by far the likelier reason.
      const unanswered = [...this.#unanswered.keys()];
      refusal = { ...given, opening: unanswered.find(({ era }) => era === "modern") ?? given.opening };
      this.#sent = this.#sent.filter((each) => each === refusal.opening || !unanswered.includes(each));
      this.#unanswered.clear();
      this.#context.traits.diesOnDiscover = true;
    }
    this.#unanswered.delete(refusal.opening);
    this.#refusals.push(refusal);
    if (this.#owner.hasEnded()) throw new FaultError(refusal.fault);
    this.#owner.fellBack({ fault: refusal.fault, phase: phaseOf(refusal.opening) });
    return nextOpening(this.#refusals, this.#sent, this.#rules);
  }

  /** Where both eras were sent on one transport, the client's own wins if the server takes it. */
  async #settleOverlap(accepted: Acceptance): Promise<Acceptance> {
    const { clock, settings } = this.#context;
    const [first] = this.#unanswered.keys();
    this.#unanswered.delete(accepted.opening);
    const [other] = this.#unanswered.values();
    // The bridge serves a modern client from a legacy connection, so that one need not wait.
    if (!first || !other || (first.era === "modern" && first !== accepted.opening)) return accepted;
    const reply = await within(clock, OVERLAP_WAIT_MS, other);
    const outcome = this.#overlapOutcome(reply);
    const own = reply && isAcceptance(reply) && reply.opening === first ? reply : accepted;
    const reopens = reopensAfterOverlap(outcome, clock.now() - this.#startedAt, settings.startTimeout);
    if (!reopens) return reply && isAcceptance(reply) && reply.opening.era === "legacy" ? reply : accepted;
    await this.#reopen(own.opening.transport);
    await this.#send(own.opening);
    const again = await Promise.race(this.#unanswered.values());
    if (isAcceptance(again)) return again;
    throw new FaultError(again.fault);
  }

  #overlapOutcome(reply: OpeningReply | undefined): OverlapOutcome {
    if (this.#rpc.ending) return "died";
    if (!reply) return "silent";
    return isAcceptance(reply) ? "accepted" : "refused";
  }

  async #finish({ opening, identity }: Acceptance): Promise<ServerIdentity> {
    this.identity = identity;
    this.#remember(opening);
    this.#rpc.era = opening.era;
    this.#owner.fellBack(undefined);
    this.#owner.entered(opening.era === "modern" ? "discover" : "initialized");
    if (opening.era === "modern") return identity;
    this.#rpc.transport?.setProtocolVersion(identity.protocolVersion);
    const fault = await this.#rpc.notify("notifications/initialized");
    if (fault && !(fault.kind === "http" && IGNORED_STATUSES.includes(fault.status))) throw new FaultError(fault);
    return identity;
  }

  #remember(accepted: Opening): void {
    const { traits, log } = this.#context;
    const { wanted, known } = this.#rules;
    const { capabilities, version } = accepted;
    traits.eras = erasAfter(accepted, this.#sent, known);
    traits.sse = accepted.transport === "sse";
    if (capabilities === wanted.capabilities && version === wanted.version) return;
    traits.reduced = { profile: profileKey(this.#rpc), capabilities, version };
    const declared = { all: "all its", basic: "only its basic", none: "none of its" }[capabilities];
    log.warn(`The server refused the handshake until it named revision ${version} and ${declared} capabilities`);
  }

  #failure(): FaultError {
    const decisive = decisiveRefusal(this.#refusals, this.#rules.known);
    if (!decisive) return new FaultError(REPLACED);
    const previous = previousRefusal(this.#refusals, decisive);
    this.#owner.entered(phaseOf(decisive.opening));
    this.#owner.fellBack(previous && { fault: previous.fault, phase: phaseOf(previous.opening) });
    return new FaultError(decisive.fault);
  }
}

const profileKey = ({ profile }: RpcClient) => `${profile.protocolVersion} ${profile.capabilities}`;

function rulesFor(rpc: RpcClient, context: PoolContext): HandshakeRules {
  const { launch, settings, runtime, traits } = context;
  const { protocolVersion, capabilities } = rpc.profile;
  const clientEra = protocolVersion === MODERN_VERSION ? "modern" : "legacy";
  const reduced = traits.reduced?.profile === profileKey(rpc) ? traits.reduced : undefined;
  return {
    wanted: {
      transport: transportOf(context) ?? "stdio",
      era: settings.era === "auto" ? clientEra : settings.era,
      capabilities: reduced?.capabilities ?? "all",
      version:
        reduced?.version ?? (LEGACY_VERSIONS.includes(protocolVersion) ? protocolVersion : LATEST_LEGACY_VERSION),
    },
    eraIsFixed: settings.era !== "auto" || runtime.speaksBothEras === true,
    transportIsFixed: launch.kind !== "url" || launch.transport !== undefined,
    levels: capabilityLevels(capabilities),
    known: traits.eras ?? {},
    diesOnDiscover: traits.diesOnDiscover,
  };
}
