import { createSecretKey } from "node:crypto";
import { readFileSync } from "node:fs";
import { get } from "node:http";
import { json } from "node:stream/consumers";
import { UnsecuredJWT } from "jose";
import { describe, expect, test } from "vitest";
import { COOLDOWN_MS, REFRESH_MS } from "../../src/auth/oidc/provider-keys.ts";
import { readConfig } from "../../src/config/read.ts";
import { puppet, TOKEN } from "../gateway/harness.ts";
import { open, outcome, post, request } from "../gateway/raw.ts";
import { useProxy } from "../oauth/proxy.ts";
import { AUDIENCE, group, HOUR, newKey, readOidc, startIssuer, startWithSso } from "./issuer.ts";
import { bearer } from "./support.ts";

const WELL_KNOWN = "/.well-known/oauth-protected-resource";
const ping = (upkeep, token, server) => post(upkeep.http(server), request(1, "ping"), token);
const statusOf = async (upkeep, token, server) => (await ping(upkeep, await token, server)).status;
const challengeOf = async (...args) => (await ping(...args)).headers.get("www-authenticate");
/** Unlike `fetch`, this can set the Host. */
const metadataOf = ({ listener }, path, headers) =>
  new Promise((resolve) =>
    get(listener.url + WELL_KNOWN + path, { headers, agent: false }, (got) => resolve(json(got))),
  );

describe("what a client is told", () => {
  test("the 401 names the metadata at the public address, which any page may read", async () => {
    const upkeep = await startWithSso({});
    const link = `resource_metadata="https://mcp.example.com${WELL_KNOWN}/mcp`;
    expect(await challengeOf(upkeep)).toBe(`Bearer realm="upkeep", ${link}"`);
    for (const wrong of ["opaque", "a.b.c"])
      expect(await challengeOf(upkeep, bearer(wrong), "x")).toBe(
        `Bearer realm="upkeep", error="invalid_token", ${link}/x"`,
      );
    for (const path of ["", "/mcp", "/mcp/", "/mcp/x"])
      expect(await metadataOf(upkeep, path)).toMatchObject({
        resource: AUDIENCE,
        authorization_servers: [upkeep.issuer.url],
      });
    expect((await metadataOf(upkeep, "/sse")).resource).toBe("https://mcp.example.com/sse");
    expect((await metadataOf(upkeep, "/api")).error).toContain("No such resource");
    expect((await metadataOf(upkeep, "/mcp", { host: "rebound.example" })).error).toContain("allowedHosts");
    for (const method of ["GET", "OPTIONS"]) {
      const headers = { origin: "https://app.example" };
      const answer = await fetch(`${upkeep.listener.url}${WELL_KNOWN}/mcp`, { method, headers });
      expect([answer.ok, answer.headers.get("access-control-allow-origin")]).toEqual([true, "*"]);
    }
  });

  test("where the audience is no URL, the address comes from the request and its proxy", async () => {
    const upkeep = await startWithSso({}, { oidc: { audience: "api://upkeep" }, allowedHosts: ["mcp.example.com"] });
    for (const [headers, origin] of [
      [{}, upkeep.listener.url],
      [{ host: "mcp.example.com" }, "https://mcp.example.com"],
      [{ host: "mcp.example.com", "x-forwarded-proto": "http" }, "http://mcp.example.com"],
      [{ "x-forwarded-host": "a.example:8443, b", "x-forwarded-proto": "https" }, "https://a.example:8443"],
      [{ forwarded: 'for=x;host="a.example";proto=https, host=b' }, "https://a.example"],
      [{ "x-forwarded-host": 'a", b="' }, upkeep.listener.url],
    ])
      expect((await metadataOf(upkeep, "/mcp/x", headers)).resource).toBe(`${origin}/mcp/x`);
    expect(await statusOf(upkeep, upkeep.jwt({ aud: "api://upkeep" }))).toBe(200);
    expect(await statusOf(upkeep, upkeep.jwt({ aud: upkeep.http().url }))).toBe(401);
  });

  test("a proxy's path prefix is kept, and the closest audience is the resource", async () => {
    const base = "https://example.com/tools";
    const upkeep = await startWithSso({}, { oidc: { audience: ["client-id", `${base}/mcp`, `${base}/mcp/x`] } });
    expect(await challengeOf(upkeep)).toContain(`"${base}${WELL_KNOWN}/mcp"`);
    expect((await metadataOf(upkeep, "/tools/mcp/x")).resource).toBe(`${base}/mcp/x`);
    expect((await metadataOf(upkeep, "/mcp/xy")).resource).toBe(`${base}/mcp`);
  });

  test("no match is a 403, which asks for another sign-in only if a scope could help", async () => {
    const upkeep = await startWithSso({});
    const outsider = await upkeep.jwt({ groups: ["sales"] });
    expect([await statusOf(upkeep, outsider), await challengeOf(upkeep, outsider)]).toEqual([403, null]);
    const toldTo = async (headers) =>
      (await (await fetch(upkeep.http().url, { method: "POST", headers })).json()).error;
    expect(await toldTo(outsider)).not.toContain("no value");
    expect(await toldTo(await upkeep.jwt({ groups: undefined }))).toContain('no value for the claim "groups"');
    await upkeep.reconfigure({ grants: [{ claim: "scope", value: "mcp:use", allow: "*" }] });
    expect(await challengeOf(upkeep, outsider)).toMatch(/error="insufficient_scope", .* scope="mcp:use"$/);
    await upkeep.reconfigure({ scopes: "openid groups" });
    expect((await metadataOf(upkeep, "/mcp")).scopes_supported).toEqual(["openid", "groups"]);
  });
});

