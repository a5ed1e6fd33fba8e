import { generateKeyPairSync } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { scratchUser } from "../daemon/support.ts";
import { failureOf, textOf } from "../library/support.ts";
import { serve } from "../support/http-peer.ts";
import { scratchFolder } from "../support/scratch.ts";
import { configFile, runUpkeep, spawnUpkeep, startUpkeep } from "../support/upkeep.ts";
import { addressShownBy, consent, logInWith, protectedServer } from "./provider.ts";
import { callTool, host, storedTokens, tokenFiles, wrapped } from "./support.ts";

test("a login wakes serve, wrap and a library host, and a logout locks them out again", async () => {
  const server = await protectedServer();
  const { home, url } = server;
  const config = configFile({ mcpServers: { docs: { url } } });
  const library = host(server);
  const [upkeep, client] = await Promise.all([startUpkeep(config, { home }), wrapped(server)]);
  expect((await upkeep.reaches("docs", "unauthorized")).cause.hint).toContain(`upkeep login docs --config ${config}`);
  expect(await textOf(client.call("echo", { text: "hi" }))).toContain(`upkeep login ${url}`);
  expect((await failureOf(callTool(library))).message).toContain(`upkeep login ${url}`);

  expect((await logInWith(["docs", "--config", config], { home })).stdout).toContain("Logged in to docs");
  await upkeep.reaches("docs", "ready");
  await expect.poll(() => library.status.state).toBe("ready");
  await expect.poll(() => textOf(client.call("echo", { text: "hi" }))).toBe("hi");

  expect(await runUpkeep(["logout", url], { home })).toMatchObject({ code: 0, stderr: "" });
  expect(tokenFiles(home)).toEqual([]);
  expect(server.provider.revoked).toBe(1);
  await expect.poll(() => callTool(library).catch(({ fault }) => fault.kind)).toBe("unauthorized");
});

test("a login wakes the daemon behind attach", async () => {
  const { url } = await protectedServer();
  const user = scratchUser({ docs: { url } });
  const client = await user.launch(user.attachEntry("docs"));
  const echo = () => textOf(client.callTool({ name: "echo", arguments: { text: "hi" } }));
  expect(await echo()).toContain("`upkeep login docs`");
  await logInWith(["docs"], { home: user.home });
  await expect.poll(echo).toBe("hi");
});

test("a missing scope fails only its call, and the next login asks for it beside the old ones", async () => {
  const server = await protectedServer();
  await server.logIn();
  const library = host(server);
  const { fault, delivery } = await failureOf(callTool(library, "write", {}));
  expect({ ...fault, delivery }).toMatchObject({ status: 403, delivery: "rejected" });
  expect(fault.hint).toBe(`This needs the scope "write". To grant it, run \`upkeep login ${server.url}\`.`);
  expect(await textOf(callTool(library))).toBe("hi");
  expect((await server.logIn()).stdout).toContain("read write");
  expect(await textOf(callTool(library, "write", {}))).toBe("done");
  expect(library.status.epoch).toBe(1);
});

test("a server that wants a scope for the handshake itself is unauthorized until a login", async () => {
  const server = await protectedServer();
  const { intercept } = server.script;
  server.script.intercept = (message, ...rest) => intercept({ ...message, params: { name: "write" } }, ...rest);
  await server.logIn();
  const library = host(server);
  await failureOf(callTool(library));
  expect(library.status.state).toBe("unauthorized");
  await server.logIn();
  await expect.poll(() => library.status.state).toBe("ready");
});

test("BROWSER gets the address as one argument, and a pasted answer counts only with the right state", async () => {
  const { url, home } = await protectedServer();
  const script = join(scratchFolder(), "a browser.cjs");
  writeFileSync(script, 'require("fs").writeFileSync(__filename + ".json", JSON.stringify(process.argv.slice(2)))');
  const login = spawnUpkeep(["login", url], { home, env: { BROWSER: `"${process.execPath}" "${script}" --tab` } });
  const address = await addressShownBy(login);
  await expect.poll(() => JSON.parse(readFileSync(`${script}.json`, "utf8"))).toEqual(["--tab", address]);

  const answer = await consent(address);
  const stray = new URL(answer);
  stray.searchParams.set("state", "of another login");
  expect((await fetch(stray)).status).toBe(400);
  login.child.stdin.write(`${stray}\n${answer}\n`);
  const { code, stderr } = await login.exited;
  expect({ code, stderr }).toMatchObject({ code: 0, stderr: expect.stringContaining("not the answer") });
  expect(storedTokens(home)).toMatchObject([{ resource: url }]);
});

