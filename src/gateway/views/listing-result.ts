import { Body } from "../../protocol/body.ts";
import { forLegacyClient } from "../../protocol/entries/tool-schemas.ts";
import type { Era } from "../../protocol/eras.ts";
import { type Json, joinItems } from "../../protocol/json.ts";
import { type Kind, LISTINGS } from "../../protocol/listings.ts";

/** A whole listing as one page, so that a client that ignores cursors misses nothing. */
export function listingResult(kind: Kind, entries: readonly Json[], era: Era): Body {
  const items = kind === "tools" && era === "legacy" ? entries.map(forLegacyClient) : entries;
  return Body.EMPTY.with({ [LISTINGS[kind].field]: joinItems(items) });
}
