import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { puppet, tool } from "../gateway/harness.ts";
import { scratchFolder } from "../support/scratch.ts";
import { scriptedHttp } from "../support/scripted.ts";
import { configFile, startUpkeep } from "../support/upkeep.ts";
import { RESOURCE, signIn, startProvider } from "./provider.ts";
import { HOST, startNginx, startRedis } from "./services.ts";
import { portOf } from "./support.ts";

test("people sign in behind the balancer, get their groups' tools, act under their own keys and are audited", async () => {
  const accounts = {
    ann: { email: "ann@example.com", groups: ["staff", "engineering"], tracker_key: "key-of-ann" },
    bob: { email: "bob@example.com", groups: ["staff"], tracker_key: "key-of-bob" },
    eve: { groups: ["guests"] },
  };
  const [issuer, redis, tracker] = await Promise.all([startProvider(accounts), startRedis(), scriptedHttp()]);
  const deploy = puppet({ tools: [tool("release")] });
  const grants = [
    { claim: "groups", value: "staff", allow: ["tracker:read"] },
    { claim: "groups", value: "engineering", allow: ["deploy"] },
  ];
  const file = configFile({
    store: redis.url,
    allowedHosts: [HOST],
    audit: `\${UPKEEP_HOME}/audit.jsonl`,
    oidc: { issuer, audience: RESOURCE, scopes: ["mcp"], grants },
    mcpServers: {
      deploy: deploy.entry,
      tracker: { ...tracker.entry, headers: { authorization: `Bearer \${caller:tracker_key}` } },
    },
  });
  const replicas = await Promise.all([scratchFolder(), scratchFolder()].map((home) => startUpkeep(file, { home })));
  await redis.settle();
  const port = await startNginx(replicas.map(portOf));

  const [ann, bob] = [await signIn("ann", port), await signIn("bob", port)];
  await expect(signIn("eve", port)).rejects.toThrow("oidc.grants");
  expect(await (await signIn("ann", port, `${RESOURCE}/deploy`)).toolNames()).toEqual(["release"]);
  // The balancer takes turns, so whatever is done twice in a row meets both replicas.
  const twice = async (action) => [await action(), await action()];
  expect(await twice(ann.toolNames)).toEqual(Array(2).fill(["deploy__release", "tracker__read"]));
  expect(await twice(bob.toolNames)).toEqual(Array(2).fill(["tracker__read"]));
  for (const person of [ann, bob]) await twice(() => person.call("tracker__read"));
  const keys = tracker.received("tools/call").map(({ headers }) => headers.authorization);
  expect(keys).toEqual(["ann", "ann", "bob", "bob"].map((name) => `Bearer key-of-${name}`));
  await twice(() => expect(bob.call("deploy__release")).rejects.toThrow("Unknown tool"));

  const [session, firstToken] = [ann.transport.sessionId, ann.accessToken()];
  Object.assign(accounts.ann, { groups: ["staff"], tracker_key: "new-key-of-ann" });
  ann.loseAccessToken();
  expect(await twice(ann.toolNames)).toEqual(Array(2).fill(["tracker__read"]));
  await twice(() => expect(ann.call("deploy__release")).rejects.toThrow("Unknown tool"));
  await twice(() => ann.call("tracker__read"));
  const later = tracker.received("tools/call").slice(keys.length);
  expect(later.map(({ headers }) => headers.authorization)).toEqual(Array(2).fill("Bearer new-key-of-ann"));
  expect(ann.transport.sessionId).toBe(session);
  expect(deploy.received("tools/call")).toEqual([]);

  const auditOf = ({ home }) => readFileSync(join(home, "audit.jsonl"), "utf8");
  const linesOf = (replica) => auditOf(replica).split("\n").filter(Boolean).map(JSON.parse);
  const line = (caller, more) => expect.objectContaining({ caller, ...more });
  const read = { server: "tracker", tool: "read", outcome: "ok" };
  for (const replica of replicas)
    await expect
      .poll(() => linesOf(replica))
      .toEqual(
        expect.arrayContaining([
          line("ann@example.com (ann)", read),
          line("bob@example.com (bob)", read),
          line("bob@example.com (bob)", { server: "deploy", outcome: "refused", reason: "not-granted" }),
        ]),
      );
  expect(replicas.flatMap(linesOf)).toContainEqual(line("eve", { status: 403 }));
  const written = JSON.stringify(replicas.map((replica) => [auditOf(replica), replica.output]));
  for (const secret of [firstToken, bob.accessToken(), "key-of-"]) expect(written).not.toContain(secret);
});
