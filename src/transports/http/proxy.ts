// Chooses a proxy from the HTTP_PROXY, HTTPS_PROXY and NO_PROXY variables.
import { BlockList, isIP } from "node:net";
import { isLoopback } from "../../base/loopback.ts";
import type { Environment } from "../../config/variables/environment.ts";

/** Chromium's word for "send loopback through the proxy too". */
const PROXY_LOOPBACK = "<-loopback>";

export interface ProxySetting {
  readonly variable: string;
  /** Undefined where the value is not an http or https URL. */
  readonly url: URL | undefined;
}

export function proxyFor(target: URL, env: Environment): ProxySetting | undefined {
  const name = target.protocol === "https:" ? "https_proxy" : "http_proxy";
  const variable = env[name] ? name : name.toUpperCase();
  const value = env[variable]?.trim();
  if (!value) return undefined;
  const exemptions = (env.no_proxy || env.NO_PROXY || "").toLowerCase().split(/[\s,]+/);
  if (isLoopback(target.hostname) && !exemptions.includes(PROXY_LOOPBACK)) return undefined;
  if (exemptions.some((exemption) => exempts(exemption, target))) return undefined;
  const text = value.includes("://") ? value : `http://${value}`;
  return { variable, url: /^https?:/i.test(text) && URL.canParse(text) ? new URL(text) : undefined };
}

export const portOf = ({ port, protocol }: URL): string => port || (protocol === "https:" ? "443" : "80");
export const unbracketed = (host: string): string => host.replace(/^\[|\]$/g, "");

/** An exemption is `*`, a host with its subdomains, an address or a CIDR range. A host or address may have a port. */
function exempts(exemption: string, target: URL): boolean {
  if (exemption === "*") return true;
  const host = unbracketed(target.hostname).replace(/\.$/, "");
  if (exemption.includes("/")) return isInRange(host, exemption);
  const [, name = exemption, port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(exemption) ?? [];
  if (port !== undefined && port !== portOf(target)) return false;
  const domain = unbracketed(name).replace(/^\*?\.|\.$/g, "");
  return host === domain || (domain !== "" && isIP(host) === 0 && host.endsWith(`.${domain}`));
}

function isInRange(host: string, range: string): boolean {
  const [, network = "", bits] = /^(.*)\/(\d{1,3})$/.exec(range) ?? [];
  const version = isIP(host);
  if (version === 0 || version !== isIP(network) || Number(bits) > (version === 4 ? 32 : 128)) return false;
  const family = version === 4 ? "ipv4" : "ipv6";
  const list = new BlockList();
  list.addSubnet(network, Number(bits), family);
  return list.check(host, family);
}
