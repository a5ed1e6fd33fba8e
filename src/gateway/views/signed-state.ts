// A modern server keeps an unfinished call in `requestState`, and takes all of upkeep's clients for one. A seal in
// front of the state lets only the token that was given it go on with the call.
import { createHmac, timingSafeEqual } from "node:crypto";
import type { Body } from "../../protocol/body.ts";
import { encode } from "../../protocol/json.ts";

const SEAL_LENGTH = 43;

const sealOf = (state: string, key: string) => createHmac("sha256", key).update(state).digest("base64url");

export function sealed(result: Body, key: string): Body {
  const state = result.string("requestState");
  return state === undefined ? result : result.with({ requestState: encode(sealOf(state, key) + state) });
}

/** The params as the server expects them, or undefined if their state was not sealed with this key. */
export function unsealed(params: Body, key: string): Body | undefined {
  if ((params.fields.get("requestState") ?? "null") === "null") return params;
  const given = params.string("requestState") ?? "";
  const state = given.slice(SEAL_LENGTH);
  const seal = Buffer.from(given.slice(0, SEAL_LENGTH));
  const isOwn = seal.length === SEAL_LENGTH && timingSafeEqual(seal, Buffer.from(sealOf(state, key)));
  return isOwn ? params.with({ requestState: encode(state) }) : undefined;
}
