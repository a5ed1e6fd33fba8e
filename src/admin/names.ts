// A server's name in a URL. No URL can hold half of a surrogate pair, and no path has a segment "", "." or "..".
import type { Fleet } from "../supervisor/fleet.ts";
import type { Server } from "../supervisor/server/server.ts";

/** A name as it reads after a trip through a URL. */
export const wellFormed = (name: string): string => name.replace(/\p{Cs}/gu, "\ufffd");

export const encodeName = (name: string): string => encodeURIComponent(wellFormed(name));

const asSegment = (name: string) => (/^\.{0,2}$/.test(name) ? `\ufffd${name}` : wellFormed(name));

/** Percent-encoding the dots would not do, since a URL parser resolves those too. */
export const pathSegment = (name: string): string => encodeURIComponent(asSegment(name));

/** Whether `asked`, which comes from a path or a query, stands for this name. */
export const standsFor = (asked: string, name: string): boolean => asSegment(asked) === asSegment(name);

/** Finds the server that a URL names. */
export function serverNamed(fleet: Fleet, name: string): Server | undefined {
  return fleet.get(name) ?? fleet.servers.find((server) => standsFor(name, server.name));
}
