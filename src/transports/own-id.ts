import { decodeString, type Json } from "../protocol/json.ts";

/** Parses a request id or progress token that upkeep issued. Some servers hand numbers back as strings. */
export const ownId = (json: Json | undefined): number => Number(decodeString(json) ?? json);
