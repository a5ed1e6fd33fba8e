// A scratch user, whose daemon ends with the test.
import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { expect, onTestFinished } from "vitest";
import { scratchFolder } from "../support/scratch.ts";
import { runUpkeep, UPKEEP_BIN } from "../support/upkeep.ts";

export const reference = (name, ...args) => ({
  command: process.execPath,
  args: [createRequire(import.meta.url).resolve(`@modelcontextprotocol/server-${name}/dist/index.js`), ...args],
});

export function isAlive(pid) {
  try {
    process.kill(pid, 0);
    // Where nobody reaps orphans, as in many containers, a dead one stays listed.
    return process.platform !== "linux" || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

export const textOf = (result) => result.content[0].text;
export const call = async (client, name, args = {}) => textOf(await client.callTool({ name, arguments: args }));

export function scratchUser(mcpServers?, defaults?) {
  const HOME = scratchFolder();
  const home = scratchFolder();
  const env = { HOME, USERPROFILE: HOME, UPKEEP_HOME: home, PATH: process.env.PATH };
  const cli = (...args) => runUpkeep(args, { home, env });
  const clients = [];
  const write = (text) => {
    writeFileSync(join(home, "draft"), text);
    renameSync(join(home, "draft"), join(home, "config.json"));
  };
  const configure = (servers) => write(JSON.stringify({ mcpServers: servers, defaults }));
  if (mcpServers) configure(mcpServers);

  /** Runs an entry as an editor would. With `roots`, the client offers its folder. */
  async function launch(entry, { cwd = HOME, roots = false } = {}) {
    const client = new Client({ name: "test", version: "1.0.0" }, { capabilities: roots ? { roots: {} } : {} });
    if (roots) client.setRequestHandler(ListRootsRequestSchema, () => ({ roots: [{ uri: pathToFileURL(cwd).href }] }));
    clients.push(client);
    await client.connect(new StdioClientTransport({ ...entry, env: { ...env, ...entry.env }, cwd, stderr: "ignore" }));
    return client;
  }

  const attachEntry = (name?, { bin = UPKEEP_BIN, args = [], env: own = {} } = {}) => ({
    command: process.execPath,
    args: [bin, "attach", ...(name ? [name] : []), ...args],
    env: { ...env, ...own },
  });

  onTestFinished(async () => {
    await Promise.all(clients.map((client) => client.close()));
    expect(spawnSync(process.execPath, [UPKEEP_BIN, "daemon", "stop"], { env }).status).toBe(0);
  });

  return {
    HOME,
    home,
    env,
    cli,
    write,
    configure,
    launch,
    attachEntry,
    attach: (name?, options = {}) => launch(attachEntry(name, options), options),
    daemon: async () => JSON.parse((await cli("daemon", "status", "--json")).stdout || "null"),
    servers: async () => JSON.parse((await cli("status", "--json")).stdout).servers,
    log: () => readFileSync(join(home, "daemon.log"), "utf8"),
    sockets: () => readdirSync(join(home, "run")).filter((name) => name.endsWith(".sock")),
  };
}
