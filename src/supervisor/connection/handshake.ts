import { within } from "../../base/clock.ts";
import { type Fault, FaultError, type Phase } from "../../lifecycle/cause.ts";
import { type DiscoverMeaning, interpretDiscover, isRejection, type Reply } from "../../lifecycle/eras.ts";
import { Body } from "../../protocol/body.ts";
import {
  type Era,
  isModernError,
  LATEST_LEGACY_VERSION,
  LEGACY_VERSIONS,
  MODERN_VERSION,
} from "../../protocol/eras.ts";
import { asObject, decode, encode, type Json } from "../../protocol/json.ts";
import { ErrorCode, readError } from "../../protocol/message.ts";
import { readServerIdentity, type ServerIdentity } from "../../protocol/server-identity.ts";
import type { PoolContext } from "../pool/context.ts";
import { UPKEEP_INFO } from "./client-profile.ts";
import type { Outcome, RpcClient } from "./rpc.ts";

export interface HandshakeEvents {
  entered(phase: Phase): void;
  /** Reports the fault that has prompted a fallback. */
  fallingBack(fault: Fault): void;
}

/** How long a process may leave `server/discover` unanswered before `initialize` is sent too. */
const DISCOVER_WAIT_MS = 1_000;

/** What an outcome of `server/discover` means. */
type Discovery =
  | { readonly kind: "modern"; readonly identity: ServerIdentity }
  | { readonly kind: Exclude<DiscoverMeaning, "modern">; readonly fault: Fault };

/**
 * Finds a server's era and performs its handshake on one transport. It throws `FaultError`, and the caller sets the
 * deadline.
 */
export class Handshake {
  /** Whether a server not known to be modern was sent `server/discover` and has not yet completed a handshake. */
  exposedToDiscover = false;
  /** The HTTP status that refused `initialize`, unless its body showed that the URL speaks Streamable HTTP. */
  initializeStatus: number | undefined;
  /** Whether `server/discover` was sent, whatever the outcome. */
  discovered = false;
  readonly #rpc: RpcClient;
  readonly #context: PoolContext;
  readonly #events: HandshakeEvents;

  constructor(rpc: RpcClient, context: PoolContext, events: HandshakeEvents) {
    this.#rpc = rpc;
    this.#context = context;
    this.#events = events;
  }

  async run(era: Era | "auto"): Promise<ServerIdentity> {
    if (era === "legacy") return this.#finish(await this.#initialize());
    if (era === "modern") return this.#conclude(await this.#discover());
    const { traits } = this.#context;
    if (traits.era !== "legacy") return this.#detect();
    const outcome = await this.#initialize();
    if (!isRejection(replyIn(outcome))) return this.#finish(outcome);
    traits.era = undefined;
    return this.#detect();
  }

  async #detect(): Promise<ServerIdentity> {
    const { traits, clock } = this.#context;
    const wasModern = traits.era === "modern";
    const waitsForAnswer = wasModern || this.#rpc.transport?.name !== "stdio";
    // The era is stored again when the answer comes, so a server that no longer answers is not waited for twice.
    traits.era = undefined;
    this.exposedToDiscover = !wasModern;
    const discovering = this.#discover();
    const early = await (waitsForAnswer ? discovering : within(clock, DISCOVER_WAIT_MS, discovering));
    if (early?.kind === "modern" || early?.kind === "failed") return this.#conclude(early);
    if (early?.fault.kind === "http") this.#events.fallingBack(early.fault);

