import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { puppet, tool } from "../gateway/harness.ts";
import { needsPosix } from "../support/posix.ts";
import { scratchFolder } from "../support/scratch.ts";
import { scriptedStdio } from "../support/scripted.ts";
import { configFile, runUpkeep, spawnUpkeep } from "../support/upkeep.ts";

test("doctor tries each server once, names each problem, and leaves no process", async () => {
  const well = scriptedStdio();
  const dying = scriptedStdio({ stderr: "bad key hunter2", exitCode: 3 });
  const off = scriptedStdio();
  const config = configFile({
    mcpServers: {
      well: { ...well.entry, lazy: true, calTimeout: "1s" },
      dying: { ...dying.entry, env: { API_KEY: "hunter2" }, era: "legacy" },
      unlisted: scriptedStdio({ refuse: ["tools/list"] }).entry,
      missing: { command: "/no/such/program" },
      unset: { command: "node", env: { KEY: `\${NOT_SET}` } },
      off: { ...off.entry, enabled: false },
    },
  });
  const home = scratchFolder();
  const { code, stdout } = await runUpkeep(["doctor", "--config", config], { home });
  expect(code).toBe(1);
  expect(stdout).toContain('Did you mean "callTimeout"?');
  expect(stdout).toMatch(/✓ well +\d+ tools/);
  expect(stdout).toMatch(/✗ dying +it starts, and then exits\n.*code 3.*\n +Stderr +bad key \[redacted\]\n +Hint/);
  expect(stdout).toMatch(/✗ unset .*\n.*NOT_SET/);
  expect(stdout).toContain("1 working, 1 switched off, 4 broken: dying, unlisted, missing, unset");
  expect([well, dying, off].map((server) => server.pids().length)).toEqual([1, 1, 0]);
  expect(() => process.kill(well.pids()[0], 0)).toThrow();
  expect((await runUpkeep(["logs", "dying"], { home })).stdout).toContain("stderr bad key [redacted]");

  const untried = await runUpkeep(["doctor", "off", "--config", config]);
  expect(untried).toMatchObject({
    stdout: expect.stringContaining("not tried"),
    stderr: expect.stringContaining("--force"),
  });
  const named = await runUpkeep(["doctor", "off", "--force", "--json", "--config", config]);
  expect(named.code).toBe(0);
  expect(JSON.parse(named.stdout)).toMatchObject({ ok: true, servers: [{ name: "off", verdict: "ok" }] });
});

test("doctor warns of tools that model APIs or clients refuse, and estimates their tokens", async () => {
  const taking = (name, schema) => tool(name, { inputSchema: { type: "object", ...schema } });
  const typed = (title) => tool("typed", { outputSchema: { type: "object", $id: "Result", title } });
  const refused = [
    tool("a.b"),
    tool("3d"),
    tool("x".repeat(65)),
    taking("union", { anyOf: [{}] }),
    taking("key", { properties: { $top: {} } }),
    taking("array", { properties: { tags: { anyOf: [{ type: ["array", "null"] }] } } }),
  ];
  const fine = taking("fine", {
    description: "word ".repeat(800),
    properties: { not: { default: { type: "array" } } },
  });
  const mcpServers = {
    odd: puppet({ tools: [...refused, fine] }).entry,
    a: puppet({ tools: [typed("a")] }).entry,
    b: puppet({ tools: [typed("b")] }).entry,
  };
  const config = configFile({ mcpServers });
  const { ok, servers } = JSON.parse((await runUpkeep(["doctor", "--json", "--config", config])).stdout);
  const [odd, a, b] = servers;
  expect(ok).toBe(true);
  expect(odd.warnings.map((warning) => warning.split('"')[1])).toEqual(refused.map(({ name }) => name).sort());
  expect(odd.warnings.join("\n")).toMatch(/"array" has an array without "items" in "tags".*tools\.exclude/);
  expect(Math.floor(odd.tokens / 500)).toBe(2);
  expect([...a.warnings, ...b.warnings]).toEqual([expect.stringContaining("same $id")]);
  expect((await runUpkeep(["doctor", "odd", "--config", config])).stdout).toContain("7 tools (about 1,100 tokens)");
});

