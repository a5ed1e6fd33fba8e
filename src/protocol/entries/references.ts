import { isObject, type JsonObject } from "../json.ts";
import { contentOf, subschemasOf } from "./keywords.ts";

/** What relative ids are resolved against. Nothing is ever fetched. */
const DEFAULT_BASE = "schema://root/";
/** `URL` takes these, but Ajv does not: a stray percent sign, and a URN without a namespace. */
const MALFORMED_URI = /%(?![\da-f]{2})|^urn:(?![\da-z][\da-z-]{0,31}:.)/i;
const ANCHOR = /^[a-z_][\w.-]*$/i;

/** Ajv finds neither the anchor of the root, nor the ids and anchors under `prefixItems`. */
type Place = "root" | "inner" | "tuple";

/** Why a validator would not compile a schema. The message continues "the schema has…". */
export class SchemaError extends Error {}

export const quoted = (value: unknown): string => JSON.stringify(value).slice(0, 100);

/** The places in one schema that a `$ref` can name. The constructor and `resolve` throw a `SchemaError`. */
export class References {
  /** The absolute form of each `$id` but the root's. */
  readonly innerIds: string[] = [];
  readonly rootId: string | undefined;
  readonly #targets = new Map<string, JsonObject>();
  readonly #bases = new Map<JsonObject, string>();

  constructor(root: JsonObject) {
    const id = typeof root.$id === "string" ? absolute(root.$id, DEFAULT_BASE) : DEFAULT_BASE;
    this.rootId = typeof root.$id === "string" ? id : undefined;
    this.#targets.set(id, root);
    this.#index(root, id, "root");
  }

  resolve(ref: string, from: JsonObject): unknown {
    const uri = absolute(ref, this.#bases.get(from) ?? DEFAULT_BASE);
    const [resource = "", pointer] = uri.split(/#\/(.*)/s);
    let target: unknown = this.#targets.get(resource);
    for (const token of pointer?.split("/") ?? []) target = memberOf(target, token);
    if (isObject(target) || typeof target === "boolean") return target;
    throw new SchemaError(`a $ref to ${quoted(ref)}, which is not a schema within it`);
  }

  #index(schema: JsonObject, outerBase: string, place: Place): void {
    let base = outerBase;
    if (place !== "root" && typeof schema.$id === "string") {
      base = absolute(schema.$id, outerBase);
      if (place === "inner") this.#add(base, schema, schema.$id);
      if (!base.includes("#")) this.innerIds.push(base);
    }
    this.#bases.set(schema, base);
    for (const anchor of [schema.$anchor, schema.$dynamicAnchor]) {
      if (typeof anchor !== "string") continue;
      if (!ANCHOR.test(anchor)) throw new SchemaError(`the invalid anchor ${quoted(anchor)}`);
      if (place === "inner") this.#add(absolute(`#${anchor}`, base), schema, anchor);
    }
    // Ajv looks for ids under unknown keywords too.
    const inners = subschemasOf(schema);
    for (const keyword of Object.keys(schema)) if (!contentOf(keyword)) inners.push(schema[keyword]);
    const tuple = new Set(Array.isArray(schema.prefixItems) ? schema.prefixItems : undefined);
    for (const inner of inners)
      if (isObject(inner)) this.#index(inner, base, place === "tuple" || tuple.has(inner) ? "tuple" : "inner");
  }

  #add(uri: string, schema: JsonObject, written: string): void {
    if (this.#targets.has(uri)) throw new SchemaError(`the id ${quoted(written)} twice`);
    this.#targets.set(uri, schema);
  }
}

/** An empty fragment is dropped, as it names the whole resource. */
function absolute(reference: string, base: string): string {
  if (MALFORMED_URI.test(reference) || (reference[0] !== "#" && !URL.canParse(reference, base)))
    throw new SchemaError(`the invalid URI ${quoted(reference)}`);
  const uri = reference[0] === "#" ? base.split("#")[0] + reference : new URL(reference, base).href;
  return uri.replace(/#\/?$/, "");
}

/** Follows one token of a JSON Pointer in a URI's fragment. */
function memberOf(parent: unknown, token: string): unknown {
  if (typeof parent !== "object" || parent === null) return undefined;
  try {
    const key = decodeURIComponent(token).replaceAll("~1", "/").replaceAll("~0", "~");
    return Object.getOwnPropertyDescriptor(parent, key)?.value;
  } catch {
    return undefined;
  }
}
