import { expect, test } from "vitest";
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

  const named = await runUpkeep(["doctor", "off", "--json", "--config", config]);
  expect(named.code).toBe(0);
  expect(JSON.parse(named.stdout)).toMatchObject({ ok: true, servers: [{ name: "off", verdict: "ok" }] });
});

test("an interrupted doctor ends its servers first", async () => {
  const silent = scriptedStdio({ ignore: ["server/discover", "initialize"] });
  const doctor = spawnUpkeep(["doctor", "--config", configFile({ mcpServers: { silent: silent.entry } })]);
  await expect.poll(() => silent.pids()).toHaveLength(1);
  doctor.child.kill("SIGINT");
  expect(await doctor.exited).toMatchObject({ code: 130, stderr: "" });
  expect(() => process.kill(silent.pids()[0], 0)).toThrow();
});
