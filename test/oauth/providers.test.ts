// Authorization servers as they are deployed, and the protections that must outlast each allowance made for them.
import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { readUrlFlags } from "../../src/cli/url-flags.ts";
import { readEntry } from "../../src/config/entry.ts";
import { loginObstacle } from "../../src/config/login-obstacle.ts";
import { loginCommand } from "../../src/supervisor/server/login-command.ts";
import { faultIn, METADATA_PATH, mockProvider, RESOURCE_PATH, TOKENS } from "./mock.ts";

describe("metadata that names another issuer", () => {
  /** Moves the metadata to a tenant's address. */
  async function tenant(issuerOf) {
    const mock = await mockProvider();
    const { origin, routes, metadata } = mock;
    routes[RESOURCE_PATH].authorization_servers = [`${origin}/other`, `${origin}/tenant`];
    routes[`${METADATA_PATH}/other`] = { ...metadata, issuer: `${origin}/another` };
    routes[`${METADATA_PATH}/tenant`] = {
      ...metadata,
      issuer: issuerOf(origin),
      token_endpoint: `${origin}/tenant/token`,
    };
    routes["/tenant/token"] = TOKENS;
    return mock;
  }

  test.each([
    ["the provider's root", (origin) => origin],
    ["a template", (origin) => `${origin}/{tenantid}/v2.0`],
    ["another origin", () => "http://127.0.0.1:1/shared"],
  ])("%s is refused with the fix, and accepted once it is the configured issuer", async (_, issuerOf) => {
    const mock = await tenant(issuerOf);
    const issuer = issuerOf(mock.origin);
    for (const wrong of [undefined, `${mock.origin}/tenant`, `${mock.origin}/elsewhere`])
      expect((await faultIn(mock.logIn({ issuer: wrong }))).hint).toContain("oauth.issuer");
    expect((await faultIn(mock.logIn({ issuer: `${mock.origin}/tenant` }))).hint).toContain(`trust ${issuer} `);
    expect(mock.forms("/register")).toEqual([]);

    mock.redirect = { iss: issuer };
    expect(await mock.logIn({ issuer })).toMatchObject({ issuer });
    await mock.logInByDevice({ issuer });
    await mock.refresh({ issuer });
    await mock.refresh();
    expect(mock.forms("/tenant/token")).toHaveLength(4);

    mock.redirect = { iss: `${mock.origin}/another` };
    expect((await faultIn(mock.logIn({ issuer }))).message).toMatch(/issuer mismatch/i);
  });

  test("a trailing slash is no other issuer", async () => {
    const mock = await mockProvider();
    mock.metadata.issuer += "/";
    expect(await mock.logIn()).toMatchObject({ accessToken: "access-1" });
  });

  test.each(["names", "does not name"])("a server that %s itself may point at the issuer's endpoints", async (way) => {
    const [mock, provider] = [await mockProvider(), await mockProvider()];
    mock.routes[METADATA_PATH] = provider.metadata;
    delete provider.routes[METADATA_PATH];
    if (way !== "names") delete mock.routes[RESOURCE_PATH];
    await mock.logIn({ issuer: provider.origin, clientId: "mine", clientSecret: "secret" });
    expect(provider.forms()).toHaveLength(1);
  });

  test("claiming the issuer's name does not get a server the client's secret", async () => {
    const [mock, provider] = [await mockProvider(), await mockProvider()];
    mock.metadata.issuer = provider.origin;
    const oauth = { issuer: provider.origin, clientId: "mine", clientSecret: "secret" };
    await mock.logIn(oauth);
    expect(provider.forms()).toHaveLength(1);
    delete provider.routes[METADATA_PATH];
    expect((await faultIn(mock.logIn(oauth))).message).toContain("another origin");
    expect(mock.forms()).toEqual([]);
  });

  test("nor does it get a server the code that the issuer gives a public client", async () => {
    const [mock, provider] = [await mockProvider(), await mockProvider()];
    Object.assign(mock.metadata, { issuer: provider.origin, authorization_endpoint: `${provider.origin}/authorize` });
    await mock.logIn({ issuer: provider.origin, clientId: "mine" });
    expect([mock.forms().length, provider.forms().length]).toEqual([0, 1]);
  });
});

