import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { liveRecords, runFolder, writeRecord } from "../../src/host/control/records.ts";
import { scratchFolder } from "../support/scratch.ts";
import { configFile, startUpkeep } from "../support/upkeep.ts";

test("a record whose pid has been reused is not live, and is cleared away", async () => {
  const home = scratchFolder();
  const run = runFolder(home);
  mkdirSync(run);
  await writeRecord(home, { id: "old", pid: process.pid, command: "wrap", socket: join(run, "old.sock") });
  expect(await liveRecords(home, { tidy: false })).toEqual([]);
  expect(readdirSync(run)).toEqual(["old.json"]);
  await liveRecords(home);
  expect(readdirSync(run)).toEqual([]);
});

test("a record names its process's servers, as they come and go", async () => {
  const file = configFile({ mcpServers: { one: { command: "x", enabled: false } } });
  const upkeep = await startUpkeep(file);
  const names = async () => (await liveRecords(upkeep.home))[0].servers;
  expect(await names()).toEqual(["one"]);
  writeFileSync(file, JSON.stringify({ mcpServers: { two: { command: "x", enabled: false } } }));
  await expect.poll(names).toEqual(["two"]);
});
