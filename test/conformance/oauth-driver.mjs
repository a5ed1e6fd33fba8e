// The command that the suite runs in an OAuth scenario. It does what a person would: `upkeep login`, then `upkeep call`,
// and a login again whenever the call's failure asks for one. It prints "done" only if all went as it should.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, rmdirSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { upkeepMain } from "./runs.mjs";

const url = process.argv[2];
const { MCP_CONFORMANCE_SCENARIO: scenario, MCP_CONFORMANCE_CONTEXT: context = "{}" } = process.env;
const { folder, scenarios } = JSON.parse(process.env.OAUTH_RUN);
const home = join(folder, `home-${scenario.replace("/", "-")}`);
const maxLogins = 3;
const commandLimitMs = 30_000;

/** Where upkeep must give up, and the reason that it must give. */
const refusals = {
  "auth/resource-mismatch": /which is another server/,
  "auth/iss-supported-missing": /issuer mismatch/i,
  "auth/iss-wrong-issuer": /issuer mismatch/i,
  "auth/iss-unexpected": /issuer mismatch/i,
  "auth/iss-normalized": /issuer mismatch/i,
  "auth/metadata-issuer-mismatch": /issuer mismatch/i,
  "auth/scope-retry-limit": /HTTP 4(03|10)/,
};

function oauthSettings() {
  const given = JSON.parse(context);
  return {
    grant: scenario.startsWith("auth/client-credentials") ? "client_credentials" : undefined,
    clientId: given.client_id,
    clientSecret: given.client_secret,
    privateKey: given.private_key_pem,
    issuer: given.issuer,
    // Only here: another scenario's mock would try to fetch it.
    clientMetadataUrl:
      scenario === "auth/basic-cimd" ? "https://conformance-test.local/client-metadata.json" : undefined,
  };
}

/** Stands in for the browser too: the mock's page redirects at once. */
async function upkeep(...args) {
  const options = { env: { ...process.env, UPKEEP_HOME: home }, timeout: commandLimitMs };
  const child = spawn(process.execPath, [upkeepMain, ...args], options);
  let output = "";
  let visit;
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (chunk) => {
      output += chunk;
      const page = /^ {2}(http:\S+)\n/m.exec(output)?.[1];
      if (page && !visit) visit = fetch(page).catch(() => {});
    });
  }
  const [code] = await once(child, "close");
  return { ok: code === 0, output };
}

async function logInAndCall(needsLogin) {
  for (let logins = 1; ; logins++) {
    const login = needsLogin ? await upkeep("login", "mock", "--no-browser") : { ok: true };
    if (!login.ok) return login;
    const call = await upkeep("call", "mock", "test-tool");
    if (call.ok || !call.output.includes("`upkeep login mock`") || logins === maxLogins) return call;
  }
}

/** The suite starts all its scenarios at once, which a small machine can't bear. The suite's own timeout bounds this. */
async function takeSlot() {
  for (let turn = 0; ; turn++) {
    const slot = join(folder, `slot-${turn % (availableParallelism() + 1)}`);
    try {
      mkdirSync(slot);
      return () => rmdirSync(slot);
    } catch (error) {
      if (error.code !== "EEXIST") throw error;
      await delay(50);
    }
  }
}

if (scenarios.includes(scenario)) {
  const oauth = oauthSettings();
  mkdirSync(home);
  writeFileSync(join(home, "config.json"), JSON.stringify({ mcpServers: { mock: { url, oauth } } }));
  const release = await takeSlot();
  const { ok, output } = await logInAndCall(oauth.grant === undefined).finally(release);
  const refusal = refusals[scenario];
  if (refusal ? ok || !refusal.test(output) : !ok) throw new Error(`upkeep ${ok ? "went on" : "failed"}:\n${output}`);
  console.log("done");
}
