import type { Fault } from "../../../lifecycle/cause.ts";
import { allowedMethod } from "../../../lifecycle/fatal-probes.ts";
import {
  findingOf,
  isStillUsual,
  judgeError,
  needsOtherMethod,
  otherMethod,
  type ProbeFinding,
  type ProbeMethod,
  type ProbeStyle,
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

export interface Probe {
  readonly method: ProbeMethod;
  readonly style: ProbeStyle;
  /** Something else has failed, and the probe is to learn why. */
  readonly prompted: boolean;
  /** A call has been answered with an error since the last probe. */
  readonly callErred: boolean;
  readonly afterMiss: boolean;
  /** The method was chosen to spare the running calls, so its success says nothing of which one to prefer. */
  readonly isCautious: boolean;
}

interface Asked {
  readonly finding: Finding;
  /** Set if the answer was an error that may mean a lost session. */
  readonly error?: { readonly code: number | undefined; readonly workedBefore: boolean; readonly expiry: Finding };
}

const ALIVE: Finding = { kind: "alive" };

/** The listing whose first page serves as a probe. Resources come last, since listing them can be slow. */
export function probeListing({ catalog }: PoolContext): string {
  return LISTINGS[KINDS.find((kind) => catalog.declares(LISTINGS[kind].capability)) ?? "tools"].method;
}

/** Sends the requests of one probe, and reduces their outcomes to a finding. */
export class ProbeSender {
  readonly #rpc: RpcClient;
  readonly #context: PoolContext;
  readonly #blame: ProbeBlame;
  /** The error that the server gives `ping` although its session is fine, and when that was last checked. */
  #usualError: { readonly code: number | undefined; readonly at: number } | undefined;
  /** The id of the first probe to run out of time. It stays open, since a late answer still proves life. */
  #overdue: number | undefined;

  constructor(rpc: RpcClient, context: PoolContext) {
    this.#rpc = rpc;
    this.#context = context;
    this.#blame = new ProbeBlame(rpc, context);
  }

  /** Whether it takes a listing, and not just a ping, to learn if the session is lost. */
  get needsListing(): boolean {
    return this.#usualError !== undefined || this.#allowed(this.#context.traits.probe.method) !== "native";
  }

  /** Only the legacy era over HTTP has sessions that a server can lose while it stays up. */
  mayBeLostSession(code: number | undefined): boolean {
    return code !== ErrorCode.methodNotFound && this.#rpc.era === "legacy" && this.#context.launch.kind === "url";
  }

  /** The connection has failed, perhaps because of a probe. `busy` means that calls were running. */
  ended(fault: Fault, busy: boolean): void {
    this.#blame.ended(fault, busy);
  }

  dropOverdue(): void {
    if (this.#overdue !== undefined) this.#rpc.abandon(this.#overdue);
    this.#overdue = undefined;
  }

  /** Asks with one method, and with the other too if the first can't tell whether the session is lost. */
  async find(probe: Probe): Promise<Finding> {
    const { style, callErred } = probe;
    const method = this.#allowed(probe.method);
    if (!method) return ALIVE;
    const other = { ...probe, method: otherMethod(method), prompted: true };
    const hasOther = !probe.isCautious && this.#allowed(other.method) === other.method;
    const { finding, error } = await this.#ask({ ...probe, method });
    if (!error)
      return hasOther && needsOtherMethod(finding, method, style) ? (await this.#ask(other)).finding : finding;
    const { traits, clock } = this.#context;
    const usual = this.#usualError;
    const isUsual = usual !== undefined && usual.code === error.code && isStillUsual(clock.now() - usual.at);
    if (probe.isCautious || judgeError({ ...error, isUsual, callErred }) !== "try-other") return finding;
    // With the other method banned, this error is all that there is to go by.
    const second = hasOther ? await this.#ask(other) : { finding, error };
    if (second.error && renewsUnproven([error.code, second.error.code], traits.errsOnEveryProbe ?? false)) {
      traits.errsOnEveryProbe = true;
      return second.error.expiry;
    }
    if (second.finding.kind === "alive") this.#usualError = { code: error.code, at: clock.now() };
    // A ping that errs still shows life, and costs less than a listing.
    if (method === "native") traits.probe = style;
    // The server has just answered, so the silence of the second probe says nothing.
    return second.finding.kind === "silent" ? finding : second.finding;
  }

  #allowed(method: ProbeMethod): ProbeMethod | undefined {
    return allowedMethod(method, this.#context.traits.probeRecords, this.#context.clock.now());
  }

  async #ask({ method, prompted, afterMiss, isCautious }: Probe): Promise<Asked> {
    const { clock, settings, traits } = this.#context;
    const rpc = this.#rpc;
    const native = rpc.era === "modern" ? "server/discover" : "ping";
    const name = method === "native" ? native : probeListing(this.#context);
    const deadline = clock.now() + settings.probeTimeout;
    const limit = timeoutFault("No answer to a probe", "probeTimeout", settings.probeTimeout);
    this.#blame.sent({ method, name, prompted, afterMiss });
    const { answer, failure } = await rpc.request(name, Body.EMPTY, limit, (id) => {
      this.#overdue ??= id;
      return this.#overdue === id;
    });
    const code = answer?.error && readError(answer.error).code;
    const erred = answer?.error !== undefined && this.mayBeLostSession(code);
    this.#blame.finished(failure, erred);
    if (failure) return { finding: findingOf(failure, rpc.transport?.hasSession ?? false, clock.now() - deadline) };
    if (!erred) {
      if (!isCautious) traits.probe = { method, proven: true };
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
