// JSON-RPC envelopes: reading them from bytes, and writing them around payloads that stay as they came.
import { Body } from "./body.ts";
import { decodeHead, MAX_READ_ERROR_SIZE, scanLargeError } from "./error-members.ts";
import type { Fields } from "./fields.ts";
import { decodeObject, decodeString, encode, type Json, textOf } from "./json.ts";
import type { Outline } from "./outline.ts";
import { repairError, repairParams, repairResult } from "./repair/repair.ts";
import { JsonError, Scanner } from "./scanner.ts";

export interface Request {
  readonly kind: "request";
  readonly id: Json;
  readonly method: string;
  readonly params: Body;
}

export interface Notification {
  readonly kind: "notification";
  readonly method: string;
  readonly params: Body;
}

/** How a request ended, apart from its id. */
export type ResponseBody =
  { readonly result: Body; readonly error?: undefined } | { readonly result?: undefined; readonly error: Json };

/** `id` is `null` where the peer could not tell which request it refuses. */
export type Response = ResponseBody & { readonly kind: "response"; readonly id: Json };

export type Message = Request | Notification | Response;

/** Well-formed JSON that is not a JSON-RPC message. */
export interface Invalid {
  readonly kind: "invalid";
  readonly reason: string;
  readonly id: Json;
}

export const ErrorCode = {
  parse: -32700,
  invalidRequest: -32600,
  methodNotFound: -32601,
  invalidParams: -32602,
  internal: -32603,
  /** Legacy only; the modern era says `invalidParams`. */
  resourceNotFound: -32002,
  /** Legacy only: the user must open a URL first. */
  urlElicitationRequired: -32042,
  headerMismatch: -32020,
  missingCapability: -32021,
  unsupportedVersion: -32022,
} as const;

export const NULL_ID = "null" as Json;
export const MAX_BATCH = 1_000;

