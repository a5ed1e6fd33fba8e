// A server's name in a URL. JSON can spell half of a surrogate pair, which no URL can hold.
import type { Fleet } from "../supervisor/fleet.ts";
import type { Server } from "../supervisor/server/server.ts";

/** A name as it reads after a trip through a URL. */
export const wellFormed = (name: string): string => name.replace(/\p{Cs}/gu, "\ufffd");

export const encodeName = (name: string): string => encodeURIComponent(wellFormed(name));

/** Finds the server that a URL names. */
export function serverNamed(fleet: Fleet, name: string): Server | undefined {
  return fleet.get(name) ?? fleet.servers.find((server) => wellFormed(server.name) === name);
}