    const initializing = this.#initialize();
    // A modern server that was merely slow may never answer `initialize`.
    const modernAfterAll = discovering.then(({ kind }) =>
      kind === "modern" ? within(clock, DISCOVER_WAIT_MS, initializing) : initializing,
    );
    const outcome = await Promise.race([initializing, modernAfterAll]);
    if (outcome && (early?.kind === "legacy" || !isRejection(replyIn(outcome)))) return this.#finish(outcome);
    const late = await discovering;
    return outcome && late.kind === "legacy" ? this.#finish(outcome) : this.#conclude(late);
  }

  async #discover(): Promise<Discovery> {
    this.#events.entered("discover");
    this.discovered = true;
    this.#rpc.era = "modern";
    let outcome = await this.#rpc.request("server/discover");
    // A server in mid-deployment may refuse a version that it also offers, so it is asked once more.
    if (this.#rpc.era === "modern" && offeredVersions(errorOf(outcome))?.includes(MODERN_VERSION)) {
      outcome = await this.#rpc.request("server/discover");
    }
    const discovery = readDiscovery(outcome);
    if (discovery.kind === "modern") this.#context.traits.era = "modern";
    return discovery;
  }

  #conclude(discovery: Discovery): ServerIdentity {
    this.#events.entered("discover");
    if (discovery.kind !== "modern") throw new FaultError(discovery.fault);
    this.exposedToDiscover = false;
    this.#rpc.era = "modern";
    return discovery.identity;
  }

  #initialize(): Promise<Outcome> {
    this.#events.entered("initialize");
    const { protocolVersion, capabilities, info } = this.#rpc.profile;
    const version = LEGACY_VERSIONS.includes(protocolVersion) ? protocolVersion : LATEST_LEGACY_VERSION;
    this.#rpc.era = "legacy";
    return this.#rpc.request(
      "initialize",
      Body.EMPTY.with({ protocolVersion: encode(version), capabilities, clientInfo: info ?? UPKEEP_INFO }),
    );
  }

  async #finish(outcome: Outcome): Promise<ServerIdentity> {
    const result = outcome.answer?.result;
    if (!result) {
      const refusal = outcome.failure?.response;
      const spokeMcp =
        refusal?.error !== undefined && (refusal.id !== "null" || isModernError(readError(refusal.error).code));
      if (!spokeMcp) this.initializeStatus = outcome.failure?.status;
      throw new FaultError(faultIn(outcome, "initialize"));
    }
    const protocolVersion = result.string("protocolVersion") ?? "";
    if (!/^\d{4}-\d\d-\d\d$/.test(protocolVersion)) {
      throw new FaultError({
        kind: "protocol",
        message: "The server's answer to initialize names no protocol version",
      });
    }
    this.exposedToDiscover = false;
    this.#rpc.transport?.setProtocolVersion(protocolVersion);
    this.#events.entered("initialized");
    const fault = await this.#rpc.notify("notifications/initialized");
    if (fault) throw new FaultError(fault);
    return readServerIdentity(result, "legacy", protocolVersion);
  }
}

function errorOf({ answer, failure }: Outcome): Json | undefined {
  return answer?.error ?? failure?.response?.error;
}

function offeredVersions(error: Json | undefined): unknown[] | undefined {
  const { code, data } = error ? readError(error) : { code: undefined, data: undefined };
  const { supported } = asObject(data);
  return code === ErrorCode.unsupportedVersion && Array.isArray(supported) ? supported : undefined;
}

function replyIn({ answer, failure }: Outcome): Reply {
  return { response: answer && (answer.result ? "result" : "error"), status: failure?.status };
}

function faultIn(outcome: Outcome, method: string): Fault {
  const { failure } = outcome;
  const error = errorOf(outcome);
  if (!error) return failure?.fault ?? { kind: "protocol", message: `The server's answer to ${method} makes no sense` };
  const { code, message } = readError(error);
  if (failure) return { ...failure.fault, message: `${failure.fault.message}: ${message}` };
  return { kind: "protocol", message: `The server refused ${method} with error ${code}: ${message}` };
}

function readDiscovery(outcome: Outcome): Discovery {
  const result = outcome.answer?.result;
  const error = errorOf(outcome);
  const listed = result ? decode(result.fields.get("supportedVersions")) : offeredVersions(error);
  const versions = Array.isArray(listed) ? listed : undefined;
  const fault = versions ? versionFault(versions) : faultIn(outcome, "server/discover");
  const kind = interpretDiscover({
    ...replyIn(outcome),
    offers: versions && {
      modern: versions.includes(MODERN_VERSION),
      legacy: LEGACY_VERSIONS.some((version) => versions.includes(version)),
    },
    hasModernError: error !== undefined && isModernError(readError(error).code),
    fault,
  });
  if (kind !== "modern") return { kind, fault };
  return { kind, identity: readServerIdentity(result ?? Body.EMPTY, "modern", MODERN_VERSION) };
}

function versionFault(offered: readonly unknown[]): Fault {
  const message = `The server refuses protocol version ${MODERN_VERSION}; it offers: ${offered.join(", ")}`;
  return { kind: "protocol", message };
}
