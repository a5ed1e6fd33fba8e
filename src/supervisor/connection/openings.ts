// Sends one opening request, and reduces its outcome to what the rules in lifecycle/eras.ts need.

import type { Fault } from "../../lifecycle/cause.ts";
import type { Opening, Refusal } from "../../lifecycle/eras.ts";
import { Body } from "../../protocol/body.ts";
import { isModernError, LEGACY_VERSIONS, MODERN_VERSION } from "../../protocol/eras.ts";
import { asObject, decode, encode, type Json, textOf } from "../../protocol/json.ts";
import { ErrorCode, NULL_ID, readError } from "../../protocol/message.ts";
import { withinLimit } from "../../protocol/scanner.ts";
import { readServerIdentity, type ServerIdentity } from "../../protocol/server-identity.ts";
import { capabilitiesAt, UPKEEP_INFO } from "./client-profile.ts";
import type { Limit, Outcome, RpcClient } from "./rpc.ts";

export interface Acceptance {
  readonly opening: Opening;
  readonly identity: ServerIdentity;
}

export type OpeningReply = Acceptance | Refusal;

export const isAcceptance = (reply: OpeningReply): reply is Acceptance => "identity" in reply;

export function sendOpening(rpc: RpcClient, opening: Opening, limit: Limit): Promise<OpeningReply> {
  rpc.era = opening.era;
  return (opening.era === "legacy" ? initialize : discover)(rpc, opening, limit);
}

async function initialize(rpc: RpcClient, opening: Opening, limit: Limit): Promise<OpeningReply> {
  const params = Body.EMPTY.with({
    protocolVersion: encode(opening.version),
    capabilities: capabilitiesAt(opening.capabilities, rpc.profile.capabilities),
    clientInfo: rpc.profile.info ?? UPKEEP_INFO,
  });
  const outcome = await rpc.request("initialize", params, limit);
  const result = outcome.answer?.result;
  const version = result?.string("protocolVersion") ?? "";
  if (result && /^\d{4}-\d\d-\d\d$/.test(version))
    return { opening, identity: readServerIdentity(result, "legacy", version) };
  const message = "The server's answer to initialize names no protocol version";
  return refusalIn(outcome, opening, result ? { kind: "protocol", message } : faultIn(outcome, "initialize"));
}

async function discover(rpc: RpcClient, opening: Opening, limit: Limit): Promise<OpeningReply> {
  let outcome = await rpc.request("server/discover", Body.EMPTY, limit);
  // A server in mid-deployment may refuse a version that it also offers, so it is asked once more.
  if (rpc.era === "modern" && supportedVersions(errorOf(outcome))?.includes(MODERN_VERSION))
    outcome = await rpc.request("server/discover", Body.EMPTY, limit);
  const result = outcome.answer?.result;
  const versions = result
    ? decode(withinLimit(result.fields.get("supportedVersions")))
    : supportedVersions(errorOf(outcome));
  if (!Array.isArray(versions)) return refusalIn(outcome, opening, faultIn(outcome, "server/discover"));
  if (result && versions.includes(MODERN_VERSION))
    return { opening, identity: readServerIdentity(result, "modern", MODERN_VERSION) };
  const message = `The server refuses protocol version ${MODERN_VERSION}; it offers: ${versions.join(", ")}`;
  const offersLegacy = LEGACY_VERSIONS.some((version) => versions.includes(version));
  return { ...refusalIn(outcome, opening, { kind: "protocol", message }), error: offersLegacy ? "other" : "modern" };
}

function refusalIn(outcome: Outcome, opening: Opening, fault: Fault): Refusal {
  const error = errorOf(outcome);
  // SDKs name their revisions in the error's data, under several keys, or only in its message.
  const text = error ? textOf(error) : (outcome.failure?.reason ?? "");
  const named = LEGACY_VERSIONS.filter((version) => text.includes(version));
  // A refusal that names several revisions may be quoting the refused one.
  const offered = named.length > 1 ? named.filter((version) => version !== opening.version) : named;
  const reason = outcome.failure?.reason ?? (error && readError(error).message);
  return { opening, fault, status: outcome.failure?.status, reason, error: errorKindIn(outcome), offered };
}

/** An error with a null id does not count unless it is modern, since web frameworks write those for any bad request. */
function errorKindIn(outcome: Outcome): Refusal["error"] {
  const error = errorOf(outcome);
  if (!error) return undefined;
  const { code } = readError(error);
  if (isModernError(code)) return "modern";
  if (outcome.failure?.response?.id === NULL_ID) return undefined;
  return code === ErrorCode.methodNotFound ? "unknown-method" : "other";
}

function errorOf({ answer, failure }: Outcome): Json | undefined {
  return answer?.error ?? failure?.response?.error;
}

function supportedVersions(error: Json | undefined): unknown[] | undefined {
  if (!error) return undefined;
  const { code, data } = readError(error);
  const { supported } = asObject(data);
  return code === ErrorCode.unsupportedVersion && Array.isArray(supported) ? supported : undefined;
}

function faultIn(outcome: Outcome, method: string): Fault {
  const { failure, answer } = outcome;
  if (failure) return failure.fault;
  if (!answer.error) return { kind: "protocol", message: `The server's answer to ${method} makes no sense` };
  const { code, message } = readError(answer.error);
  return { kind: "protocol", message: `The server refused ${method} with error ${code}: ${message}` };
}
