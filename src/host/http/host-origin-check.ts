import type { IncomingMessage } from "node:http";
import { bracketed, isLoopback } from "../../base/loopback.ts";
import { oneLine } from "../../base/text.ts";
import type { FleetSettings } from "../../config/settings.ts";

export type HostOriginRules = Pick<FleetSettings, "allowedHosts" | "allowedOrigins">;

/** Rejects requests from web pages: cross-site requests by their Origin, and DNS rebinding by their Host. */
export class HostOriginCheck {
  readonly #hosts: ReadonlySet<string>;
  readonly #origins: ReadonlySet<string>;
  /** Nearly every request repeats the Host of the one before. */
  #lastGoodHost: string | undefined;

  constructor(boundHost: string, { allowedHosts, allowedOrigins }: HostOriginRules) {
    this.#hosts = new Set([bracketed(boundHost), ...allowedHosts].map((host) => host.toLowerCase()));
    this.#origins = new Set(allowedOrigins.map((origin) => origin.toLowerCase().replace(/\/$/, "")));
  }

  /** Why the request is refused, if it is. Any origin may ask for what is public. */
  refusal(request: IncomingMessage, isPublic = false): string | undefined {
    const { host = "", origin } = request.headers;
    if (host !== this.#lastGoodHost && !this.#allowsHost(host.toLowerCase(), request)) {
      return `The Host "${oneLine(host, 100)}" is not allowed. Add it to "allowedHosts" in upkeep's config.`;
    }
    this.#lastGoodHost = host;
    if (origin === undefined || isPublic || this.#allowsOrigin(origin.toLowerCase(), host.toLowerCase()))
      return undefined;
    return `The Origin "${oneLine(origin, 100)}" is not allowed. Add it to "allowedOrigins" in upkeep's config.`;
  }

  #allowsHost(host: string, { socket }: IncomingMessage): boolean {
    const name = withoutPort(host);
    const ownAddress = bracketed(socket.localAddress?.replace(/^::ffff:/, "") ?? "localhost");
    return isLoopback(name) || name === ownAddress || this.#hosts.has(name) || this.#hosts.has(host);
  }

  #allowsOrigin(origin: string, host: string): boolean {
    if (this.#origins.has(origin)) return true;
    const site = /^https?:\/\/(.+)$/.exec(origin)?.[1];
    return site !== undefined && canonical(site) === canonical(host);
  }
}

const withoutPort = (host: string) => host.replace(/:\d+$/, "");

/** All loopback names count as one site, but another port is another program. */
function canonical(host: string): string {
  const name = withoutPort(host);
  return isLoopback(name) ? `localhost${host.slice(name.length)}` : host;
}
