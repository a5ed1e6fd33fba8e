import { formatDuration } from "../../../base/text.ts";
import type { Fault } from "../../../lifecycle/cause.ts";
import { afterStrikes, afterSurvival, type LastProbe, strikesFor } from "../../../lifecycle/fatal-probes.ts";
import type { ProbeMethod } from "../../../lifecycle/probes.ts";
import type { PoolContext } from "../../pool/context.ts";
import type { RpcClient, RpcFailure } from "../rpc.ts";

interface Probe {
  readonly method: ProbeMethod;
  /** The JSON-RPC method. */
  readonly name: string;
  readonly prompted: boolean;
  readonly afterMiss: boolean;
}

interface SentProbe extends Probe {
  readonly outcome: LastProbe["outcome"];
  /** When it had that outcome, and how many messages the server had sent by then. */
  readonly at: number;
  heard: number;
}

/** Notes which probes of one connection the server survives, and bans a method that ends it. */
export class ProbeBlame {
  readonly #rpc: RpcClient;
  readonly #context: PoolContext;
  #pending: SentProbe | undefined;
  /** The earliest finished probe that the server is not yet known to have survived. */
  #finished: SentProbe | undefined;

  constructor(rpc: RpcClient, context: PoolContext) {
    this.#rpc = rpc;
    this.#context = context;
  }

  sent(probe: Probe): void {
    this.#pending = { ...probe, outcome: "pending", at: this.#context.clock.now(), heard: this.#rpc.heard };
  }

  /** `erred` means that the answer was an error that may be about the session. */
  finished(failure: RpcFailure | undefined, erred: boolean): void {
    const probe = this.#pending;
    this.#pending = undefined;
    if (!probe || failure?.delivery === "not-sent") return;
    // Such an error does not show that the session has survived the probe before.
    if (erred && this.#finished) this.#finished.heard++;
    this.#noteSurvival();
    const isCutOff = failure?.fault.kind === "stream-closed";
    if (this.#finished && (!isCutOff || this.#finished.outcome === "cut-off")) return;
    const failed = isCutOff ? "cut-off" : "failed";
    const { heard } = this.#rpc;
    this.#finished = { ...probe, outcome: failure ? failed : "answered", at: this.#context.clock.now(), heard };
  }

  /** The connection has ended with `fault`. `busy` means that calls were running. */
  ended(fault: Fault, busy: boolean): void {
    const { traits, clock, log } = this.#context;
    this.#noteSurvival();
    const probe = this.#finished?.outcome === "cut-off" ? this.#finished : (this.#pending ?? this.#finished);
    this.#pending = this.#finished = undefined;
    if (!probe) return;
    const { method, name, outcome, at, afterMiss, prompted } = probe;
    const now = clock.now();
    const before = traits.probeRecords[method];
    const strikes = strikesFor(fault, { prompted, outcome, ageMs: now - at, otherSuspects: busy || afterMiss }, before);
    const after = afterStrikes(before, method, strikes, now);
    traits.probeRecords = { ...traits.probeRecords, [method]: after };
    if (after.bannedUntil <= now || before.bannedUntil > now) return;
    const duration = after.bannedUntil === Infinity ? "again" : `for ${formatDuration(after.bannedUntil - now)}`;
    const isLast = Object.values(traits.probeRecords).every(({ bannedUntil }) => bannedUntil > now);
    const next = isLast ? "No other probe is left, so it is not probed meanwhile" : "It is probed another way";
    log.warn(`The server did not survive ${name}, which is not used as a probe ${duration}. ${next}`);
  }

  #noteSurvival(): void {
    const probe = this.#finished;
    if (!probe || probe.heard === this.#rpc.heard) return;
    const { traits } = this.#context;
    this.#finished = undefined;
    traits.probeRecords = { ...traits.probeRecords, [probe.method]: afterSurvival(traits.probeRecords[probe.method]) };
  }
}
