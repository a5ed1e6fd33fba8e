// A modern server keeps an unfinished call in `requestState`, and sees all of upkeep's clients as one. A signature in
// front of the state lets only the token that was given the state continue the call.
import { createHmac, timingSafeEqual } from "node:crypto";
import type { Body } from "../../protocol/body.ts";
import { encode } from "../../protocol/json.ts";

const SIGNATURE_LENGTH = 43;

const signatureOf = (state: string, key: string) => createHmac("sha256", key).update(state).digest("base64url");

export function signState(result: Body, key: string): Body {
  const state = result.string("requestState");
  return state === undefined ? result : result.with({ requestState: encode(signatureOf(state, key) + state) });
}

/** The params as the server expects them, or undefined if their state was not signed with this key. */
export function verifyState(params: Body, key: string): Body | undefined {
  if ((params.fields.get("requestState") ?? "null") === "null") return params;
  const given = params.string("requestState") ?? "";
  const state = given.slice(SIGNATURE_LENGTH);
  const signature = Buffer.from(given.slice(0, SIGNATURE_LENGTH));
  const isOwn =
    signature.length === SIGNATURE_LENGTH && timingSafeEqual(signature, Buffer.from(signatureOf(state, key)));
  return isOwn ? params.with({ requestState: encode(state) }) : undefined;
}