describe("PKCE", () => {
  test.each([[undefined], [null], [[]]])(
    "with %j for its methods, a configured issuer is sent S256",
    async (methods) => {
      const mock = await mockProvider();
      mock.metadata.code_challenge_methods_supported = methods;
      expect((await faultIn(mock.logIn())).hint).toContain(`--issuer to ${mock.origin}, and S256 is sent`);
      await mock.logIn({ issuer: mock.origin });
      const code_challenge = createHash("sha256").update(mock.forms()[0].code_verifier).digest("base64url");
      expect(mock.shown.query).toMatchObject({ code_challenge, code_challenge_method: "S256" });
    },
  );

  test("one that lists only other methods is still refused", async () => {
    const mock = await mockProvider();
    mock.metadata.code_challenge_methods_supported = ["plain"];
    expect((await faultIn(mock.logIn({ issuer: mock.origin }))).message).toContain("does not offer PKCE");
  });
});

describe("a provider like Entra", () => {
  const refusal = (error_description, error = "invalid_request") => [400, { error, error_description }];
  async function entra() {
    const mock = await mockProvider();
    mock.metadata.scopes_supported = ["openid", "offline_access"];
    mock.routes["/token"] = ({ resource, grant_type, scope }) => {
      if (resource) return refusal("AADSTS9010010: No match");
      if (grant_type === "refresh_token" && !scope) return refusal("AADSTS90009: A token for itself", "invalid_grant");
      return { ...TOKENS, scope: "read" };
    };
    return mock;
  }

  test.each(["logIn", "logInByDevice"])("%s sends no resource and no prompt, and a refresh the scope", async (flow) => {
    const mock = await entra();
    expect((await faultIn(mock[flow]())).hint).toContain("oauth.resource");
    mock.requests.length = 0;
    await mock[flow]({ resource: false });
    // Whoever refreshes need not have the setting.
    await mock.refresh();
    await mock.refresh();
    for (const form of [mock.shown.query ?? {}, ...mock.requests.map(({ form }) => form)])
      expect(Object.keys(form).filter((name) => name === "resource" || name === "prompt")).toEqual([]);
    expect(mock.forms().map(({ scope }) => scope)).toEqual([undefined, "read offline_access", "read offline_access"]);
  });

  test("client credentials send no resource either", async () => {
    const mock = await entra();
    const oauth = { grant: "client_credentials", clientId: "a", clientSecret: "secret", resource: false };
    expect(await mock.logIn(oauth)).toMatchObject({ accessToken: "access-1" });
  });

  test("a resource named api:// needs the setting, and another server's address is refused even with it", async () => {
    const mock = await entra();
    mock.routes[RESOURCE_PATH].resource = "api://1234";
    expect((await faultIn(mock.logIn())).hint).toContain("oauth.resource");
    expect(await mock.logIn({ resource: false })).toMatchObject({ resource: mock.url });
    mock.routes[RESOURCE_PATH].resource = "http://127.0.0.1:1/mcp";
    expect((await faultIn(mock.logIn({ resource: false }))).message).toContain("another server");
  });

  test("every login asks again, with consent, if it has brought no refresh token without", async () => {
    const mock = await entra();
    mock.routes["/token"] = () => ({ ...TOKENS, refresh_token: mock.shown.query.prompt && "refresh-1" });
    for (const _ of ["first", "second"]) expect((await mock.logIn()).refreshToken).toBe("refresh-1");
    expect(await mock.tokenStore.current()).toMatchObject({ refreshToken: "refresh-1" });
    expect(mock.forms()).toHaveLength(4);
  });

  test("a login stands if that consent is refused", async () => {
    const mock = await entra();
    mock.routes["/token"] = () => {
      mock.redirect = { error: "consent_required" };
      return { access_token: "access-1" };
    };
    await mock.logIn();
    expect(mock.shown.query.prompt).toBe("consent");
    expect(await mock.tokenStore.current()).toMatchObject({ accessToken: "access-1" });
  });

  test.each([
    ["invalid_scope", refusal("No", "invalid_scope")],
    ["invalid_request", refusal("No")],
    ["a code of its own", refusal("No", "validation_error")],
    ["an answer that is not OAuth", [422, { detail: [{ msg: "Extra inputs are not permitted" }] }]],
  ])("one that refuses a refresh's scope with %s gets none", async (_, answer) => {
    const mock = await mockProvider();
    mock.routes["/token"] = ({ scope }) => (scope ? answer : TOKENS);
    await mock.logIn();
    await mock.refresh();
    await mock.refresh();
    expect(mock.forms().map(({ scope }) => scope)).toEqual([undefined, "read", undefined, undefined]);
  });

  test("a login that the first release stored refreshes as it did, and with its scope if that is refused", async () => {
    const mock = await entra();
    const { origin: issuer, url: resource } = mock;
    const login = { issuer, resource, endpoints: { token: `${issuer}/token` }, client: { id: "old" }, scope: "read" };
    await mock.tokenStore.save({
      ...login,
      accessToken: "old",
      refreshToken: "refresh-0",
      obtainedAt: 0,
      expiresAt: 1,
    });
    await mock.tokenStore.bind(login, "read", AbortSignal.timeout(10_000));
    const strict = mock.routes["/token"];
    mock.routes["/token"] = TOKENS;
    await mock.refresh();
    expect(mock.forms()).toEqual([
      { grant_type: "refresh_token", refresh_token: "refresh-0", client_id: "old", resource },
    ]);
    mock.routes["/token"] = strict;
    expect(await mock.refresh({ resource: false })).toMatchObject({ refreshScope: "read" });
  });

  test("the setting comes from an entry or a flag, and is in the command that a failure names", () => {
    const url = "http://127.0.0.1:1/mcp";
    const { launch } = readEntry("a", { url, oauth: { resource: false } }, { env: {}, folder: "." });
    expect(loginCommand({ name: "a" }, launch, "")).toBe(`upkeep login ${url} --no-resource`);
    expect(readUrlFlags(url, { resource: false }).launch.oauth.resource).toBe(false);
    expect(readUrlFlags(url, { resource: true }).launch.oauth.resource).toBeUndefined();
  });
});

