// PHP writes an empty object as `[]`, and Go, Java and C# may write an empty list or an absent member as null. Strict
// SDKs refuse the whole message for either. The scanner notes where it has met such values, so that a message without
// them costs nothing here.
import { Body } from "../body.ts";
import { headOf, MAX_READ_ERROR_SIZE } from "../error-members.ts";
import type { Fields } from "../fields.ts";
import { decodeString, encode, type Json, joinMembers, textOf } from "../json.ts";
import { membersOf } from "../scanner.ts";
import { type Rules, ruleFor } from "./rules.ts";
import { EMPTY_RESULTS, elicited, META, PARAMS, RESULTS } from "./shapes.ts";

const INTERNAL_ERROR = -32603;

export function repairParams(method: string, params: Body): Body {
  return params.keysWithEmptyValues ? repairBody(params, params.keysWithEmptyValues, PARAMS.get(method)) : params;
}

/** In the modern era `structuredContent` may be any JSON, so there null and `[]` are meant as they are. */
export function repairResult(method: string, result: Body, isModern = false): Body {
  if (result === Body.EMPTY) return Body.of(EMPTY_RESULTS.get(method) ?? {});
  const keys = result.keysWithEmptyValues;
  if (!keys) return result;
  const rules = method === "elicitation/create" ? elicited(result.fields.get("action")) : RESULTS.get(method);
  return repairBody(result, isModern ? keys.filter((key) => key !== "structuredContent") : keys, rules);
}

/** Strict SDKs drop an error that lacks a whole-number code or a message, and their caller waits in vain. */
export function repairError(error: Json): Json {
  if (error.length > MAX_READ_ERROR_SIZE && isSound(headOf(error))) return error;
  const members = error[0] === "{" ? membersOf(error) : new Map([["message", error]]);
  const code = members.get("code");
  const message = members.get("message");
  if (isSound({ code, message })) return error;
  const number = Number(decodeString(code) ?? code);
  members.set("code", encode(Number.isSafeInteger(number) ? number : INTERNAL_ERROR));
  if (message?.[0] !== '"') members.set("message", encode(textOf(error)));
  return joinMembers(members);
}

const isSound = ({ code, message }: { code?: Json; message?: Json }) =>
  /^-?\d+$/.test(code ?? "") && message?.[0] === '"';

function repairBody(body: Body, keys: readonly string[], rules: Rules = {}): Body {
  const meta = keys.includes("_meta") ? repairFields(body.meta, Object.keys(META), META) : body.meta;
  return body.replaceFields(repairFields(body.fields, keys, rules)).replaceMeta(meta);
}

function repairFields(fields: Fields, keys: readonly string[], rules: Rules): Fields {
  let repaired = fields;
  for (const key of keys) {
    const rule = ruleFor(rules, key);
    const value = rule && fields.get(key);
    if (rule && value) repaired = repaired.with(key, rule(value));
  }
  return repaired;
}
