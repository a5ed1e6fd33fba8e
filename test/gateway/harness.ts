// upkeep in this process, with real servers behind it. Everything started here ends with the test.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";
import { startUpkeep } from "../../src/app/start.ts";
import { systemClock } from "../../src/base/clock.ts";
import { silentLogger } from "../../src/base/logger.ts";
import { readEntry } from "../../src/config/entry.ts";
import { DEFAULT_FLEET_SETTINGS } from "../../src/config/settings.ts";
import { serveStream } from "../../src/gateway/wire/stdio.ts";
import { History } from "../../src/history/history.ts";
import { Fleet } from "../../src/supervisor/fleet.ts";
import { scratchFolder } from "../support/scratch.ts";

export const TOKEN = "gateway-test-token-0123456789";
export const ERAS = ["legacy", "modern"];

const pathTo = (relative) => fileURLToPath(new URL(relative, import.meta.url));
export const node = (file, ...args) => ({ command: process.execPath, args: [pathTo(file), ...args] });
export const official = (name, ...args) =>
  node(`../../node_modules/@modelcontextprotocol/server-${name}/dist/index.js`, ...args);

export const tool = (name, more = {}) => ({ name, inputSchema: { type: "object" }, ...more });
export const resource = (uri) => ({ uri, name: "a resource" });

const CAPABILITIES = {
  tools: { listChanged: true },
  prompts: { listChanged: true },
  resources: { listChanged: true, subscribe: true },
  completions: {},
  logging: {},
};

/** See test/fixtures/puppet-server.mjs. `settings` are keys of its config entry. */
export function puppet(script = {}, settings = {}) {
  const folder = scratchFolder();
  const rescript = (changes) =>
    writeFileSync(
      join(folder, "script.json"),
      JSON.stringify({ name: "puppet", capabilities: CAPABILITIES, tools: [tool("do")], ...script, ...changes }),
    );
  const journal = () =>
    readFileSync(join(folder, "journal.jsonl"), "utf8")
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const received = (method) =>
    journal()
      .map(({ pid, line }) => ({ pid, line, ...JSON.parse(line) }))
      .filter((message) => message.method === method);
  const pids = () => received("(start)").map(({ pid }) => pid);
  rescript({});
  writeFileSync(join(folder, "journal.jsonl"), "");
  return {
    entry: { ...node("../fixtures/puppet-server.mjs", folder), ...settings },
    rescript,
    received,
    pids,
    kill: () => process.kill(pids().at(-1), "SIGKILL"),
    /** Waits until it has been sent this many calls. */
    called: (count) => expect.poll(() => received("tools/call").length).toBe(count),
  };
}

export function isRunning(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** Real time, which real processes need, with a way to skip a long wait. */
function skippingClock() {
  const timers = new Set();
  let skipped = 0;
  const now = () => systemClock.now() + skipped;
  const arm = (timer) => {
    timer.real?.cancel();
    timer.real = systemClock.after(timer.at - now(), () => timers.delete(timer) && timer.action());
  };
  return {
    timers,
    now,
    date: () => systemClock.date() + skipped,
    after(delayMs, action) {
      const timer = { at: now() + delayMs, action };
      timers.add(timer);
      arm(timer);
      return { cancel: () => timers.delete(timer) && timer.real.cancel() };
    },
    skip(ms) {
      skipped += ms;
      for (const timer of timers) arm(timer);
    },
  };
}

/** `servers` are puppets or config entries, by name. HTTP callers may send `TOKEN`, or stay anonymous. */
export async function start(
  servers = {},
  { store, dedicated = false, clientWorkspaces = false, anonymous = true, ...given } = {},
) {
  const clock = skippingClock();
  const faults = [];
  const logger = { ...silentLogger, error: (message) => faults.push(message) };
  const settings = { ...DEFAULT_FLEET_SETTINGS, ...given };
  const fleet = new Fleet(settings, { clock, random: Math.random, logger, store }, { clientWorkspaces });
  let testEnded = false;
  const history = new History(fleet);
  const http = {
    // Once the test has ended, nobody waits for the listener's last writes.
    clock: { ...clock, after: (delayMs, action) => clock.after(testEnded ? 0 : delayMs, action) },
    host: "127.0.0.1",
    port: 0,
    token: TOKEN,
    anonymous,
  };
  const upkeep = await startUpkeep({ fleet, history }, { http });
  const { gateway, listener } = upkeep;
  for (const [name, server] of Object.entries(servers))
    fleet.add(readEntry(name, server.entry ?? server, { env: process.env, folder: process.cwd() }), { dedicated });
  let closed: Promise<unknown> | undefined;
  const close = () => {
    closed ??= fleet.close().then(() => upkeep.close());
    return closed;
  };
  onTestFinished(async () => {
    testEnded = true;
    const closing = close();
    // Calls that a test has left hanging need no time to drain.
    if (fleet.servers.some(({ status }) => status.inFlight > 0)) clock.skip(10_000);
    await closing;
    expect(faults).toEqual([]);
    await expect.poll(() => clock.timers.size).toBe(0);
    expect(fleet.quota.take(fleet.quota.limit)).toBe(true);
  });
  return {
    fleet,
    clock,
    history,
    listener,
    stopServing: upkeep.close,
    close,
    status: (name) => fleet.get(name).status,
    reaches: (name, state) => expect.poll(() => fleet.get(name).status.state).toBe(state),
    http: (server) => ({ url: `${listener.url}/mcp${server ? `/${server}` : ""}` }),
    stdio(server, workspace) {
      const [input, output] = [new PassThrough(), new PassThrough()];
      return { input, output, left: serveStream(gateway, input, output, { server, workspace: workspace }) };
    },
  };
}
