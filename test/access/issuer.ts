// An identity provider that does only what a resource server sees: it publishes keys, and signs what a test asks for.
import { generateKeyPairSync } from "node:crypto";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { SignJWT } from "jose";
import { readConfig } from "../../src/config/read.ts";
import { listen } from "../support/http-peer.ts";
import { bearer, startWithStore } from "./support.ts";

export const AUDIENCE = "https://mcp.example.com/mcp";
export const HOUR = 3_600_000;

export function newKey(kid, type = "ec") {
  const { privateKey, publicKey } = generateKeyPairSync(type, { namedCurve: "P-256", modulusLength: 2048 });
  const alg = { ec: "ES256", rsa: "RS256", ed25519: "EdDSA" }[type];
  return { kid, alg, privateKey, jwk: { ...publicKey.export({ format: "jwk" }), kid } };
}

/** `path` is the issuer's own, and `metadataAt` is where its metadata is. */
export async function startIssuer({ path = "", metadataAt = "/.well-known/openid-configuration", tls } = {}) {
  const issuer = { keys: [newKey("first")], isDown: false, unanswered: undefined, keyFetches: 0, url: "" };
  const server = (tls ? createTlsServer(tls) : createServer()).on("request", (request, response) => {
    const send = (body) => response.end(JSON.stringify(body));
    if (issuer.unanswered) issuer.unanswered.push(response);
    else if (issuer.isDown) response.writeHead(502).end();
    else if (request.url === metadataAt) send({ issuer: issuer.url, jwks_uri: `${origin}/moved` });
    else if (request.url === "/moved") response.writeHead(302, { location: "/keys" }).end();
    else if (request.url !== "/keys") response.writeHead(404).end();
    else send({ keys: issuer.keys.map(({ jwk }) => jwk), fetch: ++issuer.keyFetches });
  });
  const origin = `${tls ? "https" : "http"}://127.0.0.1:${(await listen(server)).port}`;
  issuer.url = origin + path;
  return issuer;
}

export const readOidc = (oidc, env = {}) =>
  readConfig({ mcpServers: {}, oidc }, { env, folder: ".", locate: (path) => path.join(".") }).settings.oidc;

export const group = (value, allow, more) => ({ claim: "groups", value, allow, ...more });

export function signJwt(issuer, claims, { key = issuer.keys[0], now = Date.now() } = {}) {
  const usual = { iss: issuer.url, aud: AUDIENCE, sub: "ann", exp: Math.floor((now + HOUR) / 1_000), groups: ["all"] };
  return new SignJWT({ ...usual, jti: crypto.randomUUID(), ...claims })
    .setProtectedHeader({ alg: key.alg, kid: key.kid })
    .sign(key.privateKey);
}

/** `jwt` resolves to an Authorization header. By default it is Ann's, who has every server for an hour. */
export async function startWithSso(servers, { issuer: given, oidc, ...settings } = {}) {
  const issuer = given ?? (await startIssuer());
  const config = (changes) =>
    readOidc({ issuer: issuer.url, audience: AUDIENCE, grants: [group("all", "*")], ...oidc, ...changes });
  const upkeep = await startWithStore(servers, { anonymous: false, oidc: config(), ...settings });
  return {
    ...upkeep,
    issuer,
    jwt: async (claims, key) => bearer(await signJwt(issuer, claims, { key, now: upkeep.clock.date() })),
    reconfigure: (changes) => upkeep.listener.setOidc(changes && config(changes)),
  };
}
