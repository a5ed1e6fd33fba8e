// What upkeep tells a server about the client that it is talking to.
import { basename } from "node:path";
import { pathToFileURL } from "node:url";
import { isDeepStrictEqual } from "node:util";
import { VERSION } from "../../base/version.ts";
import type { CapabilityLevel } from "../../lifecycle/eras.ts";
import { Body } from "../../protocol/body.ts";
import { APPS_EXTENSION, LATEST_LEGACY_VERSION, type Profile } from "../../protocol/eras.ts";
import { decodeObject, EMPTY_OBJECT, encode, type Json, joinMembers } from "../../protocol/json.ts";
import type { ResponseBody } from "../../protocol/message.ts";
import { membersOf } from "../../protocol/scanner.ts";
import type { PoolContext } from "../pool/context.ts";

export const UPKEEP_INFO = encode({ name: "upkeep", version: VERSION });

/**
 * A shared server is told every capability. A server request that the calling client can't handle is refused when it
 * arrives.
 */
export const SHARED_PROFILE: Profile = {
  protocolVersion: LATEST_LEGACY_VERSION,
  info: UPKEEP_INFO,
  capabilities: encode({
    elicitation: { form: {}, url: {} },
    sampling: { tools: {} },
    extensions: { [APPS_EXTENSION]: { mimeTypes: ["text/html;profile=mcp-app"] } },
  }),
};

/** With `capabilities: "client"`, the default pool serves the legacy clients that declare nothing. */
const PLAIN_PROFILE: Profile = { ...SHARED_PROFILE, capabilities: EMPTY_OBJECT };

/** The profile for the handshake and for upkeep's own requests. */
export function connectionProfile(context: PoolContext): Profile {
  const byDefault = context.settings.capabilities === "all" ? SHARED_PROFILE : PLAIN_PROFILE;
  const profile = context.owner()?.profile ?? context.profile ?? byDefault;
  return callProfile(context, profile, context.profile !== undefined);
}

/**
 * The profile for one call. Roots from the config or the project are always declared. A client's own roots are hidden
 * from a shared server, since the filesystem server would make them the allowed folders for every client. `ownRoots`
 * declares them anyway, for one stateless request.
 */
export function callProfile(context: PoolContext, profile: Profile, ownRoots: boolean): Profile {
  const configured = context.settings.roots !== undefined || context.roots !== undefined;
  if (!configured && (ownRoots || context.owner() || !profile.capabilities.includes('"roots"'))) return profile;
  const capabilities = membersOf(profile.capabilities);
  if (!configured) capabilities.delete("roots");
  else if (!context.profile || !capabilities.has("roots")) capabilities.set("roots", EMPTY_OBJECT);
  return { ...profile, capabilities: joinMembers(capabilities) };
}

/** The capabilities that are left at a level. The basic ones have no members but those of the oldest revision. */
export function capabilitiesAt(level: CapabilityLevel, declared: Json): Json {
  if (level !== "basic") return level === "all" ? declared : EMPTY_OBJECT;
  const { roots, sampling, elicitation } = decodeObject(declared);
  return encode({ roots, sampling: sampling && {}, elicitation: elicitation && {} });
}

/** The levels at which these capabilities differ, from the most to the least. */
export function capabilityLevels(declared: Json): CapabilityLevel[] {
  const at = (level: CapabilityLevel) => decodeObject(capabilitiesAt(level, declared));
  const levels: CapabilityLevel[] = ["all"];
  if (!isDeepStrictEqual(at("basic"), at("all"))) levels.push("basic");
  if (Object.keys(at("basic")).length > 0) levels.push("none");
  return levels;
}

const UNDECLARED_ADVICE =
  'This server is shared, and so is told of every capability. Set capabilities: "client" on it to tell it only its clients\' own.';

/** The `explainUndeclared` of a server's request, if the server was told of capabilities that a client may lack. */
export function undeclaredExplainer(context: PoolContext, method: string): (() => string) | undefined {
  if (context.owner() || context.settings.capabilities === "client") return undefined;
  return () => {
    context.log.warn(`Refused ${method}, for which the client has no capability`, { hint: UNDECLARED_ADVICE });
    return UNDECLARED_ADVICE;
  };
}

/** upkeep's own answer to a server's request, where it has one. */
export function ownAnswer({ settings, roots: shared, traits }: PoolContext, method: string): ResponseBody | undefined {
  if (method === "ping") return { result: Body.EMPTY };
  if (method !== "roots/list") return undefined;
  const given = shared ?? traits.roots;
  if (!settings.roots) return given && { result: Body.EMPTY.with({ roots: given }) };
  const roots = settings.roots.map((folder) => ({ uri: pathToFileURL(folder).href, name: basename(folder) }));
  return { result: Body.of({ roots }) };
}