test("doctor --config tries the server behind a wrap entry itself, and checks that the entry can start upkeep", async () => {
  const requests = [];
  const remote = createServer(({ headers }, response) => {
    requests.push(headers["x-key"]);
    response.writeHead(503).end();
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void remote.close());
  await once(remote, "listening");
  // No entry could work if this were run.
  const wrap = (...args) => ({ command: "/gone/upkeep", args: ["wrap", ...args] });
  const local = ({ entry }, ...flags) => wrap(...flags, "--", entry.command, ...entry.args);
  const env = { URL: `http://127.0.0.1:${remote.address().port}/mcp`, KEY: "hunter2" };
  const mcpServers = {
    well: local(scriptedStdio()),
    dying: { ...local(scriptedStdio({ stderr: "bad key hunter2", exitCode: 3 })), env: { API_KEY: "hunter2" } },
    slow: local(scriptedStdio({ ignore: ["server/discover", "initialize"] }), "--start-timeout", "50ms"),
    remote: { ...wrap("--header-env", "X-Key=KEY", "--url-env", "URL"), env },
    typo: wrap("--nmae", "x", "--", "node"),
    off: { ...wrap("--", "node"), enabled: false },
  };
  const { code, stdout } = await runUpkeep(["doctor", "--json", "--config", configFile({ mcpServers })]);
  const { servers, clients } = JSON.parse(stdout);
  expect(servers).toMatchObject([
    { name: "well", verdict: "ok" },
    { name: "dying", cause: { kind: "exited", exitCode: 3 } },
    { name: "slow", cause: { message: expect.stringContaining("50ms") } },
    { name: "remote", cause: { message: expect.stringContaining("503") } },
    { name: "typo", cause: { message: expect.stringContaining("--nmae") } },
    { name: "off", verdict: "disabled" },
  ]);
  expect(requests).toContain("hunter2");
  expect(stdout).not.toContain("hunter2");
  expect([code, clients[0].problem.message]).toEqual([1, "/gone/upkeep is gone"]);
});

test("doctor --config runs an entry as it stands if another program starts its upkeep, and looks on an entry's own PATH", async () => {
  needsPosix("shell scripts");
  const [here, there] = [scriptedStdio(), scriptedStdio()];
  const bin = scratchFolder();
  const script = `#!/bin/sh\nexec '${there.entry.command}' '${there.entry.args.join("' '")}'\n`;
  for (const name of ["container", "mcp-upkeep"]) writeFileSync(join(bin, name), script, { mode: 0o700 });
  const wrap = ({ entry }) => ["wrap", "--", entry.command, ...entry.args];
  const mcpServers = {
    inside: { command: join(bin, "container"), args: ["/inside/upkeep", ...wrap(here)] },
    found: { command: "mcp-upkeep", args: wrap(there), env: { PATH: bin } },
  };
  const { code, stdout } = await runUpkeep(["doctor", "--config", configFile({ mcpServers })]);
  expect([code, stdout]).toEqual([0, expect.stringContaining("2 working")]);
  expect(here.pids()).toEqual([]);
});

test("an interrupted doctor ends its servers first", async () => {
  needsPosix("signals");
  const silent = scriptedStdio({ ignore: ["server/discover", "initialize"] });
  const doctor = spawnUpkeep(["doctor", "--config", configFile({ mcpServers: { silent: silent.entry } })]);
  await expect.poll(() => silent.pids()).toHaveLength(1);
  doctor.child.kill("SIGINT");
  expect(await doctor.exited).toMatchObject({ code: 130, stderr: "" });
  expect(() => process.kill(silent.pids()[0], 0)).toThrow();
});
