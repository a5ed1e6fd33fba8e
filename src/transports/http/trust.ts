import { readFileSync } from "node:fs";
import tls, { type SecureContext } from "node:tls";
import type { TlsSettings } from "../../config/settings.ts";

/** Parsing the usual roots takes tens of milliseconds, which a reconnect should not pay again. */
const contexts = new WeakMap<TlsSettings, SecureContext>();

/** Node would take `ca` in place of the usual roots, but a private server often has a public authorization server. */
export function secureContextOf(settings: TlsSettings | undefined): SecureContext | undefined {
  if (!settings) return undefined;
  const { ca, cert, key } = settings;
  const context = contexts.get(settings) ?? tls.createSecureContext({ cert, key, ca: ca && [...usualRoots(), ca] });
  contexts.set(settings, context);
  return context;
}

function usualRoots(): readonly string[] {
  // Since Node 22.15, and with the system's own roots where Node has been told to use them.
  if ("getCACertificates" in tls && typeof tls.getCACertificates === "function") return tls.getCACertificates();
  const extra = process.env.NODE_EXTRA_CA_CERTS;
  try {
    return extra ? [...tls.rootCertificates, readFileSync(extra, "utf8")] : tls.rootCertificates;
  } catch {
    // Node has warned of it at its start.
    return tls.rootCertificates;
  }
}
