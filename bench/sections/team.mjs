// What single sign-on and the audit log add to a call.
import { once } from "node:events";
import { statSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { atMost } from "../report.mjs";
import { stdioServer } from "../servers.mjs";
import { NODE_ARGS, UPKEEP, withLaunched } from "../subjects.mjs";
import { CALL_COLUMNS, median, medians } from "../support/measure.mjs";
import { scratchFolder } from "../support/processes.mjs";
import { spawnUpkeep } from "../support/upkeep.mjs";
import { measureCalls } from "./calls.mjs";

const AUDIENCE = "https://mcp.example.com/mcp";
const NAME = "upkeep, JWT and audit";
const WINDOWS = 4;

/** Publishes one RS256 key, and signs a token of a usual size with it. */
async function startIssuer() {
  const { publicKey, privateKey } = await generateKeyPair("RS256");
  const keys = [{ ...(await exportJWK(publicKey)), kid: "bench" }];
  const server = createServer((_, response) => response.end(JSON.stringify({ issuer, jwks_uri: issuer, keys })));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const claims = { sub: crypto.randomUUID(), email: "ann@example.com", groups: ["staff", "engineering"] };
  const jwt = await new SignJWT({
    ...claims,
    iss: issuer,
    aud: AUDIENCE,
    scope: "openid email",
    jti: crypto.randomUUID(),
  })
    .setProtectedHeader({ alg: "RS256", typ: "at+jwt", kid: "bench" })
    .setIssuedAt()
    .setExpirationTime("1h")
    .sign(privateKey);
  return { server, issuer, jwt };
}

export async function* team({ rounds, ...pace }) {
  const { server, issuer, jwt } = await startIssuer();
  const oidc = { issuer, audience: AUDIENCE, grants: [{ claim: "groups", value: "engineering", allow: ["bench"] }] };
  for (const era of ["legacy", "modern"]) {
    const audit = join(scratchFolder(), "audit.jsonl");
    const spawn = async (bench) => ({
      ...(await spawnUpkeep({ oidc, audit, mcpServers: { bench } }, { nodeArgs: NODE_ARGS })),
      headers: { authorization: `Bearer ${jwt}` },
    });
    const subjects = [UPKEEP, { ...UPKEEP, name: NAME, spawn }];
    // Two processes of one build can differ by a tenth for as long as they run, so each round has new ones.
    const launches = [];
    for (let round = 0; round < rounds; round++) {
      const measure = (launched) => measureCalls(launched, { ...pace, rounds: WINDOWS });
      launches.push(await withLaunched(round % 2 ? subjects.toReversed() : subjects, stdioServer(), era, measure));
    }
    const rows = Object.fromEntries(subjects.map(({ name }) => [name, medians(launches.map((each) => each[name]))]));
    if (statSync(audit).size === 0) throw new Error("The audit log is empty");
    const ratios = launches.map((each) => each[NAME].cpu / each.upkeep.cpu);
    const targets = [atMost("CPU a call ÷ that with the admin token", median(ratios), 1.15)];
    const notes = [`The rounds gave ${Math.min(...ratios).toFixed(2)} to ${Math.max(...ratios).toFixed(2)}.`];
    yield { title: `Team: ${era} client, legacy stdio server`, columns: CALL_COLUMNS, rows, targets, notes };
  }
  server.close();
}