describe("which tokens pass", () => {
  test("issuer, audience, time, subject, algorithm and signature are all checked", async () => {
    const upkeep = await startWithSso({});
    const { jwt, issuer } = upkeep;
    const now = Math.floor(Date.now() / 1_000);
    const secret = createSecretKey(Buffer.from(JSON.stringify(issuer.keys[0].jwk)));
    const unsigned = new UnsecuredJWT({ iss: issuer.url, aud: AUDIENCE, sub: "ann", exp: now + 60, groups: ["all"] });
    for (const [token, why] of [
      [jwt({ iss: `${issuer.url}/other` }), "issuer"],
      [jwt({ aud: `${AUDIENCE}/x` }), "audience"],
      [jwt({ aud: undefined }), "audience"],
      [jwt({ exp: now - 1 }), "expired"],
      [jwt({ exp: undefined }), '"exp"'],
      [jwt({ sub: undefined }), '"sub"'],
      [jwt({ nbf: now + 600 }), "not valid yet"],
      [jwt({ cnf: { jkt: "x" } }), "bound"],
      [jwt({}, newKey("first")), "not signed by"],
      [jwt({}, { alg: "HS256", kid: "first", privateKey: secret }), "algorithm"],
      [bearer(unsigned.encode()), "algorithm"],
    ])
      expect(await outcome(ping(upkeep, await token))).toEqual({ status: 401, error: expect.stringContaining(why) });
    for (const claims of [{ aud: ["other", AUDIENCE] }, { aud: "https://MCP.example.com/mcp/" }, { nbf: now + 5 }])
      expect(await statusOf(upkeep, jwt(claims))).toBe(200);
  });

  test("a verified token still expires, and one for a single endpoint stays there", async () => {
    const upkeep = await startWithSso({ x: puppet({}, { enabled: false }) });
    const single = await upkeep.jwt({ aud: `${AUDIENCE}/x` });
    expect([await statusOf(upkeep, single, "x"), await statusOf(upkeep, single)]).toEqual([200, 401]);
    const token = await upkeep.jwt();
    expect(await statusOf(upkeep, token)).toBe(200);
    const [head, , signature] = token.authorization.split(".");
    const [, bobs] = (await upkeep.jwt({ sub: "bob" })).authorization.split(".");
    expect(await statusOf(upkeep, { authorization: [head, bobs, signature].join(".") })).toBe(401);
    expect(await statusOf(upkeep, upkeep.jwt({ exp: Date.now() / 1_000 + 86_400 }))).toBe(200);
    upkeep.clock.skip(HOUR);
    expect(await statusOf(upkeep, token)).toBe(401);
  });

  test("claims may be text, lists, scopes, nested or named by a URL", async () => {
    const wanted = {
      groups: "admins",
      scope: "mcp",
      "realm_access.roles": "dev",
      "https://example.com/roles": "dev",
      email: "ann@example.com",
      staff: true,
    };
    const grants = Object.entries(wanted).map(([claim, value]) => ({ claim, value, allow: ["*"] }));
    const upkeep = await startWithSso({}, { oidc: { grants } });
    for (const [claims, status] of [
      [{ groups: "admins" }, 200],
      [{ groups: [7, "admins"] }, 200],
      [{ groups: "former admins" }, 403],
      [{ groups: { admins: false } }, 403],
      [{ scope: "openid mcp" }, 200],
      [{ scope: "mcp:read" }, 403],
      [{ realm_access: { roles: ["dev"] } }, 200],
      [{ "https://example.com/roles": ["dev"] }, 200],
      [{ email: "ann@example.com" }, 200],
      [{ email: "ann@example.com", email_verified: false }, 403],
      [{ staff: true }, 200],
    ])
      expect(await statusOf(upkeep, upkeep.jwt(claims)), JSON.stringify(claims)).toBe(status);
  });

  test("admin and named tokens still work, and a JWT opens nothing but /mcp", async () => {
    const upkeep = await startWithSso({});
    for (const token of [TOKEN, await upkeep.token("ci", ["*"])])
      expect(await statusOf(upkeep, bearer(token))).toBe(200);
    const headers = await upkeep.jwt();
    expect(await statusOf(upkeep, headers)).toBe(200);
    for (const path of ["/api/servers", "/metrics"])
      expect((await open(upkeep.listener.url + path, { headers })).status).toBe(401);
  });
});