describe("a server of the 2025-03-26 revision, with no metadata", () => {
  async function bare(answer) {
    const mock = await mockProvider();
    for (const path of [RESOURCE_PATH, METADATA_PATH, "/.well-known/openid-configuration"]) mock.routes[path] = answer;
    return mock;
  }

  test.each([
    ["404", [404, ""]],
    ["401", [401, { error: "invalid_token" }]],
    ["a web page", "<!doctype html>"],
  ])("is logged in to at the default endpoints, when it answers %s", async (_, answer) => {
    const mock = await bare(answer);
    await mock.logIn();
    expect(mock.shown).toMatchObject({
      page: `${mock.origin}/authorize`,
      query: { client_id: "registered", code_challenge_method: "S256" },
    });
    await mock.refresh();
    expect(mock.forms().map(({ grant_type }) => grant_type)).toEqual(["authorization_code", "refresh_token"]);
  });

  test("may want a key instead", async () => {
    const mock = await bare([404, ""]);
    delete mock.routes["/register"];
    expect((await faultIn(mock.logIn())).hint).toContain("a key instead");
  });

  test("an outage is not taken for that, and neither is a named issuer without metadata", async () => {
    expect(await faultIn((await bare([503, ""])).logIn())).toMatchObject({ kind: "http", status: 503 });
    const mock = await mockProvider();
    delete mock.routes[METADATA_PATH];
    expect((await faultIn(mock.logIn())).message).toContain("publishes no OAuth metadata");
  });
});

