// Which clients may share an instance, by their era and capabilities, and what that instance is told of them.
import { setCapped } from "../../base/capped.ts";
import type { Settings } from "../../config/settings.ts";
import { LATEST_LEGACY_VERSION, MODERN_VERSION, type Profile } from "../../protocol/eras.ts";
import { decodeObject, detached, isObject, type Json } from "../../protocol/json.ts";
import { SHARED_PROFILE, UPKEEP_INFO } from "../connection/client-profile.ts";

/** What an instance is told of all the clients that share it. */
export interface SharedProfile extends Profile {
  /** Equal for profiles that differ only in how they are written. */
  readonly key: string;
  readonly declaresRoots: boolean;
}

const MAX_REMEMBERED = 64;

/** For the modern clients of a server that speaks both eras over HTTP. */
const MODERN_SHARED: SharedProfile = {
  ...SHARED_PROFILE,
  protocolVersion: MODERN_VERSION,
  key: "modern",
  declaresRoots: false,
};

export const isModern = ({ protocolVersion }: Profile): boolean => protocolVersion === MODERN_VERSION;

/** One server's shared profiles. They are remembered, since a stateless client states its profile with every call. */
export class Profiles {
  /** The server is known to speak the modern era too, though its default pool speaks the legacy one. */
  hasModernPool = false;
  readonly #legacy = new Map<Json, SharedProfile>();
  readonly #modern = new Map<Json, SharedProfile>();

  /** Returns undefined for a client that the default profile suits. */
  of(client: Profile, { capabilities }: Settings): SharedProfile | undefined {
    if (capabilities === "all") return this.hasModernPool && isModern(client) ? MODERN_SHARED : undefined;
    const known = isModern(client) ? this.#modern : this.#legacy;
    let profile = known.get(client.capabilities);
    if (!profile) {
      profile = sharedProfile(client);
      setCapped(known, profile.capabilities, profile, MAX_REMEMBERED);
    }
    return profile.key === `${LATEST_LEGACY_VERSION} {}` ? undefined : profile;
  }
}

function sharedProfile(client: Profile): SharedProfile {
  const protocolVersion = isModern(client) ? MODERN_VERSION : LATEST_LEGACY_VERSION;
  const declared = decodeObject(client.capabilities);
  const sorted = JSON.stringify(declared, (_, value) =>
    isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value,
  );
  return {
    protocolVersion,
    info: UPKEEP_INFO,
    capabilities: detached(client.capabilities),
    key: `${protocolVersion} ${sorted}`,
    declaresRoots: Boolean(declared.roots),
  };
}
