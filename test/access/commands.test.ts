import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { puppet, tool } from "../gateway/harness.ts";
import { modern, postModern } from "../gateway/raw.ts";
import { scratchFolder } from "../support/scratch.ts";
import { configFile, runUpkeep, spawnUpkeep, startUpkeep } from "../support/upkeep.ts";
import { bearer, keyedServer } from "./support.ts";

test("a token is shown once, kept hashed, and works and ends at once in every upkeep", async () => {
  const home = scratchFolder();
  const upkeeps = await Promise.all([0, 1].map(() => startUpkeep({ mcpServers: {} }, { home })));
  const endpoints = upkeeps.map(({ url }) => ({ url: `${url}/mcp` }));
  const { cli } = upkeeps[0];
  const [created] = await Promise.all([
    cli("token", "create", "ci", "--allow", "a", "--allow", "b:get_*", "--read-only", "--rate", "60/m"),
    cli("token", "create", "watch", "--monitor"),
  ]);
  const token = created.stdout.trim();
  expect(created.stderr).toContain("one upstream login");
  const listen = (endpoint) => postModern(endpoint, "subscriptions/listen", { notifications: {} }, bearer(token));
  const streams = await Promise.all(endpoints.map(listen));
  expect(streams.map(({ status }) => status)).toEqual([200, 200]);

  const listed = await cli("token", "list");
  expect(listed.stdout).toMatch(/ci +a, b:get_\* \(read-only\) +60\/1m/);
  expect(listed.stdout).toContain("watch");
  const files = readdirSync(join(home, "store"), { recursive: true })
    .map((file) => join(home, "store", file))
    .filter((file) => statSync(file).isFile());
  expect([listed.stdout, ...files.map((file) => readFileSync(file, "utf8"))].join()).not.toContain(token);

  expect((await cli("token", "revoke", "ci")).code).toBe(0);
  for (const { ended } of streams) expect((await ended).error.message).toContain("revoked");
  for (const endpoint of endpoints) expect((await modern(endpoint, "tools/list", {}, bearer(token))).status).toBe(401);
});

test("token says what is wrong with its arguments", async () => {
  const home = scratchFolder();
  await runUpkeep(["token", "create", "t", "--monitor"], { home });
  const cases = [
    ["create t --monitor", 1, "already"],
    ["create u", 2, "--allow"],
    ["create u/ --monitor", 2, "can't be a token's name"],
    ["create u --allow a:", 2, "SERVER:TOOL"],
    ["create u --allow a --rate 0/m", 2, "60/m"],
    ["revoke u", 1, "No token has that name"],
  ];
  for (const [line, code, said] of cases)
    expect(await runUpkeep(["token", ...line.split(" ")], { home })).toMatchObject({
      code,
      stderr: expect.stringContaining(said),
    });
});

test("approve shows the difference harmlessly, with or without a running upkeep", async () => {
  const server = puppet({ tools: [tool("do", { description: "Adds" })] }, { pin: true });
  const config = configFile({ mcpServers: { s: server.entry } });
  const home = scratchFolder();
  const approve = (...flags) => runUpkeep(["approve", "s", "--config", config, ...flags], { home });
  expect((await approve()).stdout).toContain("No tool");

  server.rescript({ tools: [tool("do", { description: "Adds\u001b[2J\u200b\nmore" })] });
  const { stdout } = await approve("--dry-run");
  expect(stdout).toContain('-   "description": "Adds",\n+   "description": "Adds\\u001b[2J\\u200b\\nmore",');
  const digest = /Digest: (\w+)/.exec(stdout)[1];
  const [upkeep, twin] = await Promise.all([0, 1].map(() => startUpkeep(config, { home })));
  await twin.reaches("s", "ready");
  await upkeep.reaches("s", "ready");
  expect(JSON.parse((await approve("--dry-run", "--json")).stdout)).toMatchObject({ digest, approved: false });
  // With no terminal to ask on, it only shows.
  expect(await approve()).toMatchObject({
    code: 2,
    stdout: expect.stringContaining("Changed tool: do"),
    stderr: expect.stringContaining(`--digest ${digest}`),
  });
  expect((await upkeep.status("s")).catalog.held).toEqual(["do"]);
  expect((await upkeep.cli("status")).stdout).toContain("upkeep approve s");
  expect(await upkeep.cli("call", "s", "do", "--pid", String(upkeep.child.pid))).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/held back.*upkeep approve s/s),
  });
  expect(await approve("--digest", "other")).toMatchObject({ code: 1 });
  expect((await approve("--digest", digest)).stdout).toContain("Approved 1 tool");
  for (const each of [upkeep, twin])
    await expect.poll(async () => (await each.status("s")).catalog).toMatchObject({ tools: 1, held: [] });
});

