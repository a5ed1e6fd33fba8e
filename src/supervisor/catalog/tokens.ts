import { decodeObject } from "../../protocol/json.ts";
import type { Listing } from "./catalog.ts";

/** The usual rule of thumb for English and JSON. Each model's tokenizer differs. */
const BYTES_PER_TOKEN = 4;

const estimates = new WeakMap<Listing["entries"], number>();

/** Roughly what a listing of tools adds to each request to a model. It is worked out once, when first wanted. */
export function estimateTokens({ entries }: Listing): number {
  const known = estimates.get(entries);
  if (known !== undefined) return known;
  let bytes = 0;
  for (const { json, app } of entries.values()) {
    if (app?.forModel === false) continue;
    // Clients give the model only these members.
    const { name, description, inputSchema } = decodeObject(json);
    bytes += Buffer.byteLength(JSON.stringify({ name, description, inputSchema }));
  }
  const tokens = Math.ceil(bytes / BYTES_PER_TOKEN);
  estimates.set(entries, tokens);
  return tokens;
}
