// What history and spans say of a call. A client chooses its method and names, so only known ones are passed on.
import { KINDS, LISTINGS } from "../../protocol/listings.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { CallRequest } from "./call.ts";

const METHODS = [
  "tools/call",
  "prompts/get",
  "resources/read",
  "completion/complete",
  ...KINDS.map((kind) => LISTINGS[kind].method),
  ...["get", "result", "update", "cancel", "list"].map((verb) => `tasks/${verb}`),
];

/** OpenTelemetry's word for a value outside a known set. */
const OTHER_METHOD = "_OTHER";

/** Returns upkeep's own copy of the string, since the client's is a slice that keeps its whole message in memory. */
export function knownMethod(request: CallRequest): string {
  for (const method of METHODS) if (method === request.method) return method;
  return OTHER_METHOD;
}

/** The tool or prompt as the catalog spells it, if it is there. */
export function listedName({ method, params }: CallRequest, catalog: Catalog): string | undefined {
  const kind = method === "tools/call" ? "tools" : method === "prompts/get" ? "prompts" : undefined;
  return kind && catalog.listing(kind)?.entries.get(params.name ?? "")?.key;
}

export const withoutCredentials = (uri: string): string =>
  uri.replace(/[?#].*/s, "").replace(/^([^/]*\/\/)[^/]*@/, "$1");