describe("the provider's keys", () => {
  test.each([
    ["/", "/.well-known/openid-configuration"],
    ["/realms/team", "/realms/team/.well-known/openid-configuration"],
    ["/tenant/", "/.well-known/oauth-authorization-server/tenant"],
  ])("are found for the issuer %s, at %s", async (path, metadataAt) => {
    const issuer = await startIssuer({ path, metadataAt });
    const upkeep = await startWithSso({}, { issuer, oidc: { issuer: issuer.url.replace(/\/$/, "") } });
    expect(await statusOf(upkeep, upkeep.jwt())).toBe(200);
    expect((await metadataOf(upkeep, "/mcp")).authorization_servers).toEqual([issuer.url]);
  });

  test("are not taken from metadata that names another issuer", async () => {
    const issuer = await startIssuer();
    const configured = issuer.url;
    issuer.url += "/other";
    const upkeep = await startWithSso({}, { issuer, oidc: { issuer: configured } });
    expect([await statusOf(upkeep, upkeep.jwt({ iss: configured })), issuer.keyFetches]).toEqual([503, 0]);
  });

  test("a new key works at once, unknown ones cause one fetch, and a withdrawn one stops working", async () => {
    const upkeep = await startWithSso({});
    const { issuer, jwt, clock } = upkeep;
    const old = await jwt();
    expect(await statusOf(upkeep, old)).toBe(200);
    issuer.keys.unshift(newKey("second", "ed25519"));
    expect([await statusOf(upkeep, jwt()), await statusOf(upkeep, old)]).toEqual([200, 200]);

    clock.skip(COOLDOWN_MS);
    const unknown = await Promise.all(Array.from({ length: 20 }, (_, index) => jwt({}, newKey(`unknown ${index}`))));
    const before = issuer.keyFetches;
    for (const half of [unknown.slice(0, 10), unknown.slice(10)])
      expect(new Set(await Promise.all(half.map((token) => statusOf(upkeep, token))))).toEqual(new Set([401]));
    expect(issuer.keyFetches).toBe(before + 1);

    issuer.keys.pop();
    clock.skip(REFRESH_MS);
    await expect.poll(() => statusOf(upkeep, old)).toBe(401);
  });

  test("keys without ids are each tried, and followed through a rotation", async () => {
    const issuer = Object.assign(await startIssuer(), { keys: [newKey(), newKey()] });
    const upkeep = await startWithSso({}, { issuer });
    expect(await statusOf(upkeep, upkeep.jwt({}, issuer.keys[1]))).toBe(200);
    issuer.keys = [newKey()];
    expect(await statusOf(upkeep, upkeep.jwt())).toBe(200);
  });

  test("come through the proxy, and over TLS only with a trusted certificate", async () => {
    const [cert, key] = ["cert", "key"].map((name) =>
      readFileSync(new URL(`../fixtures/tls/${name}.pem`, import.meta.url), "utf8"),
    );
    const [issuer, proxy] = [await startIssuer({ tls: { cert, key } }), await useProxy()];
    const upkeep = await startWithSso({}, { issuer });
    expect(await statusOf(upkeep, upkeep.jwt())).toBe(503);
    await upkeep.reconfigure({ ca: cert });
    expect(await statusOf(upkeep, upkeep.jwt())).toBe(200);
    expect(new Set(proxy.asked.map(({ url }) => url))).toEqual(new Set([new URL(issuer.url).host]));
  });

  test("a provider that hangs holds up only the token with an unknown key, and not for ever", async () => {
    const upkeep = await startWithSso({});
    expect(await statusOf(upkeep, upkeep.jwt())).toBe(200);
    upkeep.issuer.unanswered = [];
    upkeep.clock.skip(COOLDOWN_MS);
    const waiting = statusOf(upkeep, upkeep.jwt({}, newKey("unknown")));
    await expect.poll(() => upkeep.issuer.unanswered).toHaveLength(1);
    expect(await statusOf(upkeep, upkeep.jwt())).toBe(200);
    upkeep.clock.skip(5_000);
    expect(await waiting).toBe(503);
  });

  test("while the provider is down its last keys hold, through a restart too, and the rest is a 503", async () => {
    const issuer = Object.assign(await startIssuer(), { isDown: true });
    const upkeep = await startWithSso({}, { issuer });
    const refused = await ping(upkeep, await upkeep.jwt());
    expect([refused.status, refused.headers.get("retry-after")]).toEqual([503, "5"]);
    expect(await statusOf(upkeep, upkeep.jwt({ exp: 1 }))).toBe(401);
    issuer.isDown = false;
    upkeep.clock.skip(COOLDOWN_MS);
    expect(await statusOf(upkeep, upkeep.jwt())).toBe(200);

    issuer.isDown = true;
    upkeep.clock.skip(24 * HOUR);
    expect(await statusOf(upkeep, upkeep.jwt({}, newKey("unknown")))).toBe(503);
    expect(await statusOf(upkeep, upkeep.jwt({}, newKey("first")))).toBe(401);
    expect(await statusOf(upkeep, upkeep.jwt())).toBe(200);
    await expect.poll(() => upkeep.store.get("provider-keys", issuer.url)).toBeDefined();
    const next = await startWithSso({}, { issuer, home: upkeep.home });
    expect(await statusOf(next, next.jwt())).toBe(200);
  });
});

