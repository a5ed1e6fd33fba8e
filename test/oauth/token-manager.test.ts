// Rules of the stored login, against an authorization server that gives what it is asked for.
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { logIn, logOut } from "../../src/auth/oauth/login.ts";
import { TokenManager } from "../../src/auth/oauth/token-manager.ts";
import { TokenStore } from "../../src/auth/oauth/token-store.ts";
import { fileStore } from "../../src/store/files.ts";
import { serve } from "../support/http-peer.ts";
import { scratchFolder } from "../support/scratch.ts";
import { VirtualClock } from "../support/virtual-clock.ts";
import { storedTokens } from "./support.ts";

const { signal } = new AbortController();
const failure = { status: 401, delivery: "rejected", fault: { kind: "unauthorized", message: "No" } };
const refuse = (manager, token, repeated = false) =>
  manager.denied({ failure, challenge: "", sent: `Bearer ${token}`, repeated });

/** One origin, with the resource at /mcp and an issuer at each other path. It starts logged in, an hour ago. */
async function setUp() {
  const state = { issuer: "a", token: "new", isSilent: false, posts: [] };
  const { url } = await serve(async (request, response) => {
    const body = await text(request);
    if (request.url === "/mcp") return response.writeHead(401).end();
    if (request.method === "POST") state.posts.push(Object.fromEntries(new URLSearchParams(body)));
    if (state.isSilent) return;
    const issuer = issuerAt(state.issuer);
    const everyAnswer = {
      resource: url,
      authorization_servers: [issuer],
      issuer,
      authorization_endpoint: `${issuer}/authorize`,
      token_endpoint: `${issuer}/token`,
      response_types_supported: ["code"],
      code_challenge_methods_supported: ["S256"],
      access_token: state.token,
      token_type: "Bearer",
    };
    response.end(JSON.stringify(everyAnswer));
  });
  const issuerAt = (name) => new URL(`/${name}`, url).href;
  const home = scratchFolder();
  const [store, clock] = [fileStore(home), new VirtualClock()];
  const contextOf = (oauth?) => {
    return { launch: { kind: "url", url, headers: {}, oauth }, store, clock, redact: (text) => text, learn() {} };
  };
  const issuer = issuerAt("a");
  const tokenSet = {
    issuer,
    resource: url,
    endpoints: { token: `${issuer}/token`, revocation: `${issuer}/revoke`, authMethods: ["client_secret_post"] },
    client: { id: "mine", secret: "secret of a" },
    accessToken: "old",
    refreshToken: "refresh",
    obtainedAt: clock.date() - 3_600_000,
  };
  const tokenStore = new TokenStore(contextOf({ clientId: "mine" }));
  await tokenStore.save(tokenSet);
  await tokenStore.bind(tokenSet, undefined, signal);
  const manager = new TokenManager(contextOf(), "upkeep login");
  onTestFinished(() => manager.close(0));
  return Object.assign(state, {
    home,
    store,
    clock,
    contextOf,
    issuerAt,
    grant: tokenSet,
    tokenStore,
    manager,
  });
}

const prompt = {
  openUrl(url, take) {
    take(`?code=code&state=${url.searchParams.get("state")}`);
    return () => {};
  },
};
const logInAs = (context) => logIn(context, { prompt, device: false, signal });

test("an authorization server that is silent for 15 s is the cause, and the tokens are kept", async () => {
  const here = await setUp();
  here.isSilent = true;
  const outcome = refuse(here.manager, "old");
  await expect.poll(() => here.posts).toHaveLength(1);
  await here.clock.advance(15_000);
  expect(await outcome).toMatchObject({
    delivery: "rejected",
    fault: { kind: "unreachable", code: "ETIMEDOUT", message: expect.stringContaining("within 15s") },
  });
  expect(storedTokens(here.home)).toMatchObject([{ refreshToken: "refresh" }]);
  expect(here.clock.pendingTimers).toBe(0);
});

test("a store that hangs does not keep the new tokens from being used", async () => {
  const { manager, store, clock, posts, home } = await setUp();
  const set = vi.spyOn(store, "set").mockReturnValueOnce(new Promise(() => {}));
  const outcome = refuse(manager, "old");
  await expect.poll(() => set).toHaveBeenCalled();
  await clock.advance(5_000);
  expect(await outcome).toBe("resend");
  expect([await manager.header(), posts.length]).toEqual(["Bearer new", 1]);
  await expect.poll(() => storedTokens(home)).toMatchObject([{ accessToken: "new" }]);
});

const failWith = (code) => () => Promise.reject(Object.assign(new Error(code), { code }));

