// The small differences between the eras, in what goes to a client.
import type { Body } from "../../protocol/body.ts";
import { type Era, Meta } from "../../protocol/eras.ts";
import { asObject, decodeObject, encode, type Json, type JsonObject, joinMembers } from "../../protocol/json.ts";
import { KINDS, LISTINGS } from "../../protocol/listings.ts";
import { ErrorCode, errorAnswer, type ResponseBody, readError } from "../../protocol/message.ts";
import { membersOf } from "../../protocol/scanner.ts";
import type { ServerNotification, ServerRequest } from "../../supervisor/client.ts";

const COMPLETE = encode("complete");
const [STALE_AT_ONCE, PRIVATE] = [encode(0), encode("private")];
const CACHEABLE = new Set(["server/discover", "resources/read", ...KINDS.map((kind) => LISTINGS[kind].method)]);

/** An answer written in the era `from`, as a client of `era` expects it. */
export function answerFor(era: Era, from: Era, method: string, answer: ResponseBody, serverInfo: Json): ResponseBody {
  if (era === "legacy" && from === "legacy") return answer;
  const { result, error } = answer;
  if (!result) return era === from ? answer : { error: errorFor(era, method, error) };
  return { result: era === "modern" ? modernResult(method, result, serverInfo) : legacyResult(result) };
}

function modernResult(method: string, result: Body, serverInfo: Json): Body {
  const resultType = result.fields.get("resultType") ?? COMPLETE;
  const typed = result.withField("resultType", resultType);
  const shaped = resultType === COMPLETE && CACHEABLE.has(method) ? withCacheHints(typed) : typed;
  return result.meta.has(Meta.serverInfo) ? shaped : shaped.replaceMeta(result.meta.with(Meta.serverInfo, serverInfo));
}

function withCacheHints(result: Body): Body {
  const { fields } = result;
  return result.with({ ttlMs: fields.get("ttlMs") ?? STALE_AT_ONCE, cacheScope: fields.get("cacheScope") ?? PRIVATE });
}

function legacyResult(result: Body): Body {
  const structured = result.fields.get("structuredContent");
  // The legacy era has only objects there, and its clients reject the whole result for anything else.
  const structuredContent = structured?.[0] === "{" ? structured : undefined;
  return result
    .with({ resultType: undefined, ttlMs: undefined, cacheScope: undefined, structuredContent })
    .withMeta({ [Meta.serverInfo]: undefined });
}

function errorFor(era: Era, method: string, error: Json): Json {
  const { code, data } = readError(error);
  const recoded = (to: number) => joinMembers(membersOf(error).set("code", encode(to)));
  if (era === "legacy") {
    const notFound = method === "resources/read" && code === ErrorCode.invalidParams && "uri" in asObject(data);
    return notFound ? recoded(ErrorCode.resourceNotFound) : error;
  }
  if (code === ErrorCode.resourceNotFound) return recoded(ErrorCode.invalidParams);
  return code === ErrorCode.urlElicitationRequired ? recoded(ErrorCode.internal) : error;
}

/** The capabilities that a server request needs and the client has not declared, if there are any. */
export function missingCapabilities({ method, params }: ServerNotification, declared: Json): JsonObject | undefined {
  const { elicitation, sampling, roots } = decodeObject(declared);
  if (method === "roots/list") return roots ? undefined : { roots: {} };
  if (method === "sampling/createMessage") {
    if (!sampling) return { sampling: {} };
    return params.fields.has("tools") && !asObject(sampling).tools ? { sampling: { tools: {} } } : undefined;
  }
  if (method !== "elicitation/create") return undefined;
  const { form, url } = asObject(elicitation);
  if (params.string("mode") === "url") return url ? undefined : { elicitation: { url: {} } };
  // An empty declaration, from before there were modes, means forms.
  return form || (elicitation && !url) ? undefined : { elicitation: { form: {} } };
}

/** The answer to a server request for which the client has no capability. */
export function undeclaredRefusal({ method, explainUndeclared }: ServerRequest): ResponseBody {
  const why = `The client has not declared the capability for ${method}`;
  return errorAnswer(ErrorCode.methodNotFound, explainUndeclared ? `${why}. ${explainUndeclared()}` : why);
}
