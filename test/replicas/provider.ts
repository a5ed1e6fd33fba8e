// A real OpenID provider on loopback that issues JWTs, and the official SDK's client signing in through it.
import { generateKeyPairSync } from "node:crypto";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import Provider, { errors } from "oidc-provider";
import MemoryAdapter from "oidc-provider/lib/adapters/memory_adapter.js";
import { expect, onTestFinished } from "vitest";
import { consent } from "../oauth/provider.ts";
import { serve } from "../support/http-peer.ts";
import { HOST } from "./services.ts";
import { teamFetch } from "./support.ts";

export const RESOURCE = `https://${HOST}/mcp`;
const REDIRECT = "http://127.0.0.1/never-visited";
const LIFETIMES = "AccessToken Grant Interaction RefreshToken Session".split(" ").map((kind) => [kind, 3_600]);

/** `accounts` holds each account's claims, and is read whenever a token is issued. It knows only one resource. */
export async function startProvider(accounts): Promise<string> {
  const { port } = await serve((request, response) =>
    request.url.startsWith("/interaction/") ? void approve(request, response) : callback(request, response),
  );
  const issuer = `http://127.0.0.1:${port}`;
  const provider = new Provider(issuer, {
    adapter: class extends MemoryAdapter {},
    jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
    cookies: { keys: ["for tests"] },
    scopes: ["offline_access", "mcp"],
    ttl: Object.fromEntries(LIFETIMES),
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    extraTokenClaims: (_, { accountId }) => accounts[accountId],
    issueRefreshToken: () => true,
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      resourceIndicators: {
        getResourceServerInfo(_, resource) {
          if (resource !== RESOURCE) throw new errors.InvalidTarget();
          return { scope: "mcp", accessTokenFormat: "jwt" };
        },
      },
    },
  });
  const callback = provider.callback();

  async function approve(request, response) {
    const { params } = await provider.interactionDetails(request, response);
    const accountId = params.login_hint;
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    grant.addResourceScope(params.resource, params.scope);
    await provider.interactionFinished(request, response, {
      login: { accountId },
      consent: { grantId: await grant.save() },
    });
  }
  return issuer;
}

/** The client is given only upkeep's URL. It finds the provider, registers and signs in by itself. */
export async function signIn(account: string, balancerPort: number, url = RESOURCE) {
  const saved = {};
  const authProvider = {
    redirectUrl: REDIRECT,
    clientMetadata: {
      redirect_uris: [REDIRECT],
      grant_types: ["authorization_code", "refresh_token"],
      token_endpoint_auth_method: "none",
    },
    clientInformation: () => saved.client,
    saveClientInformation: (client) => Object.assign(saved, { client }),
    tokens: () => saved.tokens,
    saveTokens: (tokens) => Object.assign(saved, { tokens }),
    codeVerifier: () => saved.verifier,
    saveCodeVerifier: (verifier) => Object.assign(saved, { verifier }),
    redirectToAuthorization: (address) => Object.assign(saved, { address }),
  };
  const balanced = teamFetch(balancerPort);
  const either = (target, init) => (new URL(target).host === HOST ? balanced : fetch)(target, init);
  const newTransport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider, fetch: either });
  const newClient = () => new Client({ name: account, version: "1" });

  const refused = newTransport();
  await expect(newClient().connect(refused)).rejects.toThrow(UnauthorizedError);
  saved.address.searchParams.set("login_hint", account);
  await refused.finishAuth((await consent(saved.address)).searchParams.get("code"));

  const [client, transport] = [newClient(), newTransport()];
  onTestFinished(() => client.close());
  await client.connect(transport);
  return {
    transport,
    accessToken: () => saved.tokens.access_token,
    /** The next request then gets a 401, and the client refreshes. */
    loseAccessToken: () => Object.assign(saved.tokens, { access_token: "lost" }),
    toolNames: async () => (await client.listTools()).tools.map(({ name }) => name).sort(),
    call: (name: string) => client.callTool({ name, arguments: {} }),
  };
}
