import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { readAnswer } from "../../src/auth/oauth/answer.ts";
import { readChallenge } from "../../src/auth/oauth/challenge.ts";
import { oauthFault } from "../../src/auth/oauth/faults.ts";
import { TokenManager } from "../../src/auth/oauth/token-manager.ts";
import { systemClock } from "../../src/base/clock.ts";
import { learningRedactor, redactor } from "../../src/base/redact.ts";
import { browserCommand } from "../../src/cli/login/browser.ts";
import { effectiveConfig } from "../../src/config/effective.ts";
import { readEntry } from "../../src/config/entry.ts";
import { fileStore } from "../../src/store/files.ts";
import { PoolCredentials } from "../../src/supervisor/server/credentials.ts";
import { scratchFolder } from "../support/scratch.ts";
import { protectedServer } from "./provider.ts";
import { leaveTokens, storedTokens } from "./support.ts";

const folder = fileURLToPath(new URL("../fixtures/tls", import.meta.url));
const read = (keys, env = {}) => readEntry("docs", { url: "https://a.example/mcp", ...keys }, { env, folder });

function managerOn(store, url, clock = systemClock) {
  const launch = { kind: "url", url, headers: {} };
  return new TokenManager({ launch, store, clock, redact: (text) => text, learn() {} }, "upkeep login");
}

test("the Bearer challenge is found among others, and not inside a quoted value", () => {
  const header =
    'Basic realm="scope=no", scope=nor, bearer error_description="a \\"scope=x\\", b", Scope="a  b a", error=e';
  expect(readChallenge(header)).toEqual({ scope: "a b", error: "e", metadataUrl: undefined });
});

test.each([
  [new Response("a-long-refresh-token is unknown to us", { status: 403 }), " (HTTP 403: [redacted] is unknown to us)"],
  [new Response('{"message":"No"}', { status: 400 }), ' (HTTP 400: {"message":"No"})'],
])("an answer that is not OAuth shows no piece of a token (%#)", async (answer, details) => {
  const redact = redactor(["a-long-refresh-token"]);
  const { message } = oauthFault(await readAnswer(answer, redact).catch((error) => error), redact);
  expect(message).toBe(`The authorization server's answer is not valid OAuth${details}`);
});

test("a server with no tokens reads the store once", async () => {
  let reads = 0;
  const manager = managerOn({ get: async () => void reads++ }, "https://a.example", {
    ...systemClock,
    now: () => reads * 1e9,
  });
  await manager.header();
  expect([manager.header(), manager.header(), reads]).toEqual([undefined, undefined, 1]);
});

test("new tokens that can't be stored are used, and stored once that works", async () => {
  const { logIn, home, url, provider } = await protectedServer();
  await logIn();
  leaveTokens(home, -1);
  const old = `Bearer ${provider.lastIssued.access_token}`;
  const files = fileStore(home);
  const store = { ...files, set: () => Promise.reject(new Error("full")) };
  const manager = managerOn(store, url);
  expect(await manager.header()).not.toBe(old);
  store.set = files.set;
  const storedAfterUse = async () => (await manager.header()) && storedTokens(home);
  await expect.poll(storedAfterUse).toMatchObject([{ accessToken: provider.lastIssued.access_token }]);
  expect(provider.grants).toEqual(["authorization_code", "refresh_token"]);
  await manager.close(1_000);
});

test("a lock has one holder, is freed by a failure, and its wait can be given up", async () => {
  const home = scratchFolder();
  const { signal } = new AbortController();
  const lock = (giveUp, work) => fileStore(home).lock("space", "key", giveUp, work);
  const holding = lock(signal, async () => {
    await expect(lock(AbortSignal.timeout(60), async () => {})).rejects.toMatchObject({ name: "TimeoutError" });
    throw new Error("failed inside");
  });
  await expect(holding).rejects.toThrow("failed inside");
  expect(await lock(signal, async () => "free")).toBe("free");
});

test.each([
  [
    "https://a.example/?a&b",
    { BROWSER: "firefox --new-tab=%s" },
    "linux",
    ["firefox", "--new-tab=https://a.example/?a&b"],
  ],
  ["https://a.example/", { DISPLAY: ":0" }, "linux", ["xdg-open", "https://a.example/"]],
  ["https://a.example/", {}, "linux", undefined],
  ["https://a.example/", { SSH_CONNECTION: "1" }, "darwin", undefined],
  ["note:hello", { BROWSER: "firefox" }, "linux", undefined],
])("the browser for %s with %j on %s", (url, env, platform, command) => {
  expect(browserCommand(new URL(url), env, platform)).toEqual(command);
});

test.each([
  [{ ca: "missing.pem" }, "docs.ca needs a file"],
  [{ ca: "key.pem" }, "docs.ca holds no certificate"],
  [{ cert: "cert.pem" }, "docs.key holds no usable private key"],
  [{ key: "key.pem" }, 'docs.key has no "cert"'],
  [{ oauth: { grant: "password" } }, "docs.oauth.grant must be one of"],
  [{ oauth: { grant: "client_credentials", clientId: "a" } }, "has no credentials for the client"],
  [{ oauth: { clientSecret: "hunter2" } }, 'no "clientId"'],
  [{ oauth: { redirectUri: "http://a.example/back" } }, "docs.oauth.redirectUri is not"],
])("%j is refused", (keys, message) => {
  expect(read(keys).launch).toMatchObject({ kind: "broken", message: expect.stringContaining(message) });
});

test("the effective config shows no secret or key", () => {
  const key = readFileSync(`${folder}/key.pem`, "utf8");
  const both = readFileSync(`${folder}/cert.pem`, "utf8") + key;
  const spec = read(
    { cert: both, oauth: { clientId: "a", clientSecret: `\${WORD}`, privateKey: "key.pem" } },
    { WORD: "hunter2" },
  );
  expect(spec).toMatchObject({ launch: { kind: "url" }, variables: ["WORD"], secrets: ["hunter2"] });
  expect(JSON.stringify(effectiveConfig({ servers: [spec], settings: {} }, []))).not.toMatch(/hunter2|PRIVATE KEY/);
});

test("a secret that is cut off is masked, whether it was learned or configured", () => {
  const { redact, learn } = learningRedactor([]);
  learn(["a-long-token"]);
  for (const mask of [redact, new PoolCredentials().redactor(["a-long-token"])]) {
    expect(mask("got a-long-to", "unfinished")).toBe("got [redacted]");
  }
});