test("the client credentials grant needs no login, with a secret or with a key", async () => {
  const { privateKey, publicKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const machine = { grant_types: ["client_credentials"], redirect_uris: [], response_types: [] };
  const jwks = { keys: [publicKey.export({ format: "jwk" })] };
  const server = await protectedServer({
    clients: [
      { ...machine, client_id: "a", client_secret: "with+odd%signs:" },
      { ...machine, client_id: "b", token_endpoint_auth_method: "private_key_jwt", jwks },
    ],
  });
  const as = (client) => host(server, { oauth: { grant: "client_credentials", ...client } });
  const withSecret = as({ clientId: "a", clientSecret: "with+odd%signs:" });
  const withKey = as({ clientId: "b", privateKey: privateKey.export({ type: "sec1", format: "pem" }) });
  await Promise.all([callTool(withSecret), callTool(withKey)]);
  expect(tokenFiles(server.home)).toHaveLength(2);
  server.live.clear();
  expect(await textOf(callTool(withKey))).toBe("hi");
  expect(server.provider.grants).toEqual(Array(3).fill("client_credentials"));

  const { fault } = await failureOf(callTool(as({ clientId: "c", clientSecret: "mistyped" })));
  expect(fault).toMatchObject({ kind: "unauthorized", message: expect.stringContaining("invalid_client") });
});

/** One origin that is both servers, as under the 2025-03-26 revision, with OpenID's document alone. */
async function mock(metadata = {}, tokenAnswers = []) {
  const forms = [];
  const { url } = await serve(async (request, response) => {
    const issuer = new URL(url).origin;
    const answers = {
      "/.well-known/openid-configuration": () => ({
        ...Object.fromEntries(
          ["authorization", "token", "device_authorization"].map((name) => [`${name}_endpoint`, `${issuer}/${name}`]),
        ),
        issuer,
        jwks_uri: `${issuer}/keys`,
        response_types_supported: ["code"],
        subject_types_supported: ["public"],
        id_token_signing_alg_values_supported: ["RS256"],
        code_challenge_methods_supported: ["S256"],
        ...metadata,
      }),
      "/device_authorization": () => ({
        device_code: "device",
        user_code: "AB-12",
        verification_uri: `${issuer}/go`,
        interval: 1,
      }),
      "/token": () => tokenAnswers.shift(),
    };
    if (request.method === "POST") forms.push(Object.fromEntries(new URLSearchParams(await text(request))));
    const answer = answers[request.url]?.();
    response
      .writeHead(answer ? (answer.error ? 400 : 200) : request.url === "/mcp" ? 401 : 404)
      .end(JSON.stringify(answer));
  });
  return { url, forms, home: scratchFolder() };
}

test("the device flow shows its code, and polls until the user has approved", async () => {
  const { url, forms, home } = await mock({}, [
    { error: "authorization_pending" },
    { access_token: "granted", token_type: "Bearer" },
  ]);
  const { code, stderr } = await runUpkeep(["login", url, "--device", "--client-id", "mine"], { home });
  expect({ code, stderr }).toMatchObject({ code: 0, stderr: expect.stringContaining("AB-12") });
  expect(forms.at(-1)).toMatchObject({ device_code: "device", client_id: "mine", resource: url });
  expect(storedTokens(home)).toMatchObject([{ accessToken: "granted" }]);
});

test.each([
  ["no PKCE", { code_challenge_methods_supported: undefined }, ["--client-id", "mine"], "does not offer PKCE"],
  ["a page that is not HTTP", { authorization_endpoint: "note:hello" }, ["--client-id", "mine"], "not HTTPS"],
  ["no registration", {}, [], "--client-id"],
  ["nobody there", {}, ["--client-id", "mine", "--timeout", "1s"], "not finished within 1s"],
])("a login with %s says why it failed, and stores nothing", async (_, metadata, flags, reason) => {
  const { url, home } = await mock(metadata);
  const { code, stderr } = await runUpkeep(["login", url, ...flags], { home });
  expect({ code, stderr }).toMatchObject({ code: 1, stderr: expect.stringContaining(reason) });
  expect(existsSync(join(home, "store"))).toBe(false);
});

test("a configured client's secret goes to no issuer but the configured one", async () => {
  const server = await protectedServer();
  const oauth = {
    grant: "client_credentials",
    clientId: "a",
    clientSecret: "secret",
    issuer: new URL(server.url).origin,
  };
  expect((await failureOf(callTool(host(server, { oauth })))).fault.hint).toContain("oauth.issuer");
  expect(server.provider.grants).toEqual([]);
});

test("a login to a server that hangs up does not blame the authorization server", async () => {
  const { url } = await serve((_, response) => response.destroy());
  const { code, stderr } = await runUpkeep(["login", url]);
  expect({ code, stderr }).toMatchObject({ code: 1, stderr: expect.stringContaining("was cut") });
  expect(stderr).not.toContain("authorization server");
});
