// The dashboard's own process, and upkeep processes for it to show.
import { spawnSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { expect, onTestFinished } from "vitest";
import { scratchFolder } from "./scratch.ts";
import { runUpkeep, UPKEEP_BIN } from "./upkeep.ts";

/** A home whose dashboard is stopped when the test ends. */
export function scratchMachine() {
  const [home, projects] = [scratchFolder(), scratchFolder()];
  const env = { UPKEEP_HOME: home, PATH: process.env.PATH };
  const cli = (...args) => runUpkeep(args, { home });
  onTestFinished(() =>
    expect(spawnSync(process.execPath, [UPKEEP_BIN, "dashboard", "--stop"], { env }).status).toBe(0),
  );

  /** Starts upkeep as a client of this name would, in a project of this name. */
  async function launch(clientName, project, args) {
    const cwd = join(projects, project);
    mkdirSync(cwd, { recursive: true });
    const client = new Client({ name: clientName, version: "1.0.0" });
    const command = { command: process.execPath, args: [UPKEEP_BIN, ...args] };
    const transport = new StdioClientTransport({ ...command, env, cwd, stderr: "ignore" });
    onTestFinished(() => client.close());
    await client.connect(transport);
    return { client, cwd, pid: transport.pid };
  }

  return {
    home,
    cli,
    launch,
    link: async () => JSON.parse((await cli("dashboard", "--json")).stdout),
    wrap: (clientName, project, { entry }) =>
      launch(clientName, project, ["wrap", "--name", "notes", "--", entry.command, ...entry.args]),
  };
}
