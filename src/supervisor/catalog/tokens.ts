import { decodeObject } from "../../protocol/json.ts";
import type { Listing } from "./catalog.ts";

/** The usual rule of thumb for English and JSON. Each model's tokenizer differs. */
const BYTES_PER_TOKEN = 4;

/** Roughly what a listing of tools adds to each request to a model. */
export function estimateTokens({ entries }: Listing): number {
  let bytes = 0;
  for (const { json, app } of entries.values()) {
    if (app?.forModel === false) continue;
    // Clients give the model only these members.
    const { name, description, inputSchema } = decodeObject(json);
    bytes += Buffer.byteLength(JSON.stringify({ name, description, inputSchema }));
  }
  return Math.ceil(bytes / BYTES_PER_TOKEN);
}
