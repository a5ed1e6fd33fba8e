// Modern Streamable HTTP repeats parts of a request in its headers, for balancers that don't read bodies.
import type { Body } from "./body.ts";
import { MODERN_VERSION } from "./eras.ts";
import { asObject, decodeString, isObject, type Json, keyOf } from "./json.ts";
import { membersOf } from "./scanner.ts";

/** An argument that a tool's schema marks with `x-mcp-header`. */
export interface HeaderParam {
  /** The header's name in lower case, with its `mcp-param-` prefix. */
  readonly header: string;
  readonly path: readonly string[];
}

const MARK = "x-mcp-header";
const TOKEN = /^[!#$%&'*+.^_`|~0-9A-Za-z-]+$/;
const PLAIN = /^(?:[!-~](?:[ -~]*[!-~])?)?$/;
const WRAPPED = /^=\?base64\?(.*)\?=$/s;
const BASE64 = /^(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/;
/** Keywords whose values are data, in which the mark means nothing. */
const DATA_KEYWORDS = new Set(["const", "default", "enum", "examples"]);

const NAMED_BY = new Map([
  ["tools/call", "name"],
  ["prompts/get", "name"],
  ["resources/read", "uri"],
  ["tasks/get", "taskId"],
  ["tasks/update", "taskId"],
  ["tasks/cancel", "taskId"],
]);

/** The header parameters that an input schema declares, or the rule that it breaks. */
export function headerParamsOf(schema: unknown): HeaderParam[] | string {
  const headerParams: HeaderParam[] = [];
  // `path` is undefined once the walk has left the chain of `properties`.
  const pending: { node: unknown; path: string[] | undefined }[] = [{ node: schema, path: [] }];
  for (let next = pending.pop(); next; next = pending.pop()) {
    const { node, path } = next;
    if (typeof node !== "object" || node === null) continue;
    for (const [keyword, value] of Object.entries(node)) {
      if (keyword === MARK) {
        if (!path?.length) return `${MARK} is allowed only on a property`;
        if (typeof value !== "string" || !TOKEN.test(value)) return `${MARK} must be a header name`;
        if (!isPrimitive(asObject(node).type)) return `${MARK} needs a string, integer or boolean property`;
        const header = `mcp-param-${value.toLowerCase()}`;
        if (headerParams.some((param) => param.header === header)) return `${MARK} names a header twice`;
        headerParams.push({ header, path });
      } else if (keyword === "properties" && isObject(value)) {
        for (const [name, child] of Object.entries(value)) pending.push({ node: child, path: path && [...path, name] });
      } else if (!DATA_KEYWORDS.has(keyword)) {
        pending.push({ node: value, path: undefined });
      }
    }
  }
  return headerParams;
}

function isPrimitive(type: unknown): boolean {
  const types = [type].flat().filter((each) => each !== "null");
  return types.length > 0 && types.every((each) => each === "string" || each === "integer" || each === "boolean");
}

export function mirroredHeaders(
  method: string,
  params: Body,
  headerParams: readonly HeaderParam[] = [],
): Record<string, string> {
  const headers: Record<string, string> = { "mcp-protocol-version": MODERN_VERSION, "mcp-method": wrap(method) };
  const name = nameOf(method, params);
  if (name !== undefined) headers["mcp-name"] = wrap(name);
  for (const { header, path } of headerParams) {
    const value = argumentAt(params, path);
    if (value !== undefined) headers[header] = wrap(decodeString(value) ?? plainNumber(value));
  }
  return headers;
}

export type ReceivedHeaders = Readonly<Record<string, string | string[] | undefined>>;

/** What is wrong with a request's `Mcp-Method` and `Mcp-Name`, if anything. */
export function standardMismatch(headers: ReceivedHeaders, method: string, params: Body): string | undefined {
  if (headers["mcp-method"] !== method) return "The Mcp-Method header must equal the request's method";
  const name = nameOf(method, params);
  if (name === undefined || unwrap(headers["mcp-name"]) === name) return undefined;
  return `The Mcp-Name header must equal the request's params.${NAMED_BY.get(method)}`;
}

/** What is wrong with a tool call's `Mcp-Param-` headers, if anything. */
export function argumentMismatch(
  headers: ReceivedHeaders,
  params: Body,
  headerParams: readonly HeaderParam[],
): string | undefined {
  const wrong = headerParams.find(({ header, path }) => {
    const value = argumentAt(params, path);
    if (value === undefined) return headers[header] !== undefined;
    const sent = unwrap(headers[header]);
    if (/^[\d-]/.test(value)) return !sent || Number(sent) !== Number(value);
    return sent !== (decodeString(value) ?? value);
  });
  return wrong && `The ${wrong.header} header must equal the argument ${wrong.path.join(".")}`;
}

function nameOf(method: string, params: Body): string | undefined {
  const key = NAMED_BY.get(method);
  return key === "name" ? params.name : key && params.string(key);
}

/** A string, number or boolean among the arguments. */
function argumentAt(params: Body, [first = "", ...rest]: readonly string[]): Json | undefined {
  const value = rest.reduce((json, name) => membersOf(json).get(keyOf(name)), params.arguments().get(keyOf(first)));
  return value === undefined || /^[n[{]/.test(value) ? undefined : value;
}

const plainNumber = (json: Json): string => (/^-?\d+[.eE]/.test(json) ? String(Number(json)) : json);

function wrap(value: string): string {
  return PLAIN.test(value) && !WRAPPED.test(value) ? value : `=?base64?${Buffer.from(value).toString("base64")}?=`;
}

/** Undefined for a header that is missing or badly encoded. */
function unwrap(header: string | string[] | undefined): string | undefined {
  if (typeof header !== "string" || /[^\t -~]/.test(header)) return undefined;
  const encoded = WRAPPED.exec(header)?.[1];
  if (encoded === undefined) return header;
  return BASE64.test(encoded) ? Buffer.from(encoded, "base64").toString() : undefined;
}
