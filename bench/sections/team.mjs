// What single sign-on and the audit log add to a call.
import { once } from "node:events";
import { statSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { atMost } from "../report.mjs";
import { stdioServer } from "../servers.mjs";
import { NODE_ARGS, UPKEEP } from "../subjects.mjs";
import { CALL_COLUMNS } from "../support/measure.mjs";
import { scratchFolder } from "../support/processes.mjs";
import { spawnUpkeep } from "../support/upkeep.mjs";
import { compareCalls } from "./calls.mjs";

const AUDIENCE = "https://mcp.example.com/mcp";
const NAME = "upkeep, JWT and audit";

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

export async function* team(options) {
  const { server, issuer, jwt } = await startIssuer();
  const oidc = { issuer, audience: AUDIENCE, grants: [{ claim: "groups", value: "engineering", allow: ["bench"] }] };
  for (const era of ["legacy", "modern"]) {
    const audit = join(scratchFolder(), "audit.jsonl");
    const spawn = async (bench) => ({
      ...(await spawnUpkeep({ oidc, audit, mcpServers: { bench } }, { nodeArgs: NODE_ARGS })),
      headers: { authorization: `Bearer ${jwt}` },
    });
    const pair = [{ ...UPKEEP, name: NAME, spawn }, UPKEEP];
    const { rows, ratio, notes } = await compareCalls(pair, stdioServer(), era, options);
    if (statSync(audit).size === 0) throw new Error("The audit log is empty");
    const targets = [atMost("CPU a call ÷ that with the admin token", ratio("cpu"), 1.15)];
    yield { title: `Team: ${era} client, legacy stdio server`, columns: CALL_COLUMNS, rows, targets, notes };
  }
  server.close();
}