describe("the config", () => {
  const good = { issuer: "https://login.example.com", audience: "upkeep", grants: [group("dev", "*")] };

  test("takes variables, and grants as `token create` does", () => {
    const grants = [group(7, ["a", "b:get_*"], { rate: "10/5s" })];
    // biome-ignore lint/suspicious/noTemplateCurlyInString: It is a placeholder of the config.
    expect(readOidc({ ...good, issuer: "${ISSUER}", grants }, { ISSUER: good.issuer })).toMatchObject({
      issuer: good.issuer,
      grants: [
        { value: "7", allow: [{ server: "a" }, { server: "b", tool: "get_*" }], rate: { requests: 10, perMs: 5_000 } },
      ],
    });
  });

  test("warns of a grant for a server that it lacks", () => {
    const oidc = { ...good, grants: [group("dev", ["git*", "githbu:get_*"])] };
    const source = { env: {}, folder: ".", locate: (path) => path.join(".") };
    expect(readConfig({ mcpServers: { github: { command: "x" } }, oidc }, source).warnings).toEqual([
      'oidc.grants.0.allow names "githbu", which is no server of this config',
    ]);
  });

  test.each([
    [{ issuer: "http://login.example.com" }, "oidc.issuer must be an https URL"],
    [{ audience: undefined }, 'oidc must be an object with "issuer", "audience", "grants"'],
    [{ audience: "" }, "oidc.audience is empty"],
    [{ grants: [group("dev", "*", { readonly: true })] }, "oidc.grants.0 must be an object with no other keys than"],
    [{ grants: [group("dev")] }, 'oidc.grants.0 must be an object with "claim", "value", "allow"'],
    [{ grants: [group("dev", ":x")] }, "must be SERVER or SERVER:TOOL"],
    [{ grants: [group("dev", "*", { rate: 60 })] }, "oidc.grants.0.rate must be a number of requests"],
    [{ ca: "-----BEGIN nothing" }, "oidc.ca holds no certificate"],
  ])("refuses %j", (changes, message) => {
    expect(() => readOidc({ ...good, ...changes })).toThrow(message);
  });
});
