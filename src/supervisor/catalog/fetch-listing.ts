import { lengthOf, mapInSlices } from "../../base/slices.ts";
import { formatSize } from "../../base/text.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import { Body } from "../../protocol/body.ts";
import type { Json } from "../../protocol/json.ts";
import { type Kind, LISTINGS } from "../../protocol/listings.ts";
import { ErrorCode, readError } from "../../protocol/message.ts";
import { eachItem } from "../../protocol/scanner.ts";
import type { Limit, Outcome, RpcClient } from "../connection/rpc.ts";
import type { RawListing } from "./catalog.ts";

const MAX_PAGES = 1_000;
const MAX_ITEMS = 100_000;

export interface Fetched {
  /** What was listed, even if not all of it; undefined if nothing was. */
  readonly listing?: RawListing;
  readonly fault?: Fault;
}

export interface FetchOptions {
  readonly maxSize: number;
  /** The deadline for each page. */
  readonly limit: Limit;
  /** Called before each page but the first, with the number fetched so far. Returning false leaves a preview. */
  goesOn(pages: number): boolean;
}

/** Fetches the pages of a listing. It stops early at a repeated cursor or a size limit. */
export async function fetchListing(
  rpc: RpcClient,
  kind: Kind,
  { maxSize, limit, goesOn }: FetchOptions,
): Promise<Fetched> {
  const { method, field } = LISTINGS[kind];
  const cursors = new Set<Json>();
  let items: Json[] = [];
  let first: Body | undefined;
  let size = 0;
  const listed = (problem?: string): RawListing => {
    const ttlMs = Number(first?.fields.get("ttlMs"));
    return {
      items,
      problem,
      ttlMs: ttlMs > 0 ? Math.floor(Math.min(ttlMs, 2 ** 53)) : 0,
      isPublic: first?.string("cacheScope") === "public",
    };
  };

  for (let cursor: Json | undefined; ; ) {
    const outcome = await rpc.request(method, Body.EMPTY.with({ cursor }), limit);
    const result = outcome.answer?.result;
    const list = result?.fields.get(field);
    // Go writes an empty list as null.
    if (!result || (list !== "null" && list?.[0] !== "[")) {
      if (!first && isUnknownMethod(outcome)) return { listing: listed() };
      const fault = faultIn(outcome, method, field);
      return { fault, listing: first && listed(`${method} ended early: ${fault.message}`) };
    }
    first ??= result;
    items = items.concat(await mapInSlices(eachItem(list, MAX_ITEMS - items.length), lengthOf, (item) => item));
    size += result.json.length;
    cursor = result.string("nextCursor") === undefined ? undefined : result.fields.get("nextCursor");
    // An empty cursor is a cursor by the specification, but many servers mean "no more" by it, and then repeat it.
    if (cursor === undefined || (cursor === '""' && cursors.has(cursor))) return { listing: listed() };
    if (cursors.has(cursor)) return { listing: listed(`${method} ended early: the server repeated a cursor`) };
    if (cursors.add(cursor).size >= MAX_PAGES || items.length >= MAX_ITEMS || size > maxSize) {
      return {
        listing: listed(`${method} was cut off at ${MAX_PAGES} pages, ${MAX_ITEMS} entries or ${formatSize(maxSize)}`),
      };
    }
    if (!goesOn(cursors.size)) return { listing: { ...listed(), isPreview: true } };
  }
}

function isUnknownMethod({ answer, failure }: Outcome): boolean {
  const error = answer?.error ?? failure?.response?.error;
  return error !== undefined && readError(error).code === ErrorCode.methodNotFound;
}

function faultIn({ answer, failure }: Outcome, method: string, field: string): Fault {
  if (failure) return failure.fault;
  if (!answer.error) return { kind: "protocol", message: `The server's answer to ${method} has no "${field}" list` };
  const { code, message } = readError(answer.error);
  return {
    kind: "protocol",
    message: `The server refused ${method} with error ${code}: ${message}`,
    hint: "Read the server's logs. upkeep lists it again by itself.",
  };
}