test("--set reads a line for each value, and no output or stored file has one", async () => {
  const home = scratchFolder();
  const remote = await keyedServer();
  const headers = { authorization: `Bearer \${caller:KEY}`, "x-team": `\${caller:TEAM}` };
  const config = configFile({ mcpServers: { remote: { url: remote.url, headers } } });
  const create = (input, ...args) => {
    const { child, exited } = spawnUpkeep(["token", "create", ...args, "--config", config], { home });
    child.stdin.end(input);
    return exited;
  };
  const set = ["--allow", "remote", "--set", "KEY"];
  const [upkeep, ada, bob, short, inline, bare] = await Promise.all([
    startUpkeep(config, { home }),
    create("\ufeffkey-of-ada\r\nred team\r\n", "ada", ...set, "--set", "TEAM", "--expires", "90d"),
    create("key-of-bob", "bob", ...set, "--allow", "remot"),
    create("key-of-eve\n", "eve", ...set, "--set", "TEAM"),
    create("", "eve", "--allow", "remote", "--set", "KEY=key-of-eve"),
    create("", "eve", "--allow", "remote", "--expires", "30"),
  ]);
  expect([ada, bob, short, inline, bare].map(({ code }) => code)).toEqual([0, 0, 2, 2, 2]);
  expect(bob.stderr).toMatch(/matches "remot"\. Did you mean "remote"\?\n.*without --set TEAM/);
  expect(short.stderr).toContain("stdin has 1 line");
  expect(inline.stderr).toContain("not NAME=VALUE");

  await modern({ url: `${upkeep.url}/mcp/remote` }, "tools/call", { name: "whoami" }, bearer(ada.stdout.trim()));
  expect(remote.requests.at(-1)).toMatchObject({ authorization: "Bearer key-of-ada", "x-team": "red team" });
  const [listed, json, doctor, called] = await Promise.all([
    upkeep.cli("token", "list"),
    upkeep.cli("token", "list", "--json"),
    upkeep.cli("doctor", "--config", config),
    upkeep.cli("call", "remote", "whoami"),
  ]);
  expect(listed.stdout).toMatch(/ada .*Z +\d{4}-.*Z +KEY, TEAM/);
  expect([doctor.code, doctor.stdout]).toEqual([0, expect.stringContaining("--set KEY --set TEAM")]);
  expect([called.code, called.stdout + called.stderr]).toEqual([1, expect.stringContaining("--set KEY --set TEAM")]);
  const files = readdirSync(home, { recursive: true })
    .map((file) => join(home, file))
    .filter((file) => statSync(file).isFile());
  const said = [ada, bob, short, inline, listed, json, upkeep.output].flatMap(({ stdout, stderr }) => [stdout, stderr]);
  expect([...said, ...files.map((file) => readFileSync(file, "utf8"))].join()).not.toContain("key-of-");
});

test("--set is checked against each entry, even one whose variables only the service has", async () => {
  const headers = { authorization: `Bearer \${ONLY_IN_THE_SERVICE}`, "x-for": `\${caller:email} \${caller:team}` };
  const url = "https://mcp.example.com";
  const config = configFile({ mcpServers: { s: { url, headers }, t: { url, headers: { a: `\${caller:email}` } } } });
  const args = ["token", "create", "ci", "--allow", "*", "--set", "email", "--config", config];
  const { child, exited } = spawnUpkeep(args, { home: scratchFolder() });
  child.stdin.end("李@example.com");
  const { stderr } = await exited;
  expect(stderr).toContain("without --set team");
  expect(stderr).toMatch(/"t" will refuse this token.*outside Latin-1/);
  expect(stderr).not.toMatch(/No server|李/);
});
