import { within } from "../../base/clock.ts";
import { type Fault, FaultError, type Phase } from "../../lifecycle/cause.ts";
import { isTransportMismatch } from "../../lifecycle/failure-class.ts";
import { Body } from "../../protocol/body.ts";
import {
  type Era,
  isModernError,
  LATEST_LEGACY_VERSION,
  LEGACY_VERSIONS,
  Meta,
  MODERN_VERSION,
} from "../../protocol/eras.ts";
import { asObject, decode, EMPTY_OBJECT, encode, type Json } from "../../protocol/json.ts";
import { ErrorCode, readError } from "../../protocol/message.ts";
import type { PoolContext } from "../pool/context.ts";
import { UPKEEP_INFO } from "./client-profile.ts";
import type { Outcome, RpcClient } from "./rpc.ts";

/** What a server says of itself in the handshake. */
export interface Identity {
  readonly era: Era;
  readonly protocolVersion: string;
  readonly info: Json | undefined;
  readonly capabilities: Json;
  readonly instructions: string | undefined;
}

export interface HandshakeEvents {
  entered(phase: Phase): void;
  /** A fault that a fallback now tries to get around. */
  passedOver(fault: Fault): void;
}

/** How long a process may say nothing to `server/discover` before `initialize` is sent too. */
const DISCOVER_PATIENCE_MS = 1_000;

/** What an outcome of `server/discover` means. */
type Discovery =
  | { readonly kind: "modern"; readonly identity: Identity }
  | { readonly kind: "legacy" | "unclear" | "failed"; readonly fault: Fault };

/** Finds out a server's era and greets it, on one connection. It throws `FaultError`, and has no deadline of its own. */
export class Handshake {
  /** A server not known to be modern has been sent `server/discover`, and has not yet got through `initialize`. */
  exposedToDiscover = false;
  /** The URL refused the handshake as one that speaks the older HTTP+SSE would. */
  mismatched = false;
  /** `server/discover` was sent, whatever came of it. */
  discovered = false;
  readonly #rpc: RpcClient;
  readonly #context: PoolContext;
  readonly #events: HandshakeEvents;

  constructor(rpc: RpcClient, context: PoolContext, events: HandshakeEvents) {
    this.#rpc = rpc;
    this.#context = context;
    this.#events = events;
  }

  async run(era: Era | "auto"): Promise<Identity> {
    if (era === "legacy") return this.#finish(await this.#initialize());
    if (era === "modern") return this.#conclude(await this.#discover());
    const { traits } = this.#context;
    if (traits.era !== "legacy") return this.#detect();
    const outcome = await this.#initialize();
    if (!isRejection(outcome)) return this.#finish(outcome);
    traits.era = undefined;
    return this.#detect();
  }

  async #detect(): Promise<Identity> {
    const { traits, clock } = this.#context;
    const wasModern = traits.era === "modern";
    const patient = wasModern || this.#rpc.transport?.name !== "stdio";
    // It is remembered again when the answer comes. A server that has stopped giving one is not waited for twice.
    traits.era = undefined;
    this.exposedToDiscover = !wasModern;
    const discovering = this.#discover();
    const early = await (patient ? discovering : within(clock, DISCOVER_PATIENCE_MS, discovering));
    if (early?.kind === "modern" || early?.kind === "failed") return this.#conclude(early);
    if (early?.fault.kind === "http") this.#events.passedOver(early.fault);

    const initializing = this.#initialize();
    // A modern server that was merely slow may never answer `initialize`.
    const modernAfterAll = discovering.then(({ kind }) =>
      kind === "modern" ? within(clock, DISCOVER_PATIENCE_MS, initializing) : initializing,
    );
    const outcome = await Promise.race([initializing, modernAfterAll]);
    if (outcome && (early?.kind === "legacy" || !isRejection(outcome))) return this.#finish(outcome);
    const late = await discovering;
    return outcome && late.kind === "legacy" ? this.#finish(outcome) : this.#conclude(late);
  }

  async #discover(): Promise<Discovery> {
    this.#events.entered("discover");
    this.discovered = true;
    this.#rpc.era = "modern";
    let outcome = await this.#rpc.request("server/discover");
    // A server that refuses a version and offers it in the same breath, as in mid-deployment, is asked once more.
    if (this.#rpc.era === "modern" && offeredVersions(errorOf(outcome))?.includes(MODERN_VERSION)) {
      outcome = await this.#rpc.request("server/discover");
    }
    const discovery = readDiscovery(outcome);
    if (discovery.kind === "modern") this.#context.traits.era = "modern";
    return discovery;
  }

  #conclude(discovery: Discovery): Identity {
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

  async #finish(outcome: Outcome): Promise<Identity> {
    const result = outcome.answer?.result;
    if (!result) {
      const refusal = outcome.failure?.response;
      const spokeMcp =
        refusal?.error !== undefined && (refusal.id !== "null" || isModernError(readError(refusal.error).code));
      this.mismatched = isTransportMismatch(outcome.failure?.status) && !spokeMcp;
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
    return identityIn(result, "legacy", protocolVersion);
  }
}

function identityIn(result: Body, era: Era, protocolVersion: string): Identity {
  const anObject = (json: Json | undefined) => (json?.[0] === "{" ? json : undefined);
  return {
    era,
    protocolVersion,
    info: anObject(result.meta.get(Meta.serverInfo) ?? result.fields.get("serverInfo")),
    capabilities: anObject(result.fields.get("capabilities")) ?? EMPTY_OBJECT,
    instructions: result.string("instructions"),
  };
}

function errorOf({ answer, failure }: Outcome): Json | undefined {
  return answer?.error ?? failure?.response?.error;
}

function offeredVersions(error: Json | undefined): unknown[] | undefined {
  const { code, data } = error ? readError(error) : { code: undefined, data: undefined };
  const { supported } = asObject(data);
  return code === ErrorCode.unsupportedVersion && Array.isArray(supported) ? supported : undefined;
}

/** The server said no to the request itself: not to the credentials, the rate or the connection. */
function isRejection({ answer, failure }: Outcome): boolean {
  const status = failure?.status;
  return (
    answer?.error !== undefined ||
    (status !== undefined && status >= 400 && status < 500 && status !== 401 && status !== 429)
  );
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
  const versions = result ? decode(result.fields.get("supportedVersions")) : offeredVersions(error);
  if (Array.isArray(versions)) {
    if (result && versions.includes(MODERN_VERSION))
      return { kind: "modern", identity: identityIn(result, "modern", MODERN_VERSION) };
    const message = `The server refuses protocol version ${MODERN_VERSION}; it offers: ${versions.join(", ")}`;
    const hasLegacy = LEGACY_VERSIONS.some((version) => versions.includes(version));
    return { kind: hasLegacy ? "legacy" : "failed", fault: { kind: "protocol", message } };
  }
  const fault = faultIn(outcome, "server/discover");
  if (error && isModernError(readError(error).code)) return { kind: "failed", fault };
  if (result || isRejection(outcome)) return { kind: "legacy", fault };
  // Legacy servers also choke on it with a 5xx, or take it for a notification.
  const choked = (outcome.failure?.status ?? 0) >= 500 || fault.kind === "protocol";
  return { kind: choked && !(fault.kind === "http" && fault.retryAfterMs) ? "unclear" : "failed", fault };
}