test.each([
  ["ENOSPC", ["set"]],
  ["EROFS", ["set", "lock"]],
])("after %s, refreshed tokens are used by the whole process, and saved later", async (code, failing) => {
  const here = await setUp();
  const spies = failing.map((method) => vi.spyOn(here.store, method).mockImplementation(failWith(code)));
  const warn = vi.fn();
  const manager = new TokenManager({ ...here.contextOf(), warn }, "upkeep login");
  expect(await refuse(manager, "old")).toBe("resend");
  here.token = "newer";
  await here.clock.advance(60_000);
  expect(await refuse(manager, "new")).toBe("resend");
  expect([await manager.header(), await here.manager.header(), here.posts.length]).toEqual([
    "Bearer newer",
    "Bearer newer",
    2,
  ]);
  expect(warn.mock.calls).toMatchObject([[expect.stringContaining(code), {}]]);
  for (const spy of spies) spy.mockRestore();
  await manager.close(1_000);
  expect(storedTokens(here.home)).toMatchObject([{ accessToken: "newer" }]);
});

test("unsaved tokens do not undo a logout", async () => {
  const { manager, store, tokenStore, grant: tokenSet, home, clock } = await setUp();
  vi.spyOn(store, "set").mockImplementationOnce(failWith("ENOSPC"));
  await refuse(manager, "old");
  await tokenStore.delete(tokenSet);
  await clock.advance(1_000);
  expect(await manager.header()).toBeUndefined();
  await manager.close(1_000);
  expect(storedTokens(home)).toEqual([]);
});

test("a client's secret goes to no issuer once the record of its own has been cut short", async () => {
  const here = await setUp();
  const get = here.store.get;
  vi.spyOn(here.store, "get").mockImplementation(async (space, key) => (await get(space, key))?.slice(0, 20));
  here.issuer = "b";
  await expect(logInAs(here.contextOf({ clientId: "mine", clientSecret: "secret of a" }))).rejects.toThrow("damaged");
  expect(here.posts).toEqual([]);
});

test("a refresh whose lock was taken over does not undo a logout", async () => {
  const { manager, store, tokenStore, grant: tokenSet, home, posts } = await setUp();
  const get = store.get;
  vi.spyOn(store, "get").mockImplementation(async (space, key) => {
    if (posts.length > 0) await tokenStore.delete(tokenSet);
    return get(space, key);
  });
  expect(await refuse(manager, "old")).toMatchObject({ delivery: "rejected" });
  expect([storedTokens(home), await manager.header()]).toEqual([[], undefined]);
});

test("a refresh that gives the same token a new life has the call sent again", async () => {
  const here = await setUp();
  here.token = "old";
  expect(await refuse(here.manager, "old")).toBe("resend");
});

test("a stored token that is refused on the second send is refreshed, which wakes the server", async () => {
  const { manager } = await setUp();
  expect(await refuse(manager, "older")).toBe("resend");
  expect(await refuse(manager, "old", true)).toMatchObject({ delivery: "rejected" });
  await new Promise((resolve) => manager.watch(resolve));
  expect(await manager.header()).toBe("Bearer new");
});

test("the wait for a login has no timer, and notices tokens that another URL's login has stored", async () => {
  const { manager, tokenStore, grant: tokenSet, clock, store } = await setUp();
  await refuse(manager, "old", true);
  const watch = vi.spyOn(store, "watch");
  const onNewTokens = vi.fn();
  manager.watch(onNewTokens);
  await expect.poll(() => [watch.mock.calls.length, clock.pendingTimers]).toEqual([2, 0]);
  expect(onNewTokens).not.toHaveBeenCalled();
  await tokenStore.save({ ...tokenSet, accessToken: "shared" });
  await expect.poll(() => onNewTokens).toHaveBeenCalledOnce();
});

test("a logout shows the old issuer no secret that is meant for the entry's new one", async () => {
  const { contextOf, issuerAt, posts } = await setUp();
  await logOut(contextOf({ clientId: "mine", clientSecret: "secret of b", issuer: issuerAt("b") }), signal);
  expect(posts).toMatchObject([{ token: "refresh", client_secret: "secret of a" }]);
});

test("a configured client stays with its issuer through a logout", async () => {
  const here = await setUp();
  await logOut(here.contextOf(), signal);
  here.issuer = "b";
  await expect(logInAs(here.contextOf({ clientId: "mine", clientSecret: "secret of a" }))).rejects.toThrow(
    `and not ${here.issuerAt("a")}`,
  );
});

test("a login at a server's new issuer leaves no tokens of the old one behind", async () => {
  const here = await setUp();
  here.issuer = "b";
  await logInAs(here.contextOf({ clientId: "mine", issuer: here.issuerAt("b") }));
  expect(storedTokens(here.home)).toMatchObject([{ issuer: here.issuerAt("b") }]);
});
