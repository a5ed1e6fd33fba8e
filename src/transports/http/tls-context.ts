import { readFileSync } from "node:fs";
import tls, { type SecureContext } from "node:tls";
import type { TlsSettings } from "../../config/settings.ts";
import type { SecureContexts } from "../transport.ts";

/**
 * Adds `ca` to the default roots instead of replacing them, since a private server often has a public authorization
 * server.
 */
export function secureContextOf(settings: TlsSettings | undefined, cache?: SecureContexts): SecureContext | undefined {
  if (!settings) return undefined;
  const { ca, cert, key } = settings;
  const context = cache?.get(settings) ?? tls.createSecureContext({ cert, key, ca: ca && [...defaultRoots(), ca] });
  cache?.set(settings, context);
  return context;
}

function defaultRoots(): readonly string[] {
  // This function exists since Node 22.15. It includes the system's roots if Node has been told to use them.
  if ("getCACertificates" in tls && typeof tls.getCACertificates === "function") return tls.getCACertificates();
  const extra = process.env.NODE_EXTRA_CA_CERTS;
  try {
    return extra ? [...tls.rootCertificates, readFileSync(extra, "utf8")] : tls.rootCertificates;
  } catch {
    // Node has already warned about the unreadable file at startup.
    return tls.rootCertificates;
  }
}
