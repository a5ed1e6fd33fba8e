// What another library's error means. Only its class and `code` count: a message is free text, often empty, and may
// be a server's own words, and a name is whatever someone chose to call a class.
import { type Fault, FaultError } from "./cause.ts";

/** How many errors of one chain are looked at. */
const NODE_BUDGET = 1_000;

const words = (list: string): ReadonlySet<string> => new Set(list.trim().split(/\s+/));

const CLOSED = words(`
  EPIPE ECONNRESET ECONNABORTED ENETRESET ENOTCONN ESHUTDOWN EOF ERR_SOCKET_CLOSED ERR_IPC_CHANNEL_CLOSED
  ERR_STREAM_DESTROYED ERR_STREAM_PREMATURE_CLOSE ERR_STREAM_WRITE_AFTER_END ERR_STREAM_ALREADY_FINISHED
  UND_ERR_SOCKET UND_ERR_CLOSED UND_ERR_DESTROYED UND_ERR_RES_CONTENT_LENGTH_MISMATCH HPE_INVALID_EOF_STATE`);

const UNREACHABLE = words(`
  ECONNREFUSED ENOTFOUND EAI_AGAIN EAI_FAIL EHOSTUNREACH EHOSTDOWN ENETUNREACH ENETDOWN EADDRNOTAVAIL ETIMEDOUT
  ERR_SOCKET_CONNECTION_TIMEOUT UND_ERR_CONNECT_TIMEOUT`);

/** OpenSSL's certificate errors, which Node passes on without a prefix, and EPROTO for a failed TLS handshake. */
const TLS = words(`
  CERT_CHAIN_TOO_LONG CERT_HAS_EXPIRED CERT_NOT_YET_VALID CERT_REJECTED CERT_REVOKED CERT_SIGNATURE_FAILURE
  CERT_UNTRUSTED CRL_HAS_EXPIRED CRL_NOT_YET_VALID CRL_SIGNATURE_FAILURE DEPTH_ZERO_SELF_SIGNED_CERT
  ERROR_IN_CERT_NOT_AFTER_FIELD ERROR_IN_CERT_NOT_BEFORE_FIELD HOSTNAME_MISMATCH INVALID_CA INVALID_PURPOSE
  PATH_LENGTH_EXCEEDED SELF_SIGNED_CERT_IN_CHAIN UNABLE_TO_DECODE_ISSUER_PUBLIC_KEY UNABLE_TO_DECRYPT_CERT_SIGNATURE
  UNABLE_TO_GET_CRL UNABLE_TO_GET_ISSUER_CERT UNABLE_TO_GET_ISSUER_CERT_LOCALLY UNABLE_TO_VERIFY_LEAF_SIGNATURE EPROTO`);
const TLS_FAMILY = /^ERR_(?:TLS|SSL)_[A-Z\d_/]{1,80}$/;

/** The fault behind an error: the one nearest to it along `cause` and `AggregateError` chains, if there is any. */
export function classifyError(error: unknown): Fault | undefined {
  // A set visits what is added while it is walked, and nothing twice, so this is a breadth-first search.
  const chain = new Set<unknown>([error]);
  for (const node of chain) {
    const fault = guarded(() => recognise(node, error));
    if (fault) return fault;
    const members = guarded(() => (node instanceof AggregateError ? [...node.errors.slice(0, NODE_BUDGET)] : []));
    for (const next of [guarded(() => member(node, "cause")), ...(members ?? [])]) {
      if (chain.size < NODE_BUDGET) chain.add(next);
    }
  }
  return undefined;
}

function recognise(node: unknown, error: unknown): Fault | undefined {
  if (node instanceof FaultError) return node.fault;
  const code = member(node, "code");
  if (typeof code !== "string") return undefined;
  if (CLOSED.has(code)) return { kind: "stream-closed", code, message: `The connection was cut (${code})`, error };
  if (UNREACHABLE.has(code)) {
    return { kind: "unreachable", code, message: `The server can't be reached (${code})`, error };
  }
  if (TLS.has(code) || TLS_FAMILY.test(code)) return { kind: "tls", code, message: `TLS failed (${code})`, error };
  return undefined;
}

function member(node: unknown, key: string): unknown {
  return typeof node === "object" && node !== null ? Reflect.get(node, key) : undefined;
}

/** A getter may throw, and a revoked proxy does so even on `instanceof`. */
function guarded<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
