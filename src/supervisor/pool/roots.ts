import { MODERN_VERSION } from "../../protocol/eras.ts";
import type { Client } from "../client.ts";
import type { LearnedTraits } from "./context.ts";
import type { Instance } from "./instance.ts";

/** Whether the server has asked for the roots of its modern client, or is starting and may be about to. */
export function mayLackRoots(owner: Client | undefined, traits: LearnedTraits, { state }: Instance): boolean {
  const profile = owner?.profile;
  if (profile?.protocolVersion !== MODERN_VERSION) return false;
  const { wantsRoots = false, roots } = traits;
  return (
    wantsRoots || (roots === undefined && state.stage.name === "starting" && profile.capabilities.includes('"roots"'))
  );
}
