import { lengthOf, mapInSlices } from "../../base/slices.ts";
import { Body } from "../../protocol/body.ts";
import { forLegacyClient } from "../../protocol/entries/tool-schemas.ts";
import type { Era } from "../../protocol/eras.ts";
import { type Json, joinItems } from "../../protocol/json.ts";
import { type Kind, LISTINGS } from "../../protocol/listings.ts";

/** A whole listing as one page, so that a client that ignores cursors misses nothing. */
export async function listingResult(kind: Kind, entries: readonly Json[], era: Era): Promise<Body> {
  const items = kind === "tools" && era === "legacy" ? await mapInSlices(entries, lengthOf, forLegacyClient) : entries;
  return Body.EMPTY.with({ [LISTINGS[kind].field]: joinItems(items) });
}
