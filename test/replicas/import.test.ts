import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../support/scratch.ts";
import { scriptedStdio } from "../support/scripted.ts";
import { configFile, runUpkeep } from "../support/upkeep.ts";
import { startRedis } from "./services.ts";

test("import warms the store that the config names", async () => {
  const [home, server] = [scratchFolder(), scriptedStdio()];
  writeFileSync(join(home, "config.json"), JSON.stringify({ store: (await startRedis()).url, mcpServers: {} }));
  await runUpkeep(["import", configFile({ mcpServers: { a: server.entry } })], { home });
  const started = server.pids();
  expect((await runUpkeep(["tools", "a"], { home })).stdout).toContain("echo(");
  expect(server.pids()).toEqual(started);
});
