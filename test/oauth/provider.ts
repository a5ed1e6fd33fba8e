// A real authorization server on loopback, an MCP server that trusts it, and a user who approves everything.
import { generateKeyPairSync } from "node:crypto";
import Provider from "oidc-provider";
import MemoryAdapter from "oidc-provider/lib/adapters/memory_adapter.js";
import { expect } from "vitest";
import { serve } from "../support/http-peer.ts";
import { scratchFolder } from "../support/scratch.ts";
import { scriptedHttp } from "../support/scripted.ts";
import { spawnUpkeep } from "../support/upkeep.ts";

const signingKey = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
const LIFETIME_S = 3_600;
const SCOPES = ["read", "write"];

async function startProvider(clients, live) {
  /** `override` answers in the provider's place while it is set. */
  const state = { override: undefined, hidesConsent: false, grants: [], lastIssued: undefined, revoked: 0 };
  const { port } = await serve((request, response) => {
    if (state.override) state.override(response);
    else if (request.url.startsWith("/interaction/")) void approve(request, response);
    else callback(request, response);
  });
  const issuer = `http://127.0.0.1:${port}`;
  const provider = new Provider(issuer, {
    // Its own default, under another name, about which it would warn.
    adapter: class extends MemoryAdapter {},
    clients,
    jwks: { keys: [signingKey] },
    cookies: { keys: ["for tests"] },
    scopes: ["offline_access", ...SCOPES],
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    // A second use of a refresh token then ends the whole login.
    rotateRefreshToken: true,
    ttl: Object.fromEntries(
      "AccessToken ClientCredentials DeviceCode Grant Interaction RefreshToken Session"
        .split(" ")
        .map((kind) => [kind, LIFETIME_S]),
    ),
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      revocation: { enabled: true },
      clientCredentials: { enabled: true },
      resourceIndicators: { getResourceServerInfo: () => ({ scope: SCOPES.join(" "), accessTokenFormat: "opaque" }) },
    },
  });
  provider.use(async (context, next) => {
    await next();
    // Without this member, nothing says that a refresh token needs `prompt=consent`.
    if (context.oidc?.route === "discovery" && state.hidesConsent) delete context.body.claims_parameter_supported;
    if (context.oidc?.route !== "token") return;
    const { grant_type, resource } = context.oidc.params;
    state.grants.push(context.body.error ?? grant_type);
    if (context.body.error) return;
    state.lastIssued = context.body;
    live.set(context.body.access_token, { resource, scope: context.body.scope ?? "" });
  });
  provider.on("grant.revoked", () => state.revoked++);
  const callback = provider.callback();

  async function approve(request, response) {
    const { params } = await provider.interactionDetails(request, response);
    const grant = new provider.Grant({ accountId: "person", clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    grant.addResourceScope(params.resource, params.scope);
    const result = { login: { accountId: "person" }, consent: { grantId: await grant.save() } };
    await provider.interactionFinished(request, response, result);
  }
  return Object.assign(state, { issuer });
}

/** The tool `write` needs the scope of that name. Clearing `live` makes the server refuse every token so far. */
export async function protectedServer({ clients = [], era = "legacy" } = {}) {
  const live = new Map();
  const provider = await startProvider(clients, live);
  const server = await scriptedHttp({
    era,
    intercept(message, response, { url: path, headers }) {
      const { url } = server.entry;
      const refuse = (status, details) => {
        const challenge = `Bearer ${details}, resource_metadata="${new URL("/about", url)}"`;
        // Careless servers repeat what they were sent.
        return response
          .writeHead(status, { "www-authenticate": challenge })
          .end(`Not ${headers.authorization ?? "without"}`);
      };
      if (path === "/about")
        return response.end(JSON.stringify({ resource: url, authorization_servers: [provider.issuer] }));
      const token = live.get(headers.authorization?.slice("Bearer ".length));
      if (token?.resource !== url) return refuse(401, 'scope="read"');
      const lacksScope = message.params?.name === "write" && !token.scope.includes("write");
      return lacksScope && refuse(403, 'error="insufficient_scope", scope="write"');
    },
  });
  const home = scratchFolder();
  const logIn = (...args) => logInWith([server.entry.url, ...args], { home });
  return { ...server, url: server.entry.url, live, provider, home, logIn };
}

/** Follows the authorization server's redirects, and resolves to the first address outside it, unvisited. */
export async function consent(address) {
  const cookies = new Map();
  let url = new URL(address);
  for (let hops = 0; hops < 10 && url.origin === new URL(address).origin; hops++) {
    const headers = { cookie: [...cookies.values()].join("; ") };
    const response = await fetch(url, { headers, redirect: "manual" });
    for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    expect(response.headers.get("location"), await response.text()).toBeTruthy();
    url = new URL(response.headers.get("location"), url);
  }
  return url;
}

export async function addressShownBy({ output, child }) {
  const find = () => /^ {2}(http\S+)\n/m.exec(output.stderr)?.[1];
  await expect.poll(() => find() ?? child.exitCode).not.toBeNull();
  expect(find(), output.stderr).toBeDefined();
  return find();
}

export async function logInWith(args, options) {
  const login = spawnUpkeep(["login", ...args], options);
  await fetch(await consent(await addressShownBy(login)));
  const outcome = await login.exited;
  expect(outcome.code, outcome.stderr).toBe(0);
  return outcome;
}
