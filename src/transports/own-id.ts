import { decodeString, type Json } from "../protocol/json.ts";

/** One of upkeep's own ids or progress tokens. Some servers hand numbers back as strings. */
export const ownId = (json: Json | undefined): number => Number(decodeString(json) ?? json);