const ID = /^["\d-]/;
const ENVELOPE_KEYS = ["id", "method", "params", "result", "error"];
const MCP_METHOD = /^"(?:ping|initialize|\w+(?:\\?\/\w+)+)"$/;
/** What libraries write for the `error` of a response that has none. */
const NO_ERROR = /^(?:false|""|\[\s*\]|\{\s*\}|\{\s*"code"\s*:\s*0\s*,\s*"message"\s*:\s*(?:""|null)\s*\})$/;

/**
 * Reads one value from the scanner. Throws `JsonError` unless it is JSON. `needsVersion` is for a value amid other
 * text, which only its `jsonrpc` tells apart from a logged object.
 */
export function scanMessage(scanner: Scanner, needsVersion = false): Message | Invalid {
  if (!scanner.atObject()) {
    scanner.value();
    return invalid("a message must be a JSON object");
  }
  let params: Body | undefined;
  let result: Body | undefined;
  const members = scanner.collect((key) => {
    if (key !== "params" && key !== "result")
      return key === "error" && scanner.hasOutline && scanner.atObject() ? scanLargeError(scanner) : scanner.value();
    const body = Body.scan(scanner);
    if (key === "params") params = body;
    else result = body;
    return body.json;
  });
  const id = members.get("id");
  const hasId = id !== undefined && ID.test(id);
  const knownId = hasId ? id : NULL_ID;
  if (!members.has("jsonrpc") && (needsVersion || !isBareEnvelope(members)))
    return invalid('"jsonrpc" must be "2.0"', knownId);
  // Some libraries write every member, and make the unused ones null or empty.
  const named = members.get("method");
  if (named === undefined || named === "null" || (named === '""' && (result || members.has("error")))) {
    const error = members.get("error");
    if (error !== undefined && error !== "null" && !(result && result !== Body.EMPTY && NO_ERROR.test(error)))
      return { kind: "response", id: knownId, error };
    if (result !== undefined && hasId) return { kind: "response", id, result };
    return invalid('a message needs a "method", or an "id" and a "result" or "error"', knownId);
  }
  // The literal compares with others by identity, and a call's method is compared a dozen times.
  const method = named === '"tools/call"' ? "tools/call" : decodeString(named);
  if (method === undefined) return invalid('"method" must be a string', knownId);
  if (params && params.json[0] !== "{") return invalid('"params" must be an object', knownId);
  params = params ? repairParams(method, params) : Body.EMPTY;
  if (hasId) return { kind: "request", id, method, params };
  if (id === undefined || (id === NULL_ID && method.startsWith("notifications/")))
    return { kind: "notification", method, params };
  return invalid('"id" must be a string or a number');
}

/** Whether an object without `jsonrpc` is a message all the same, and not a line of a JSON log or a web API's error. */
function isBareEnvelope(members: Fields): boolean {
  if (!members.keys().every((key) => ENVELOPE_KEYS.includes(key))) return false;
  const method = members.get("method");
  if (method !== undefined && method !== "null") return MCP_METHOD.test(method);
  return members.has("id") && (members.get("result")?.[0] === "{" || members.get("error")?.[0] === "{");
}

/** An answer to `method` in the form that the strictest SDK accepts. A well-formed one is returned as it is. */
export function repairAnswer(method: string, answer: ResponseBody, isModern = false): ResponseBody {
  if (answer.result) {
    const result = repairResult(method, answer.result, isModern);
    return result === answer.result ? answer : { result };
  }
  const error = repairError(answer.error);
  return error === answer.error ? answer : { error };
}

/** Numbers are compared as written, since decoding would round two 64-bit ids to one. */
export function sameId(a: Json, b: Json | undefined): boolean {
  return a === b || (a[0] === '"' && decodeString(a) === decodeString(b));
}

function invalid(reason: string, id = NULL_ID): Invalid {
  return { kind: "invalid", reason, id };
}

/** Reads a message or a batch of them. Throws `JsonError` unless it is JSON. */
export function scanMessages(scanner: Scanner, needsVersion = false): (Message | Invalid)[] {
  if (!scanner.atArray()) return [scanMessage(scanner, needsVersion)];
  return scanner.list(MAX_BATCH, () => scanMessage(scanner, needsVersion));
}

export type ClientInput =
  | { readonly messages: readonly Message[]; readonly batch: boolean; readonly refusal?: undefined }
  | { readonly refusal: Json };

/** What a client sent, checked whole, since one client's garbage must not reach a server that others share. */
export function readClientInput(bytes: string, outline?: Outline): ClientInput {
  const refuse = (code: number, why: string, id = NULL_ID) => ({ refusal: writeResponse(id, errorAnswer(code, why)) });
  const scanner = new Scanner(bytes, 0, outline);
  try {
    const batch = scanner.atArray();
    const messages = scanMessages(scanner);
    scanner.expectEnd();
    // Parsers disagree on which of two equal keys wins, so a server might run another tool than the one routed.
    if (scanner.duplicateKey !== undefined) {
      return refuse(ErrorCode.invalidRequest, `The key "${textOf(scanner.duplicateKey.slice(0, 80))}" appears twice`);
    }
    if (messages.length === 0) return refuse(ErrorCode.invalidRequest, "A batch must hold at least one message");
    const bad = messages.find((message) => message.kind === "invalid");
    if (bad) return refuse(ErrorCode.invalidRequest, `Not a JSON-RPC message: ${bad.reason}`, batch ? NULL_ID : bad.id);
    return { messages: messages as Message[], batch };
  } catch (error) {
    if (error instanceof JsonError) return refuse(ErrorCode.parse, `Malformed JSON: ${error.message}`);
    throw error;
  }
}

const paramsMember = (params: Body) => (params === Body.EMPTY ? "" : `,"params":${params.json}`);

export function writeRequest(id: Json | number, method: string, params: Body): Json {
  return `{"jsonrpc":"2.0","id":${id},"method":${encode(method)}${paramsMember(params)}}` as Json;
}

export function writeNotification(method: string, params = Body.EMPTY): Json {
  return `{"jsonrpc":"2.0","method":${encode(method)}${paramsMember(params)}}` as Json;
}

export function writeResponse(id: Json, { result, error }: ResponseBody): Json {
  return `{"jsonrpc":"2.0","id":${id},${result ? `"result":${result.json}` : `"error":${error}`}}` as Json;
}

export function errorAnswer(code: number, message: string, data?: unknown): ResponseBody {
  return { error: encode({ code, message, data }) };
}

export interface RpcError {
  readonly code: number | undefined;
  readonly message: string;
  /** Undefined in a large error. */
  readonly data: unknown;
}

export function readError(error: Json): RpcError {
  const { code, message, data } = error.length > MAX_READ_ERROR_SIZE ? decodeHead(error) : decodeObject(error);
  return {
    code: typeof code === "number" ? code : undefined,
    message: typeof message === "string" ? message : "",
    data,
  };
}
