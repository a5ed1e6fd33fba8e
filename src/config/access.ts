// Validates the TLS files and the OAuth client of a remote server, for config entries and flags alike.
import { isLoopback } from "../base/loopback.ts";
import { KeyError, type KeyPath } from "./error.ts";
import type { AccessConfig, OAuthConfig } from "./input.ts";
import type { OAuthSettings, TlsSettings, UrlLaunch } from "./settings.ts";
import { PENDING } from "./variables/commands.ts";
import type { Variables } from "./variables/variables.ts";

const CURVES: Readonly<Record<string, string>> = { prime256v1: "ES256", secp384r1: "ES384", secp521r1: "ES512" };
/** Matches a run of base64 as long as the shortest private key. A long path may match too. */
const KEY_MATERIAL = /[\w+/-]{43}(?!.*\.\w+$)/s;
const PEM_HINT = "Check the path, or give the whole text with its -----BEGIN line, not encoded again.";

export function readAccess(given: AccessConfig, variables: Variables): Pick<UrlLaunch, "tls" | "oauth"> {
  const { ca, cert, key, oauth } = given;
  return {
    ...((ca || cert || key) && { tls: readTls(given, variables) }),
    ...(oauth !== undefined && oauth !== true && { oauth: oauth && readOAuth(oauth, variables) }),
  };
}

export function readCa(given: string | undefined, path: KeyPath, variables: Variables): string | undefined {
  const pem = readPem(given, path, variables);
  if (pem !== undefined) certificateIn(pem, path);
  return pem;
}

function readTls(given: AccessConfig, variables: Variables): TlsSettings {
  // Where `key` is absent, the certificate's file may hold both.
  const [ca, cert, key = cert] = (["ca", "cert", "key"] as const).map((name) =>
    readPem(given[name], [name], variables),
  );
  if (ca !== undefined) certificateIn(ca, ["ca"]);
  if (key === undefined || variables.secrets.includes(PENDING)) return { ca };
  if (cert === undefined) throw new KeyError(["key"], 'has no "cert"', "Add the certificate that goes with it.");
  if (certificateIn(cert, ["cert"]).checkPrivateKey(privateKeyIn(key, ["key"]))) return { ca, cert, key };
  throw new KeyError(["key"], 'does not belong to "cert"', "Give the key that the certificate was issued for.");
}

function readOAuth(given: OAuthConfig, variables: Variables): OAuthSettings {
  const text = (name: "clientId" | "clientSecret" | "clientMetadataUrl" | "issuer" | "redirectUri") =>
    variables.expand(given[name] ?? "", ["oauth", name]) || undefined;
  const settings: OAuthSettings = {
    grant: given.grant,
    clientId: text("clientId"),
    clientSecret: text("clientSecret"),
    privateKey: readSigningKey(given, variables),
    clientMetadataUrl: text("clientMetadataUrl"),
    issuer: text("issuer"),
    scope: variables.expand([given.scopes ?? []].flat().join(" "), ["oauth", "scopes"]) || undefined,
    redirectUri: text("redirectUri"),
    resource: given.resource,
  };
  const { grant, clientId, clientSecret, privateKey } = settings;
  if (clientSecret) variables.secrets.push(clientSecret);
  if ((clientSecret || privateKey) && !clientId) {
    throw new KeyError(["oauth"], 'has a secret or key but no "clientId"', "Add the id that goes with it.");
  }
  if (grant === "client_credentials" && !clientSecret && !privateKey && !variables.secrets.includes(PENDING)) {
    throw new KeyError(["oauth"], "has no credentials for the client", 'Add "clientSecret" or "privateKey".');
  }
  checkUrls(settings);
  return settings;
}

function checkUrls(settings: OAuthSettings): void {
  const check = (
    name: "issuer" | "clientMetadataUrl" | "redirectUri",
    example: string,
    fits: (url: URL) => boolean,
  ) => {
    const text = settings[name];
    if (text === undefined || (URL.canParse(text) && fits(new URL(text)))) return;
    throw new KeyError(["oauth", name], "is not the right kind of URL", `Write it as in ${example}.`);
  };
  check("issuer", "https://login.example.com", ({ protocol }) => /^https?:$/.test(protocol));
  check(
    "clientMetadataUrl",
    "https://example.com/client.json",
    (url) => url.protocol === "https:" && url.pathname !== "/",
  );
  check(
    "redirectUri",
    "http://127.0.0.1:8765/callback",
    ({ protocol, hostname, port }) => protocol === "http:" && isLoopback(hostname) && port !== "0",
  );
}

function readSigningKey(given: OAuthConfig, variables: Variables): OAuthSettings["privateKey"] {
  const path = ["oauth", "privateKey"];
  const pem = readPem(given.privateKey, path, variables);
  if (pem === undefined) return undefined;
  const key = privateKeyIn(pem, path);
  const usual = key.asymmetricKeyType === "rsa" ? "RS256" : CURVES[key.asymmetricKeyDetails?.namedCurve ?? ""];
  if (!usual) throw new KeyError(path, "is neither an RSA nor a NIST EC key", "Use RSA, P-256, P-384 or P-521.");
  return { pem: String(key.export({ type: "pkcs8", format: "pem" })), algorithm: given.algorithm ?? usual };
}

/** Accepts a file name, or the PEM text itself, which is what a variable usually holds. */
function readPem(given: string | undefined, path: KeyPath, variables: Variables): string | undefined {
  const text = variables.expand(given ?? "", path);
  if (text === "" || text.includes(PENDING)) return undefined;
  if (text.includes("-----BEGIN ")) return text;
  try {
    return variables.readFile(text, path);
  } catch (error) {
    // That error quotes the name, which may be a key that has lost its first line, or is in base64.
    if (!KEY_MATERIAL.test(text)) throw error;
    throw new KeyError(path, "is neither a file that can be read nor PEM text", PEM_HINT);
  }
}

/** node:crypto is loaded on demand, since it costs 3 MB and most entries never need it. */
const crypto = () => process.getBuiltinModule("node:crypto");

function certificateIn(pem: string, path: KeyPath) {
  try {
    return new (crypto().X509Certificate)(pem);
  } catch {
    throw new KeyError(path, "holds no certificate", "Give a PEM file, with -----BEGIN CERTIFICATE----- in it.");
  }
}

function privateKeyIn(pem: string, path: KeyPath) {
  try {
    return crypto().createPrivateKey(pem);
  } catch {
    throw new KeyError(path, "holds no usable private key", "Give a PEM file with a key that has no passphrase.");
  }
}
