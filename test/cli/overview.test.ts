import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../support/scratch.ts";
import { runUpkeep, startUpkeep } from "../support/upkeep.ts";

test("upkeep alone lists what it finds and the next step, and changes nothing", async () => {
  const user = scratchFolder();
  const options = { home: join(user, ".upkeep"), env: { HOME: user } };
  mkdirSync(join(user, ".cursor"));
  writeFileSync(join(user, ".cursor", "mcp.json"), '{ "mcpServers": { "notes": { "command": "notes-server" } } }');
  const upkeep = await startUpkeep({ mcpServers: { broken: {} } }, options);
  const { code, stdout } = await runUpkeep([], options);
  expect(code).toBe(0);
  expect(stdout).toMatch(/1 parked.*not made yet.*mcp\.json +1 server: notes.*upkeep why broken.*upkeep adopt/s);

  upkeep.child.kill("SIGKILL");
  await upkeep.exited;
  const before = readdirSync(user, { recursive: true });
  expect((await runUpkeep([], options)).stdout).toContain("No upkeep process is running");
  expect(readdirSync(user, { recursive: true })).toEqual(before);
});
