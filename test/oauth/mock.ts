// An MCP server and its authorization server, on one origin, whose every answer a test can bend. Logins run in this process.
import { text } from "node:stream/consumers";
import { expect } from "vitest";
import { logIn } from "../../src/auth/oauth/login.ts";
import { Renewal } from "../../src/auth/oauth/renewal.ts";
import { TokenStore } from "../../src/auth/oauth/token-store.ts";
import { systemClock } from "../../src/base/clock.ts";
import { learningRedactor } from "../../src/base/redact.ts";
import { FaultError } from "../../src/lifecycle/cause.ts";
import { fileStore } from "../../src/store/files.ts";
import { serve } from "../support/http-peer.ts";
import { scratchFolder } from "../support/scratch.ts";

export const RESOURCE_PATH = "/.well-known/oauth-protected-resource/mcp";
export const METADATA_PATH = "/.well-known/oauth-authorization-server";
export const TOKENS = { access_token: "access-1", token_type: "Bearer", refresh_token: "refresh-1", expires_in: 3600 };

/** The device flow's shortest interval passes at once. */
const clock = { ...systemClock, after: (ms, action) => systemClock.after(ms === 1_000 ? 0 : ms, action) };

/** A route is an answer, or a function from the form to one. An answer is an object, a text, or `[status, either]`. */
export async function mockProvider() {
  const { signal } = new AbortController();
  const requests = [];
  const { url } = await serve(async (request, response) => {
    const form = Object.fromEntries(new URLSearchParams(await text(request)));
    requests.push({ path: request.url, form, authorization: request.headers.authorization });
    const route = routes[request.url] ?? [404, "Not found"];
    const answer = typeof route === "function" ? route(form) : route;
    const [status, body, headers] = Array.isArray(answer) ? answer : [200, answer];
    response.writeHead(status, headers).end(typeof body === "string" ? body : JSON.stringify(body));
  });
  const { origin } = new URL(url);
  const metadata = {
    issuer: origin,
    authorization_endpoint: `${origin}/authorize`,
    token_endpoint: `${origin}/token`,
    registration_endpoint: `${origin}/register`,
    device_authorization_endpoint: `${origin}/device`,
    response_types_supported: ["code"],
    code_challenge_methods_supported: ["S256"],
  };
  const routes = {
    "/mcp": [401, ""],
    [RESOURCE_PATH]: { resource: url, authorization_servers: [origin], scopes_supported: ["read"] },
    [METADATA_PATH]: metadata,
    "/register": { client_id: "registered" },
    "/device": { device_code: "device", user_code: "AB-12", verification_uri: `${origin}/go`, interval: 1 },
    "/token": TOKENS,
  };
  const store = fileStore(scratchFolder());
  const contextOf = (oauth) => ({
    launch: { kind: "url", url, headers: {}, oauth },
    store,
    clock,
    ...learningRedactor([]),
  });
  /** What the user was shown last. */
  const shown = {};
  const prompt = {
    openUrl(address, take) {
      shown.query = Object.fromEntries(address.searchParams);
      shown.page = address.origin + address.pathname;
      take(`?${new URLSearchParams({ code: "the-code", state: shown.query.state, ...mock.redirect })}`);
      return () => {};
    },
    enterCode: (address, code) => Object.assign(shown, { page: address.href, code }),
  };
  const mock = {
    ...{ url, origin, metadata, routes, requests, shown },
    /** More members for the browser's answer. */
    redirect: {},
    tokenStore: new TokenStore(contextOf({})),
    forms: (path = "/token") => requests.filter((request) => request.path === path).map(({ form }) => form),
    logIn: (oauth = {}) => logIn(contextOf(oauth), { prompt, device: false, signal }),
    logInByDevice: (oauth = {}) => logIn(contextOf(oauth), { prompt, device: true, signal }),
    async refresh(oauth = {}) {
      const tokenStore = new TokenStore(contextOf(oauth));
      return new Renewal(tokenStore, contextOf(oauth), signal, signal).replace(await tokenStore.current(), undefined);
    },
  };
  return mock;
}

export async function faultIn(work) {
  const outcome = await work.catch((error) => error);
  expect(outcome).toBeInstanceOf(FaultError);
  return outcome.fault;
}