describe("answers that bend their schema", () => {
  const access_token = "access-2";
  const bare = { accessToken: access_token, scope: "read", lifetime: undefined };
  test.each([
    ["a lifetime in a string", { access_token, token_type: "bearer", expires_in: "60" }, { lifetime: 60_000 }],
    ["a lifetime that is no number", { access_token, expires_in: "never" }, {}],
    [
      "null members",
      { access_token, token_type: null, expires_in: null, scope: null, refresh_token: null, error: null },
      {},
    ],
    ["no token type", { access_token }, {}],
    ["a list of scopes", { access_token, scope: ["a", "b"] }, { scope: "a b" }],
    ["a form", `access_token=${access_token}&scope=a+b&expires_in=60\n`, { scope: "a b", lifetime: 60_000 }],
    ["a byte order mark", `\ufeff{"access_token":"${access_token}"}`, {}],
    ["Slack's nesting", { ok: true, authed_user: { access_token, token_type: "user" } }, {}],
  ])("tokens with %s are read in each flow", async (_, answer, expected) => {
    const mock = await mockProvider();
    await mock.logIn();
    mock.routes["/token"] = answer;
    for (const flow of ["refresh", "logIn", "logInByDevice"]) {
      const { accessToken, scope, obtainedAt, expiresAt, refreshToken } = await mock[flow]();
      expect({ accessToken, scope, lifetime: expiresAt && expiresAt - obtainedAt }).toEqual({ ...bare, ...expected });
      expect(refreshToken).toBe(flow === "refresh" ? "refresh-1" : undefined);
    }
  });

  test.each([
    ["status 200", (error) => ({ ok: false, error, access_token: null })],
    ["a form", (error) => `error=${error}&error_description=Not now`],
    ["a null description", (error) => [400, { error, error_description: null }]],
  ])("an error with %s is an error in each flow", async (_, errorOf) => {
    const mock = await mockProvider();
    const answers = [errorOf("authorization_pending"), TOKENS];
    mock.routes["/token"] = () => answers.shift() ?? errorOf("invalid_grant");
    await mock.logInByDevice();
    for (const flow of ["logIn", "logInByDevice", "refresh"])
      expect(await faultIn(mock[flow]())).toMatchObject({
        kind: "unauthorized",
        message: expect.stringContaining("invalid_grant"),
      });
    expect(await mock.tokenStore.current()).toBeUndefined();
  });

  test.each([
    [{ access_token: "two words" }, "unauthorized"],
    [{ access_token: "access-2", token_type: "DPoP" }, "unauthorized"],
    [{ access_token: "", refresh_token: "access-2" }, "protocol"],
    ['{"access_token":"access-2"', "protocol"],
  ])("%j is no token, is not quoted, and leaves the login as it is", async (answer, kind) => {
    const mock = await mockProvider();
    await mock.logIn();
    mock.routes["/token"] = answer;
    expect(await faultIn(mock.refresh())).toMatchObject({ kind, message: expect.not.stringContaining("access-2") });
    expect(await mock.tokenStore.current()).toMatchObject({ accessToken: "access-1" });
  });

  const page = "https://login.invalid/go";
  test.each([
    ["Google's name", { device_code: "d", user_code: "12", verification_url: page, interval: "1" }],
    [
      "only the complete address",
      { device_code: "d", user_code: 12, verification_uri: null, verification_uri_complete: page, interval: 0 },
    ],
    ["a form, and no scheme", "device_code=d&user_code=12&verification_uri=login.invalid%2Fgo&interval=1"],
  ])("a device answer with %s is read", async (_, answer) => {
    const mock = await mockProvider();
    mock.routes["/device"] = answer;
    await mock.logInByDevice();
    expect(mock.shown).toEqual({ page, code: "12" });
  });

  test("metadata and registrations may have null members, and lack those that a login does not need", async () => {
    const mock = await mockProvider();
    Object.assign(mock.metadata, {
      response_types_supported: undefined,
      revocation_endpoint: null,
      scopes_supported: null,
    });
    Object.assign(mock.routes[RESOURCE_PATH], { resource_name: null });
    mock.routes["/register"] = [201, { client_id: 7, client_secret: null, client_secret_expires_at: "0" }];
    expect(await mock.logIn()).toMatchObject({ scope: "read", client: { id: "7", authMethod: "none" } });
  });

  test("a token request follows a redirect within its origin, and no other", async () => {
    const [mock, other] = [await mockProvider(), await mockProvider()];
    Object.assign(mock.routes, { "/token": [307, "", { location: "/token/" }], "/token/": TOKENS });
    await mock.logIn();
    mock.routes["/token"] = [307, "", { location: `${other.origin}/token` }];
    expect((await faultIn(mock.refresh())).message).toContain("HTTP 307");
    expect(other.requests).toEqual([]);
  });
});

test.each([`\${KEY:-}`, " \t", `Bearer \${KEY:-}`, "bearer", "Basic "])(
  "an Authorization header of %j is absent",
  (value) => {
    const url = "http://127.0.0.1:1/mcp";
    const entry = { url, headers: { Authorization: value, "X-Empty": "" } };
    const fromFlags = readUrlFlags(url, { header: [`authorization:${value}`, "X-Empty:"] });
    for (const { launch, secrets } of [readEntry("a", entry, { env: {}, folder: "." }), fromFlags]) {
      expect(launch.headers).toEqual({ "x-empty": "" });
      expect(loginObstacle(launch)).toBeUndefined();
      expect(secrets.join("")).not.toMatch(/bearer|basic/i);
    }
  },
);
